#include "runtime/moe/afd.h"

#include <cstring>

#include "plan/call_args.h"
#include "runtime/moe/buffers.h"

namespace hcomm::runtime {

ops::AfdShape Afd::shapeOf(const hcommAfdConfig_t& config, int ranks) {
  const uint64_t hidden = config.hidden;
  return {.ranks = ranks,
          .expertRanks = config.expertRanks,
          .maxTokens = static_cast<uint64_t>(config.maxTokens),
          .depth = static_cast<uint64_t>(config.depth),
          .sendBytes = hidden * sizeOf(checkedType(config.sendType)),
          .returnBytes = hidden * sizeOf(checkedType(config.returnType)),
          .gateBytes = config.computeGate != 0 ? config.topk * sizeof(int32_t) : 0};
}

Afd::Afd(Communicator& communicator, const hcommAfdConfig_t& config)
    : communicator_(communicator.shared_from_this()),
      devComm_(communicator.devComm()),
      rank_(communicator.self().rank),
      config_(config),
      shape_(shapeOf(config, communicator.self().ranks)),
      layout_(shape_) {
  if (!isExpert()) peers_.push_back(shape_.expertOf(rank_));
  for (int slot = 0; isExpert() && slot < shape_.slotsInUse(rank_); ++slot) {
    peers_.push_back(shape_.rankInSlot(rank_, slot));
  }
  try {
    requireAgreement();
    requireLinks();
    openWindow();
    openDirections();
  } catch (...) {
    throw devComm_.errorState.setError(currentError());
  }
}

Afd::~Afd() {
  transport::Network* network = devComm_.segment->network();
  for (const int peer : peers_) {
    std::atomic<uint64_t>& closed = closedFlag(rank_, peer);
    closed.store(1, std::memory_order_release);
    if (devComm_.segment->isRemote(peer)) network->forward(peer, {&closed});
  }
  if (network != nullptr) network->detach(windowNumber_ + 1);
  devComm_.windows.remove(windowNumber_);
}

void Afd::requireAgreement() const {
  const auto describe = [](const hcommAfdConfig_t& config) {
    return fmt::format(
        "AfdCreate(expertRanks {}, maxTokens {}, hidden {}, {}, depth {}, {} out, {} back)",
        config.expertRanks, config.maxTokens, config.hidden,
        config.computeGate != 0 ? fmt::format("topk {}", config.topk) : "no gate", config.depth,
        nameOf(checkedType(config.sendType)), nameOf(checkedType(config.returnType)));
  };
  const auto configs = communicator_->allGather(Collective::kAfdCreate, config_);
  requireSameArgs(
      shape_.ranks, [&](int rank) { return describe(configs[rank]); }, std::identity());
}

void Afd::requireLinks() const {
  for (int rank = shape_.expertRanks; rank < shape_.ranks; ++rank) {
    if (devComm_.linkChecker.topology().reaches(rank, shape_.expertOf(rank))) continue;
    fail(hcommInvalidUsage,
         "attention rank {} needs a link to expert rank {}, but the topology has none", rank,
         shape_.expertOf(rank));
  }
}

// A rank backs with memory its own part of the window, and its mirror of each remote peer's part.
void Afd::openWindow() {
  std::vector<uint64_t> usedBytes(shape_.ranks);
  usedBytes[rank_] = layout_.partBytes(isExpert());
  for (const int peer : peers_) {
    if (devComm_.segment->isRemote(peer)) usedBytes[peer] = layout_.partBytes(!isExpert());
  }
  windowNumber_ = communicator_->addMirroredWindow(layout_.partBytes(false), usedBytes);
  window_ = devComm_.windows.find(windowNumber_);
  if (transport::Network* network = devComm_.segment->network()) {
    network->attach(windowNumber_ + 1, {windowBytes(), window_});
  }
  communicator_->allGather(Collective::kAfdCreate, 0);  // Nobody posts until everybody is ready.
}

std::span<std::byte> Afd::windowBytes() const {
  return {window_->mapping->base(), shape_.ranks * window_->mapping->stride()};
}

void Afd::openDirections() {
  engine_ = communicator_->planner().usualEngine();
  const CcuConfig& ccu = communicator_->config().ccu;
  engines::EnginePair pair = engines::makeP2pEngines(engine_, devComm_, ccu);
  // Every engine posts the same pair flags, so a rank can fall back alone.
  if (!pair) {
    communicator_->log().write(LogLevel::kWarn,
                               fmt::format("a2e and e2a use AICPU_TS instead of {}, because {}",
                                           nameOf(engine_), pair.shortage));
    engine_ = EngineKind::kAicpu;
    pair = engines::makeP2pEngines(engine_, devComm_, ccu);
  }

  for (const Direction direction : {kOut, kBack}) {
    const auto makePlan = direction == kOut ? ops::a2ePlan : ops::e2aPlan;
    directions_[direction] = std::make_unique<DirectionState>(DirectionState{
        Signature(direction == kOut ? Collective::kA2e : Collective::kE2a, 0, {}, {}, 0),
        makePlan(shape_, rank_, window_->mapping->stride(), communicator_->planner().tuning()),
        std::move(direction == kOut ? pair.first : pair.second),
        transport::PairFlags(*devComm_.segment, devComm_.errorState, windowBytes(),
                             [this](int peer) { return closedError(peer); }),
        device::Runner(devComm_.p2p)});
  }
}

uint64_t Afd::enqueue(Direction direction) {
  const uint64_t outstanding = directions_[kOut]->issued - directions_[kBack]->issued;
  if (direction == kBack && outstanding == 0) {
    devComm_.errorState.setError(
        {hcommInvalidUsage, fmt::format("rank {} called E2a, but has no A2e to answer", rank_)});
  } else if (direction == kOut && outstanding == shape_.depth) {
    devComm_.errorState.setError(
        {hcommInvalidUsage,
         fmt::format(
             "rank {} called A2e with {} outstanding, which is its depth; call E2a first, or "
             "raise the depth",
             rank_, outstanding)});
  }
  return directions_[direction]->issued++;
}

bool Afd::owesRows() const {
  const uint64_t batch = directions_[kBack]->issued;
  return batch < directions_[kOut]->finished && rowsOf(batch) != 0;
}

bool Afd::isUp(Direction direction, uint64_t batch) const {
  if (directions_[direction]->finished != batch) return false;
  return direction == kOut ? batch < directions_[kBack]->finished + shape_.depth
                           : batch < directions_[kOut]->finished;
}

void Afd::begin(Direction direction, uint64_t batch, Buffers buffers) {
  if (direction == kBack) {
    const uint64_t rows = rowsOf(batch);
    const uint64_t room = buffers.rows.empty() ? 0 : buffers.mostRowBytes / shape_.returnBytes;
    if (rows > room) {
      fail(hcommInvalidUsage, "rank {} gave E2a room for {} rows, but its A2e had {}", rank_, room,
           rows);
    }
    buffers.rows = {buffers.rows.data(), rows * shape_.returnBytes};
  }
  const Bytes range = boundingRangeOf(
      {buffers.rows, buffers.ids, buffers.scales, buffers.batchSizes, buffers.activeMask});
  DirectionState& own = *directions_[direction];
  ops::writeAfdTable(
      own.table, layout_, batch, buffers.tokens,
      {offsetIn(range, buffers.rows), offsetIn(range, buffers.ids), offsetIn(range, buffers.scales),
       offsetIn(range, buffers.batchSizes), offsetIn(range, buffers.activeMask)});
  own.pairFlags.open(own.signature);
  for (size_t slot = 0; direction == kOut && isExpert() && slot < peers_.size(); ++slot) {
    const uint64_t batchSlot = peers_[slot] * window_->mapping->stride() + layout_.batchSlot(batch);
    own.pairFlags.addAwaited(
        {peers_[slot], batchSlot + ops::AfdLayout::kPairFlagOut, layout_.firstCount(batch) + 1});
  }
  devComm_.segment->rankState(rank_).recorder.noteMicroBatch(own.signature);
  const bool sends = isExpert() == (direction == kBack);
  own.engine->submit(launchOf(own.plan, own.signature, sends ? range : Bytes(),
                              sends ? Bytes() : range, own.table),
                     own.runner.begin());
}

bool Afd::advance(Direction direction) {
  DirectionState& own = *directions_[direction];
  if (!own.runner.advance(own.pairFlags)) return false;
  ++own.finished;
  return true;
}

// Call only between a micro-batch's a2e and its e2a, while nobody writes its batch slots.
uint64_t Afd::rowsOf(uint64_t batch) const {
  const auto tokensOf = [&](int rank) {
    uint64_t tokens = 0;
    std::memcpy(&tokens, &window_->parts[rank][layout_.batchSlot(batch) + ops::AfdLayout::kTokens],
                kWord);
    return tokens;
  };
  if (!isExpert()) return tokensOf(rank_);
  uint64_t rows = 0;
  for (const int peer : peers_) rows += tokensOf(peer);
  return rows;
}

// Each reader has its own flag, which arrives after the writer's last pair flag to that reader.
std::atomic<uint64_t>& Afd::closedFlag(int writer, int reader) const {
  const uint64_t offset = ops::AfdLayout::kClosed + (shape_.isExpert(writer) ? kWord : 0);
  return *reinterpret_cast<std::atomic<uint64_t>*>(
      &window_->parts[std::max(writer, reader)][offset]);
}

std::optional<Error> Afd::closedError(int peer) const {
  if (closedFlag(peer, rank_).load(std::memory_order_acquire) == 0) return std::nullopt;
  return Error(hcommRemoteError,
               fmt::format("rank {} destroyed its AFD while rank {} still needed it", peer, rank_));
}

}  // namespace hcomm::runtime
