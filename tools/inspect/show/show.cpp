// hcomm-inspect show: runs one collective, and prints what one rank made of it.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "commands.h"
#include "device/ccu/disassembler.h"
#include "engines/aicpu/task_cache.h"
#include "engines/ccu/ccu_engine.h"
#include "engines/expander.h"
#include "matrix/launch_builder.h"
#include "show/listings.h"
#include "show/local_ranks.h"

namespace hcomm::inspect {
namespace {

struct ShowRequest {
  Case given;
  int shown;
  uint64_t mostTasks;
  bool window;
};

using Totals = std::array<uint64_t, kCounterNames.size()>;

ShowRequest requestOf(Options& options) {
  Case given{parseName<Collective>(options.get("--collective", "AllReduce"),
                                   std::span(kCollectiveTraits).first(kOrdinaryCollectives),
                                   &CollectiveTraits::name)};
  const Setting type = options.get("--type", "float32");
  given.type = parseName<DataType>(type, kTypeTraits, &TypeTraits::name);
  const auto op = parseName<ReduceOp>(
      options.get("--op", "sum"),
      std::span(kReduceOpNames).first(static_cast<size_t>(ReduceOp::kPreMulSum)));
  if (!appliesTo(op, given.type)) type.refuse("an integer type, for that --op");
  if (given.traits().reduces) given.op = op;
  const uint64_t bytes = options.get("--size", "1M").asBytes(0, 16 * kGiB);
  if (given.collective != Collective::kBarrier) given.count = ceilDiv(bytes, sizeOf(given.type));
  const uint64_t last = ranksOf(options) - 1;
  given.root = static_cast<int>(options.integer("--root", 0, 0, last));
  return {given, static_cast<int>(options.integer("--rank", 0, 0, last)),
          options.integer("--tasks", 200, 0, UINT64_MAX), options.flag("--window")};
}

// Lays out this rank's buffers as `verify` does, but in real memory, which is never freed.
Buffers allocateBuffers(runtime::Communicator& communicator, const ShowRequest& request) {
  const auto [rank, ranks] = communicator.self();
  Buffers buffers = BufferLayout(request.given, ranks, 0).of(rank);
  for (Buffer* buffer : {&buffers.send, &buffers.recv}) {
    const uint64_t bytes =
        (buffer->displacements.back() + buffer->counts.back()) * sizeOf(request.given.type);
    if (bytes == 0) continue;
    void* start = nullptr;
    require(hcommMemAlloc(&start, bytes));
    if (request.window) communicator.registerWindow({static_cast<std::byte*>(start), bytes});
    buffer->address = toWord(start);
  }
  return buffers;
}

Totals costOf(runtime::Communicator& communicator, const runtime::Call& call) {
  Totals cost{};
  for (size_t i = 0; i < cost.size(); ++i) cost[i] -= communicator.counter(static_cast<Counter>(i));
  communicator.run(call);
  for (size_t i = 0; i < cost.size(); ++i) cost[i] += communicator.counter(static_cast<Counter>(i));
  return cost;
}

void printTasks(const plan::Launch& launch, const transport::Layout& layout, uint64_t most) {
  device::TaskList list;
  for (engines::Expander expander(launch, layout); expander.next(list);) {
  }
  fmt::print("\nTasks\n");
  for (size_t index = 0; index < std::min<uint64_t>(list.tasks.size(), most); ++index) {
    fmt::print("{:5}   {}\n", index, describeTask(list.tasks[index], list));
  }
  if (list.tasks.size() > most) fmt::print("and {} more; see --tasks\n", list.tasks.size() - most);
  fmt::print("\nResources\n  {} tasks take {} bytes; the task cache holds {}\n", list.tasks.size(),
             list.bytes(), engines::TaskCache::kDeviceBudget);
}

void printMicrocode(const engines::CcuEngine& engine) {
  const ccu::LoadedKernel& kernel = *engine.latestKernel();
  fmt::print("\nMicrocode\n{}", ccu::disassemble(kernel.code, kernel.symbols));
  fmt::print("\nResources\n  {:20} {:>10} {:>10} {:>10}\n",
             fmt::format("on die {}", engine.grant().die().index()), "kernel", "granted", "die");
  for (size_t kind = 0; kind < ccu::kResourceNames.size(); ++kind) {
    fmt::print("  {:20} {:10} {:10} {:10}\n", ccu::kResourceNames[kind], kernel.symbols.needs[kind],
               engine.grant().runs()[kind].count, ccu::kPerDie[kind]);
  }
}

void runAndPrint(runtime::Communicator& communicator, const ShowRequest& request) {
  const Buffers buffers = allocateBuffers(communicator, request);
  std::vector<uint64_t> table;
  const runtime::Call call = checkedCall(request.given, {&buffers, 1}, communicator.self(), table);
  const Totals first = costOf(communicator, call);
  const Totals second = costOf(communicator, call);
  if (communicator.self().rank != request.shown) return;

  const runtime::Prepared& prepared = communicator.planner().prepare(call);
  const plan::Launch& launch = prepared.launch;
  const transport::Layout& layout = communicator.devComm().segment->layout();
  fmt::print("Rank {} of {} runs {} by {} on {}\n", request.shown, communicator.self().ranks,
             call.signature.describe(), nameOf(prepared.selected.algorithm),
             nameOf(prepared.selected.engine));
  fmt::print("\nPlan, for bytes = {}, stride = {}, total = {}\n{}", launch.arguments[plan::kBytes],
             launch.arguments[plan::kStride], launch.arguments[plan::kTotal],
             listPlan(*launch.plan));
  if (prepared.selected.engine > EngineKind::kAicpu) {
    printMicrocode(static_cast<const engines::CcuEngine&>(*prepared.engine));
  } else {
    printTasks(launch, layout, request.mostTasks);
  }
  fmt::print("  staging takes {} bytes of {}\n", launch.stageBytes, layout.stageBytes());
  fmt::print("\n{:22} {:>12} {:>12}\n", "Counters", "first call", "second call");
  for (size_t index = 0; index < first.size(); ++index) {
    fmt::print("  {:20} {:12} {:12}\n", kCounterNames[index], first[index], second[index]);
  }
}

void show(Options& options) {
  const ShowRequest request = requestOf(options);
  runOnLocalRanks(options, request.shown,
                  [&](runtime::Communicator& communicator) { runAndPrint(communicator, request); });
}

void declareShowOptions(Options& options) {
  options.add("-c,--collective", "NAME", "From Barrier to BatchAlltoAllv (default: AllReduce)");
  declareCommOptions(options);
  options.add("-s,--size", "SIZE", "Bytes in the call's count, with K, M or G (default: 1M)");
  options.add("-d,--type", "NAME", "The element type (default: float32)");
  options.add("-o,--op", "NAME", "The operator (default: sum)");
  options.add("--root", "N", "The root (default: 0)");
  options.add("--rank", "N", "The rank to show (default: 0)");
  options.add("--tasks", "N", "How many tasks to list (default: 200)");
  options.addFlag("--window", "Put the buffers in windows");
}

}  // namespace

const Command kShowCommand{
    "show", "Run a collective, and print its Plan, tasks or microcode, resources and counters",
    declareShowOptions, show};

}  // namespace hcomm::inspect
