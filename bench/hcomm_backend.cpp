#include "hcomm_backend.h"

#include <optional>

#include "reference.h"

namespace hcomm::bench {
namespace {

constexpr std::array kCounterNames{"doorbells",          "tasks_expanded", "tasks_executed",
                                   "cache_hits",         "cache_misses",   "kernel_launches",
                                   "kernels_translated", "instructions",   "bytes_read",
                                   "bytes_written",      "retries",        "network_bytes"};

class HcommBackend final : public Backend {
 public:
  HcommBackend(const Engine& engine, const Algorithm& algorithm, Submission submission,
               const Workload& workload, const Workspace& workspace)
      : id_{.name = std::string(engine.name), .algorithm = std::string(algorithm.name)},
        asGraph_(submission == Submission::kGraph),
        comm_(initFromEnv(id_.name, id_.algorithm)),
        handles_{.comm = comm_, .op = workload.op.id} {
    if (id_.algorithm == "AUTO")
      id_.algorithm.clear();  // It overrides HCOMM_ALGO, but forces none.
    if (submission == Submission::kQueued) id_.submission = kAsQueued;
    if (asGraph_) id_.submission = kAsGraph;
    if (workload.window) handles_.window = window_.emplace(comm_, workspace.bytes());
    if (workload.op.weighted) {
      const uint64_t weight = Reference::weight(workload.type, rankInfoOf(comm_));
      handles_.op = preMulSum_.emplace(comm_, &weight, workload.type.id, hcommScalarHostImmediate);
    }
    if (submission != Submission::kBlocking) handles_.stream = stream_.emplace();
  }

  BackendId id() const override { return id_; }
  Selection lastSelection() const override { return lastSelectionOf(comm_, id_); }

  void prepare(const CallSequence& sequence, int times) override {
    sequence_ = &sequence;
    times_ = times;
    if (asGraph_) graph_ = Graph(*stream_, [&] { issue(); });
  }

  void run() override {
    if (asGraph_) {
      graph_.launch(*stream_);
    } else {
      issue();
    }
    if (stream_) stream_->synchronize();
  }

  std::vector<Counter> counters() const override {
    std::vector<Counter> totals;
    totals.reserve(kCounterNames.size());
    for (const char* name : kCounterNames) totals.push_back({name, comm_.counter(name)});
    return totals;
  }

 private:
  void issue() const {
    const Call& call = sequence_->current();
    for (int i = 0; i < times_; ++i)
      check(call.collective.callHcomm(call, handles_), handles_.comm);
  }

  BackendId id_;
  bool asGraph_;
  Communicator comm_;
  std::optional<Window<std::byte>> window_;
  std::optional<PreMulSum> preMulSum_;
  std::optional<Stream> stream_;
  Graph graph_;
  Handles handles_;  // The C handles of the members above.
  const CallSequence* sequence_ = nullptr;
  int times_ = 0;
};

}  // namespace

Selection lastSelectionOf(const Communicator& comm, const BackendId& requested) {
  Selection ran{comm.lastEngine(), comm.lastAlgorithm()};
  ran.fallback = (requested.name != "AUTO" && requested.name != ran.engine) ||
                 (!requested.algorithm.empty() && requested.algorithm != ran.algorithm);
  return ran;
}

std::unique_ptr<Backend> makeHcommBackend(const Engine& engine, const Algorithm& algorithm,
                                          Submission submission, const Workload& workload,
                                          const Workspace& workspace) {
  return std::make_unique<HcommBackend>(engine, algorithm, submission, workload, workspace);
}

}  // namespace hcomm::bench
