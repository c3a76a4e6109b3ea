#include "engine_contender.h"

#include "reference.h"

namespace hcomm::bench {
namespace {

constexpr std::array kCounterNames{"doorbells",          "tasks_expanded", "tasks_executed",
                                   "cache_hits",         "cache_misses",   "kernel_launches",
                                   "kernels_translated", "instructions",   "bytes_read",
                                   "bytes_written",      "retries",        "network_bytes"};

}  // namespace

Communicator joinRanks(const std::string& engine, const std::string& algorithm) {
  hcommConfig_t config = kDefaultConfig;
  config.engine = engine.c_str();
  if (!algorithm.empty()) config.algorithm = algorithm.c_str();
  return Communicator::fromEnv(config);
}

Seat seatIn(const Communicator& comm) {
  Seat seat{comm.rank(), comm.size()};
  for (int rank = 0, host = 0; rank < seat.nranks && !seat.spansHosts; ++rank) {
    check(hcommCommGetHost(comm, rank, &host), comm);
    seat.spansHosts = host != 0;
  }
  return seat;
}

EngineContender::EngineContender(const Engine& engine, const Algorithm& algorithm,
                                 Submission submission, const Workload& workload,
                                 const Workspace& workspace)
    : engine_(engine.name),
      forced_(algorithm.name == "AUTO" ? "" : algorithm.name),
      submission_(submission),
      comm_(joinRanks(engine_, std::string(algorithm.name))),
      handles_{.comm = comm_, .op = workload.op.id} {
  if (workload.window) handles_.window = window_.emplace(comm_, workspace.bytes());
  if (workload.op.weighted) {
    const uint64_t weight =
        Reference::weight(workload.type, comm_.rank(), seatIn(comm_).spansHosts);
    handles_.op = preMulSum_.emplace(comm_, &weight, workload.type.id, hcommScalarHostImmediate);
  }
  if (submission != Submission::kBlocking) handles_.stream = stream_.emplace();
}

Entry EngineContender::entry() const {
  switch (submission_) {
    case Submission::kQueued: return {engine_, kAsQueued, forced_};
    case Submission::kGraph: return {engine_, kAsGraph, forced_};
    default: return {engine_, "", forced_};
  }
}

void EngineContender::issue(const Call& call, int times) const {
  for (int i = 0; i < times; ++i) check(call.collective.callHcomm(call, handles_), handles_.comm);
}

void EngineContender::prepare(const Call& call, int times) {
  if (submission_ == Submission::kGraph) graph_ = Graph(*stream_, [&] { issue(call, times); });
}

void EngineContender::run(const Call& call, int times) {
  if (submission_ == Submission::kGraph) {
    graph_.launch(*stream_);
  } else {
    issue(call, times);
  }
  if (stream_) stream_->synchronize();
}

Route EngineContender::lastRoute() const {
  const char* engine = comm_.lastEngine();
  const char* algorithm = comm_.lastAlgorithm();
  return {engine, algorithm,
          (engine_ != "AUTO" && engine_ != engine) || (!forced_.empty() && forced_ != algorithm)};
}

std::vector<Counter> EngineContender::counters() const {
  std::vector<Counter> totals;
  totals.reserve(kCounterNames.size());
  for (const char* name : kCounterNames) totals.push_back({name, comm_.counter(name)});
  return totals;
}

}  // namespace hcomm::bench
