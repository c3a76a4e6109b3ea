// hcomm-inspect show: runs one collective, and prints what one rank made of it.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "commands.h"
#include "device/ccu/disassembler.h"
#include "engines/aicpu/task_cache.h"
#include "engines/ccu/ccu_engine.h"
#include "engines/expander.h"
#include "show/listings.h"
#include "show/local_ranks.h"

namespace hcomm::inspect {
namespace {

struct ShowOptions {
  CommOptions comm;
  std::string collective = "AllReduce", size = "1M", type = "float32", op = "sum";
  std::string root = "0", rank = "0", tasks = "200";
  bool window = false;
};

// The same, checked.
struct Request {
  Signature signature;
  int shown;
  uint64_t mostTasks;
  bool window;
};

using Totals = std::array<uint64_t, kCounterNames.size()>;

template <class Enum, class Rows, class Name = std::identity>
Enum named(const Setting& setting, const Rows& rows, Name name = {}) {
  std::vector<std::string_view> names(rows.size());
  std::ranges::transform(rows, names.begin(), name);
  if (const auto index = setting.indexIn(names)) return static_cast<Enum>(*index);
  setting.refuse(fmt::format("one of {}", fmt::join(names, ", ")));
}

Request checked(const ShowOptions& options) {
  const auto collective =
      named<Collective>({"--collective", options.collective},
                        std::span(kTraffic).first(kOrdinaryCollectives), &Traffic::name);
  const Traffic& traits = trafficOf(collective);
  const auto type = named<DataType>({"--type", options.type}, kTypeTraits, &TypeTraits::name);
  const auto op =
      named<ReduceOp>({"--op", options.op},
                      std::span(kReduceOpNames).first(static_cast<size_t>(ReduceOp::kPreMulSum)));
  if (!appliesTo(op, type))
    Setting{"--type", options.type}.refuse("an integer type, for that --op");
  const uint64_t bytes = Setting{"--size", options.size}.asBytes(0, 16 * kGiB);
  const uint64_t last = options.comm.checkedRanks() - 1;
  const auto root = static_cast<int>(Setting{"--root", options.root}.asInteger(0, last));
  return {
      Signature(collective, collective == Collective::kBarrier ? 0 : ceilDiv(bytes, sizeOf(type)),
                type, traits.reduces ? op : ReduceOp::kSum, traits.root == Root::kNone ? 0 : root),
      static_cast<int>(Setting{"--rank", options.rank}.asInteger(0, last)),
      Setting{"--tasks", options.tasks}.asInteger(0, UINT64_MAX), options.window};
}

// It lasts as long as the process.
api::Bytes allocate(api::Communicator& communicator, uint64_t bytes, bool inWindow) {
  void* start = nullptr;
  if (bytes == 0) return {};
  require(hcommMemAlloc(&start, bytes));
  const api::Bytes memory(static_cast<std::byte*>(start), bytes);
  if (inWindow) communicator.registerWindow(memory);
  return memory;
}

// Out of place. The blocks of a v form are even.
api::Call callFor(api::Communicator& communicator, const Request& request) {
  const Signature signature = request.signature;
  const Traffic& traits = trafficOf(signature.collective());
  const auto [rank, ranks] = communicator.self();
  const uint64_t bytes = signature.count() * sizeOf(signature.type());
  const auto input =
      allocate(communicator, bytes * (traits.splitInput ? ranks : 1), request.window);
  const auto output =
      allocate(communicator, bytes * (traits.splitOutput ? ranks : 1), request.window);
  if (!traits.irregular) {
    return {signature, bytes, false, traits.sends(rank, signature.root()) ? input : api::Bytes(),
            traits.receives(rank, signature.root()) ? output : api::Bytes()};
  }
  std::vector<size_t> counts(ranks, signature.count()), offsets(ranks);
  for (int peer = 0; peer < ranks; ++peer) offsets[peer] = peer * signature.count();
  const auto blocksOf = [&](api::Bytes buffer, bool split) {
    return split ? api::Blocks::listed(buffer.data(), counts.data(), offsets.data())
                 : api::Blocks::single(buffer.data(), signature.count());
  };
  api::TableWriter& writer = communicator.tableWriter();
  writer.begin(signature.collective());
  writer.add(blocksOf(input, traits.splitInput), blocksOf(output, traits.splitOutput),
             signature.type());
  api::Call call = writer.finish(signature.type());
  call.signature = call.signature.reducedBy(signature.op());
  return call;
}

Totals costOf(api::Communicator& communicator, const api::Call& call) {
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

void show(api::Communicator& communicator, const Request& request) {
  const api::Call call = callFor(communicator, request);
  const Totals first = costOf(communicator, call);
  const Totals second = costOf(communicator, call);
  if (communicator.self().rank != request.shown) return;

  const api::Prepared& prepared = communicator.planner().prepare(call);
  const plan::Launch& launch = prepared.launch;
  const transport::Layout& layout = communicator.lane().segment->layout();
  fmt::print("Rank {} of {} runs {} by {} on {}\n", request.shown, communicator.self().ranks,
             call.signature.describe(), nameOf(prepared.route.algorithm),
             nameOf(prepared.route.engine));
  fmt::print("\nPlan, for bytes = {}, stride = {}, total = {}\n{}", launch.arguments[plan::kBytes],
             launch.arguments[plan::kStride], launch.arguments[plan::kTotal],
             listPlan(*launch.plan));
  if (prepared.route.engine > EngineKind::kAicpu) {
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

}  // namespace

void addShow(CLI::App& app) {
  const auto options = std::make_shared<ShowOptions>();
  CLI::App& command = *app.add_subcommand(
      "show", "Run a collective, and print its Plan, tasks or microcode, resources and counters");
  const auto add = [&](const char* name, std::string& value, const char* type, const char* help) {
    command.add_option(name, value, fmt::format("{} (default: {})", help, value))->type_name(type);
  };
  add("-c,--collective", options->collective, "NAME", "From Barrier to BatchAlltoAllv");
  options->comm.addTo(command);
  add("-s,--size", options->size, "SIZE", "Bytes in the call's count, with K, M or G");
  add("-d,--type", options->type, "NAME", "The element type");
  add("-o,--op", options->op, "NAME", "The operator");
  add("--root", options->root, "N", "The root");
  add("--rank", options->rank, "N", "The rank to show");
  add("--tasks", options->tasks, "N", "How many tasks to list");
  command.add_flag("--window", options->window, "Put the buffers in windows");
  command.callback([options] {
    const Request request = checked(*options);
    runOnLocalRanks(options->comm, request.shown,
                    [&](api::Communicator& communicator) { show(communicator, request); });
  });
}

}  // namespace hcomm::inspect
