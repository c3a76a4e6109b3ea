#include "staging.h"

#include <algorithm>
#include <numeric>

#include "packing.h"

namespace hcomm::mpi {

bool Blocks::isValid(int ranks) const {
  if (given.counts.isNull() || given.displacements.isNull() || given.start == MPI_IN_PLACE) {
    return false;
  }
  for (int peer = 0; peer < ranks; ++peer) {
    if (!(*this)[peer].isValid()) return false;
  }
  return true;
}

size_t Blocks::bytes(int ranks) const {
  size_t total = 0;
  for (int peer = 0; peer < ranks; ++peer) total += given.counts[peer] * origin.layout.size;
  return total;
}

std::byte* Staging::Scratch::reserve(size_t bytes) {
  if (bytes > capacity_) {
    *this = {};
    memory_ = std::make_unique_for_overwrite<std::byte[]>(bytes);
    capacity_ = bytes;
  }
  return start();
}

void Staging::Scratch::trim() {
  constexpr size_t kMostKept = 16 << 20;
  if (capacity_ > kMostKept) *this = {};
}

Staging::Staging(MPI_Comm comm, int ranks)
    : comm_(comm),
      ranks_(ranks),
      sentListing_{nullptr, std::vector<size_t>(ranks), std::vector<size_t>(ranks)},
      receivedListing_(sentListing_) {}

std::byte* Staging::copyOf(const Elements& from) {
  copied_ = true;
  pack(from, sent_.reserve(from.bytes()), comm_);
  return sent_.start();
}

std::byte* Staging::standInFor(const Elements& to) {
  copied_ = true;
  output_ = to;
  return received_.reserve(to.bytes());
}

// MPI's displacements may be negative, so they are taken from the lowest block.
bool Staging::listInPlace(const Blocks& blocks, Listing& listing, Scratch& scratch) {
  bool dense = !copyAll_;
  uintptr_t lowest = UINTPTR_MAX;
  for (int peer = 0; peer < ranks_; ++peer) {
    const Elements block = blocks[peer];
    listing.counts[peer] = block.bytes();
    listing.displacements[peer] = reinterpret_cast<uintptr_t>(block.firstByte());
    if (block.bytes() != 0) lowest = std::min(lowest, listing.displacements[peer]);
    dense = dense && block.isDense();
  }
  if (dense) {
    listing.start = lowest == UINTPTR_MAX ? nullptr : reinterpret_cast<std::byte*>(lowest);
    for (size_t& displacement : listing.displacements) displacement -= lowest;
  } else {
    copied_ = true;
    std::exclusive_scan(listing.counts.begin(), listing.counts.end(), listing.displacements.begin(),
                        size_t{0});
    listing.start = scratch.reserve(listing.displacements.back() + listing.counts.back());
  }
  return dense;
}

const Listing& Staging::inputs(const Blocks& from) {
  if (listInPlace(from, sentListing_, sent_)) return sentListing_;
  for (int peer = 0; peer < ranks_; ++peer) {
    pack(from[peer], sentListing_.start + sentListing_.displacements[peer], comm_);
  }
  return sentListing_;
}

const Listing& Staging::outputs(const Blocks& to) {
  if (!listInPlace(to, receivedListing_, received_)) outputs_ = &to;
  return receivedListing_;
}

const Listing& Staging::consecutive(Integers counts, int lanes) {
  std::vector<size_t>& sizes = sentListing_.counts;
  for (int peer = 0; peer < ranks_; ++peer) sizes[peer] = counts[peer] * lanes;
  std::exclusive_scan(sizes.begin(), sizes.end(), sentListing_.displacements.begin(), size_t{0});
  return sentListing_;
}

void Staging::finishCopies() {
  if (output_) unpack(received_.start(), *output_, comm_);
  for (int peer = 0; outputs_ != nullptr && peer < ranks_; ++peer) {
    unpack(received_.start() + receivedListing_.displacements[peer], (*outputs_)[peer], comm_);
  }
  sent_.trim();
  received_.trim();
  copied_ = false;
}

}  // namespace hcomm::mpi
