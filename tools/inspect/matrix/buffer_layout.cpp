#include "matrix/buffer_layout.h"

#include <algorithm>

namespace hcomm::inspect {

BufferLayout::BufferLayout(const Case& given, int ranks, int exchange)
    : case_(given), ranks_(ranks), exchange_(exchange) {
  buffers_.reserve(ranks);
  for (int rank = 0; rank < ranks; ++rank) buffers_.push_back(layOut(rank));
}

void BufferLayout::addExpectations(Call& call) const {
  const CollectiveTraits& traits = case_.traits();
  for (int receiver = 0; receiver < ranks_; ++receiver) {
    if (!traits.receives(receiver, case_.root)) continue;
    std::vector<ExpectedOutput>& expected = call[receiver].expected;
    for (int sender = 0; sender < ranks_; ++sender) {
      if (!traits.sends(sender, case_.root)) continue;
      if (!traits.reduces || sender == 0) {
        expected.push_back(
            {.to = partOf(of(receiver).recv, sender),
             .kind = traits.reduces ? ExpectedOutput::Kind::kComputed : ExpectedOutput::Kind::kCopy,
             .formula = {case_.type, case_.op}});
      }
      const Range sent = partOf(of(sender).send, receiver);
      expected.back().sources.push_back({sender, sent.begin});
      call[sender].sent.push_back(sent);
    }
  }
}

size_t BufferLayout::countOf(int sender, int receiver) const {
  // A buffer that isn't split has one length for all peers.
  const int from = case_.traits().splitOutput ? sender : 0;
  const int to = case_.traits().splitInput ? receiver : 0;
  const size_t count = case_.count;
  const size_t mixed = 3 * from + 5 * to + from * to + exchange_;
  switch (case_.parts) {
    case Parts::kEven: return count;
    case Parts::kSparse: return mixed % 4 == 1 ? count : 0;
    case Parts::kLopsided: {
      const bool isLong = case_.traits().splitOutput ? from == ranks_ - 1 && to == 0 : to == 0;
      return isLong ? count : std::min<size_t>(count, 1);
    }
    default: return count - count * (mixed % 7) / 6;
  }
}

Buffers BufferLayout::layOut(int rank) const {
  // The addresses are far enough apart for the largest call, and differ on every rank.
  constexpr uint64_t kSpacing = uint64_t{1} << 54;
  const uint64_t element = sizeOf(case_.type);
  const uint64_t first = (2 * exchange_ + 1) * kSpacing + rank * element;
  Buffer send{first};
  Buffer recv{first + kSpacing};
  for (int peer = 0; peer < ranks_; ++peer) {
    send.counts.push_back(countOf(rank, peer));
    recv.counts.push_back(countOf(peer, rank));
  }
  const CollectiveTraits& traits = case_.traits();
  send.displacements = displace(send.counts, traits.splitInput);
  recv.displacements = displace(recv.counts, traits.splitOutput);
  if (!case_.inPlace) return {send, recv};

  if (traits.splitInput && traits.splitOutput) {
    // Each part is received where the same peer's was sent, so there must be room for either.
    std::vector<size_t> room(ranks_);
    for (int peer = 0; peer < ranks_; ++peer) {
      room[peer] = std::max(send.counts[peer], recv.counts[peer]);
    }
    send.displacements = recv.displacements = displace(room, true);
  }
  recv.address = partOf(send, rank).begin - recv.displacements[rank] * element;
  return {send, recv};
}

std::vector<size_t> BufferLayout::displace(const std::vector<size_t>& counts, bool split) const {
  std::vector<size_t> displacements(ranks_);
  if (!split) return displacements;
  const bool scattered = case_.parts == Parts::kScattered;
  size_t next = 0;
  for (int index = 0; index < ranks_; ++index) {
    const int peer = scattered ? ranks_ - 1 - index : index;
    if (scattered) next += 1 + peer % 3;
    displacements[peer] = next;
    next += counts[peer];
  }
  return displacements;
}

Range BufferLayout::partOf(const Buffer& buffer, int peer) const {
  const uint64_t element = sizeOf(case_.type);
  const uint64_t begin = buffer.address + buffer.displacements[peer] * element;
  return {begin, begin + buffer.counts[peer] * element};
}

}  // namespace hcomm::inspect
