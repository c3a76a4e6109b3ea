#include "hcomm_backend.h"

#include "reference.h"

namespace hcomm::bench {
namespace {

constexpr std::array kCounterNames{"doorbells",          "tasks_expanded", "tasks_executed",
                                   "cache_hits",         "cache_misses",   "kernel_launches",
                                   "kernels_translated", "instructions",   "bytes_read",
                                   "bytes_written",      "retries",        "network_bytes"};

}  // namespace

HcommBackend::HcommBackend(const Engine& engine, const Algorithm& algorithm, Submission submission,
                           const Workload& workload, const Workspace& workspace)
    : engine_(engine.name),
      forced_(algorithm.name == "AUTO" ? "" : algorithm.name),
      submission_(submission),
      comm_(initFromEnv(engine_, std::string(algorithm.name))),
      handles_{.comm = comm_, .op = workload.op.id} {
  if (workload.window) handles_.window = window_.emplace(comm_, workspace.bytes());
  if (workload.op.weighted) {
    const uint64_t weight =
        Reference::weight(workload.type, comm_.rank(), rankInfoOf(comm_).spansHosts);
    handles_.op = preMulSum_.emplace(comm_, &weight, workload.type.id, hcommScalarHostImmediate);
  }
  if (submission != Submission::kBlocking) handles_.stream = stream_.emplace();
}

BackendId HcommBackend::id() const {
  switch (submission_) {
    case Submission::kQueued: return {engine_, kAsQueued, forced_};
    case Submission::kGraph: return {engine_, kAsGraph, forced_};
    default: return {engine_, "", forced_};
  }
}

void HcommBackend::issue(const Call& call, int times) const {
  for (int i = 0; i < times; ++i) check(call.collective.callHcomm(call, handles_), handles_.comm);
}

void HcommBackend::prepare(const Call& call, int times) {
  if (submission_ == Submission::kGraph) graph_ = Graph(*stream_, [&] { issue(call, times); });
}

void HcommBackend::run(const Call& call, int times) {
  if (submission_ == Submission::kGraph) {
    graph_.launch(*stream_);
  } else {
    issue(call, times);
  }
  if (stream_) stream_->synchronize();
}

Selection HcommBackend::lastSelection() const {
  const char* engine = comm_.lastEngine();
  const char* algorithm = comm_.lastAlgorithm();
  return {engine, algorithm,
          (engine_ != "AUTO" && engine_ != engine) || (!forced_.empty() && forced_ != algorithm)};
}

std::vector<Counter> HcommBackend::counters() const {
  std::vector<Counter> totals;
  totals.reserve(kCounterNames.size());
  for (const char* name : kCounterNames) totals.push_back({name, comm_.counter(name)});
  return totals;
}

}  // namespace hcomm::bench
