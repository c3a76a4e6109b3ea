#include "matrix/afd_launch_builder.h"

#include <fmt/core.h>

#include "matrix/table_launch.h"

namespace hcomm::inspect {
namespace {

Range inOutput(uint64_t begin, uint64_t bytes) {
  return {kOutputAddress + begin, kOutputAddress + begin + bytes};
}

}  // namespace

std::string describe(const ops::AfdShape& shape) {
  return fmt::format(
      "{} expert ranks, depth {}, up to {} tokens of {} bytes out, {} back and {} of ids",
      shape.expertRanks, shape.depth, shape.maxTokens, shape.sendBytes, shape.returnBytes,
      shape.gateBytes);
}

Topology AfdLaunchBuilder::leastTopology(const ops::AfdShape& shape) {
  Topology topology(shape.ranks);
  for (int rank = shape.expertRanks; rank < shape.ranks; ++rank) {
    topology.link(rank, rank % shape.expertRanks);
  }
  return topology;
}

AfdLaunchBuilder::AfdLaunchBuilder(const ops::AfdShape& shape, const Topology& topology,
                                   const ops::Tuning& tuning)
    : shape_(shape), layout_(shape), system_{topology, tuning.machine.stageBytes} {
  system_.hosts = tuning.machine.hosts;
  const uint64_t stride = roundUp(layout_.partBytes(false), 4 * kKiB);
  system_.windowStride = stride;
  for (int rank = 0; rank < shape.ranks; ++rank) {
    system_.windowBytes[rank] = layout_.partBytes(rank < shape.expertRanks);
    a2ePlans_.push_back(std::make_shared<plan::Plan>(ops::a2ePlan(shape, rank, stride, tuning)));
    e2aPlans_.push_back(std::make_shared<plan::Plan>(ops::e2aPlan(shape, rank, stride, tuning)));
  }
}

// Each Order is the one that runtime::Afd::isUp() keeps.
Call AfdLaunchBuilder::a2e(uint64_t trip, std::span<const uint64_t> tokens) const {
  Call call(shape_.ranks);
  ops::Table table;
  for (int rank = 0; rank < shape_.ranks; ++rank) {
    const bool expert = rank < shape_.expertRanks;
    ops::AfdBuffers buffers;
    const uint64_t end =
        layOut(buffers, expert ? slots() * shape_.maxTokens : tokens[rank], expert);
    ops::writeAfdTable(table, layout_, trip, tokens[rank], buffers);
    launchWithTable(call[rank], a2ePlans_[rank], Signature(Collective::kA2e, 0, {}, {}, 0),
                    imaginary(kInputAddress, expert ? 0 : end),
                    imaginary(kOutputAddress, expert ? end : 0), table);
    call[rank].order = {.timeline = 0, .after = trip < shape_.depth ? 0 : trip + 1 - shape_.depth};
    if (expert) call[rank].expected = expectedAtExpert(rank, tokens);
  }
  return call;
}

Call AfdLaunchBuilder::e2a(uint64_t trip, std::span<const uint64_t> tokens) const {
  Call call(shape_.ranks);
  ops::Table table;
  ops::writeAfdTable(table, layout_, trip, 0, {});
  const auto launch = [&](int rank, uint64_t rowsIn, uint64_t rowsOut) {
    launchWithTable(call[rank], e2aPlans_[rank], Signature(Collective::kE2a, 0, {}, {}, 0),
                    imaginary(kInputAddress, rowsIn * shape_.returnBytes),
                    imaginary(kOutputAddress, rowsOut * shape_.returnBytes), table);
    call[rank].order = {.timeline = 1, .after = trip + 1, .answers = true};
  };
  for (int expert = 0; expert < shape_.expertRanks; ++expert) {
    const std::vector<Batch> batches = batchesOf(expert, tokens);
    launch(expert, batches.back().firstRow + batches.back().tokens, 0);
    for (const Batch& sent : batches) {
      launch(sent.rank, 0, sent.tokens);
      call[sent.rank].expected = {{inOutput(0, sent.tokens * shape_.returnBytes),
                                   {{expert, kInputAddress + sent.firstRow * shape_.returnBytes}}}};
    }
  }
  return call;
}

std::vector<AfdLaunchBuilder::Batch> AfdLaunchBuilder::batchesOf(
    int expert, std::span<const uint64_t> tokens) const {
  std::vector<Batch> batches;
  uint64_t rows = 0;
  for (int rank = expert + shape_.expertRanks; rank < shape_.ranks; rank += shape_.expertRanks) {
    batches.push_back({rank, batches.size(), rows, tokens[rank]});
    rows += tokens[rank];
  }
  return batches;
}

uint64_t AfdLaunchBuilder::slots() const {
  return ceilDiv(shape_.ranks - shape_.expertRanks, shape_.expertRanks);
}

uint64_t AfdLaunchBuilder::layOut(ops::AfdBuffers& buffers, uint64_t rows, bool expert) const {
  uint64_t end = 0;
  const auto take = [&](uint64_t& start, uint64_t bytes) {
    start = roundUp(end + 1, kWord);
    end = start + bytes;
  };
  take(buffers.scales, rows * shape_.gateBytes);
  take(buffers.activeMask, expert ? rows : 0);
  take(buffers.ids, rows * shape_.gateBytes);
  take(buffers.batchSizes, expert ? slots() * sizeof(int32_t) : 0);
  take(buffers.rows, rows * shape_.sendBytes);
  return end;
}

std::vector<ExpectedOutput> AfdLaunchBuilder::expectedAtExpert(
    int expert, std::span<const uint64_t> tokens) const {
  const uint64_t room = slots() * shape_.maxTokens;
  const uint64_t gate = shape_.gateBytes;
  ops::AfdBuffers to;
  layOut(to, room, true);

  // Where expected outputs overlap, the later one replaces the earlier.
  std::vector<ExpectedOutput> expected;
  const auto fill = [&](uint64_t begin, uint64_t bytes, uint8_t value) {
    expected.push_back(
        {.to = inOutput(begin, bytes), .kind = ExpectedOutput::Kind::kFilled, .value = value});
  };
  fill(to.batchSizes, slots() * sizeof(int32_t), 0);
  fill(to.activeMask, room, 0);
  fill(to.ids, room * gate, UINT8_MAX);
  fill(to.scales, room * gate, 0);

  for (const Batch& batch : batchesOf(expert, tokens)) {
    ops::AfdBuffers from;
    layOut(from, batch.tokens, false);
    const auto copy = [&](uint64_t ops::AfdBuffers::*buffer, uint64_t rowBytes) {
      expected.push_back({inOutput(to.*buffer + batch.firstRow * rowBytes, batch.tokens * rowBytes),
                          {{batch.rank, kInputAddress + from.*buffer}}});
    };
    copy(&ops::AfdBuffers::rows, shape_.sendBytes);
    copy(&ops::AfdBuffers::ids, gate);
    copy(&ops::AfdBuffers::scales, gate);
    fill(to.activeMask + batch.firstRow, batch.tokens, 1);
    expected.push_back(
        {.to = inOutput(to.batchSizes + batch.slot * sizeof(int32_t), sizeof(int32_t)),
         .kind = ExpectedOutput::Kind::kNumber,
         .value = batch.tokens});
  }
  return expected;
}

}  // namespace hcomm::inspect
