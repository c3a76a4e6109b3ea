#include "engine_contender.h"

namespace hcomm::bench {
namespace {

constexpr std::array kCounterNames{"doorbells",          "tasks_expanded", "tasks_executed",
                                   "cache_hits",         "cache_misses",   "kernel_launches",
                                   "kernels_translated", "instructions",   "bytes_read",
                                   "bytes_written",      "retries"};

}  // namespace

EngineContender::EngineContender(const Engine& engine, bool onStream)
    : engine_(engine.name),
      comm_(joinRanks(engine_)),
      stream_(onStream ? createStream() : Stream(nullptr, nullptr)) {}

void EngineContender::registerWindow(const Workspace& workspace) {
  hcommWindow_t window = nullptr;  // It lasts as long as the communicator.
  require(hcommCommWindowRegister(comm_.get(), workspace.data(), workspace.size(), &window,
                                  HCOMM_WIN_COLL_SYMMETRIC),
          comm_.get());
}

void EngineContender::run(const Call& call) {
  require(call.collective.callHcomm(call, comm_.get(), stream_.get()), comm_.get());
  if (stream_) require(hcommStreamSynchronize(stream_.get()), comm_.get());
}

Route EngineContender::lastRoute() const {
  const char* engine = nullptr;
  const char* algorithm = nullptr;
  require(hcommCommGetLastEngine(comm_.get(), &engine), comm_.get());
  require(hcommCommGetLastAlgorithm(comm_.get(), &algorithm), comm_.get());
  return {engine, algorithm, engine_ != "AUTO" && engine_ != engine};
}

std::vector<Counter> EngineContender::counters() const {
  std::vector<Counter> totals;
  for (const char* name : kCounterNames) {
    uint64_t value = 0;
    require(hcommCommGetCounter(comm_.get(), name, &value), comm_.get());
    totals.push_back({name, value});
  }
  return totals;
}

}  // namespace hcomm::bench
