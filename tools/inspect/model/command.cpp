// hcomm-inspect model: predicts a call's time and busiest link from its Plans.
#include <fmt/core.h>

#include <memory>

#include "commands.h"
#include "core/error.h"
#include "model/options.h"
#include "model/prediction.h"

namespace hcomm::inspect {
namespace {

constexpr double kMicroseconds = 1e6;

class ModelCommand {
 public:
  explicit ModelCommand(TypedOptions typed)
      : options_(std::move(typed)),
        collective_(options_.collective()),
        cluster_(options_.cluster()),
        costs_(options_.costs()),
        linksListed_(options_.linksListed()) {}

  void run() {
    const int ranks = cluster_.topology.ranks();
    if (isOrdinary(collective_)) {
      start(ordinaryWorkload(cluster_, options_.ordinary(ranks), options_.algorithm()));
    } else if (collective_ == Collective::kA2e || collective_ == Collective::kE2a) {
      start(afdWorkload(cluster_, options_.afd(ranks), collective_ == Collective::kE2a));
    } else if (collective_ == Collective::kDispatch || collective_ == Collective::kCombine) {
      start(routedWorkload(cluster_, collective_, options_.routed(cluster_)));
    } else {
      compareWithDirect(options_.detour(ranks));
    }
  }

 private:
  Prediction start(const Workload& workload) {
    options_.requireAllUsed();
    Prediction prediction = predict(workload, costs_);
    fmt::print(
        "Modelled, not measured: {} ranks, {} bytes of staging.\n"
        "Links: {:g} GB/s and {:g} us, unless the topology says otherwise. Memory: {:g} GB/s.\n"
        "A doorbell: {:g} us. Expanding a task: {:g} us.\n",
        cluster_.topology.ranks(), cluster_.stagingBytes, costs_.linkBytesPerSecond / 1e9,
        costs_.linkSeconds * kMicroseconds, costs_.memoryBytesPerSecond / 1e9,
        costs_.doorbellSeconds * kMicroseconds, costs_.expansionSeconds * kMicroseconds);
    print(workload.description, prediction);
    return prediction;
  }

  void print(std::string_view title, const Prediction& prediction) const {
    fmt::print("\n{}\n", title);
    if (prediction.extrapolated) fmt::print("Extrapolated from 2 and 4 chunks.\n");
    fmt::print("{:<18} {:>9} {:>9} {:>14} {:>11} {:>13}\n", "Engine", "Doorbells", "Expanded",
               "Bytes moved", "Launch us", "Modelled us");
    for (const EngineFigures& each : prediction.engines) {
      fmt::print("{:<18} {:>9} {:>9} {:>14} {:>11.2f} {:>13.2f}\n", nameOf(each.engine),
                 each.doorbells, each.tasksExpanded, each.movedBytes,
                 each.launchSeconds * kMicroseconds, each.seconds() * kMicroseconds);
    }
    if (prediction.links.empty()) fmt::print("No link carries data.\n");
    for (size_t index = 0; index < std::min(linksListed_, prediction.links.size()); ++index) {
      const LinkLoad& link = prediction.links[index];
      fmt::print("{:<13} {} -> {}, {} bytes, busy for {:.2f} us\n",
                 index == 0 ? "Busiest link:" : "", link.from, link.to, link.bytes,
                 link.seconds * kMicroseconds);
    }
  }

  // The direct form runs on a communicator split off for the members.
  void compareWithDirect(const DetourCase& given) {
    const std::optional<Algorithm> forced = options_.algorithm();
    const Prediction detour = start(detourWorkload(cluster_, given));
    const Cluster members{cluster_.topology.among(given.members), cluster_.stagingBytes};
    if (const auto missing = members.topology.missingLink()) {
      return fmt::print("\nThere is no direct form: ranks {} and {} have no link.\n",
                        given.members[missing->first], given.members[missing->second]);
    }
    const Workload workload = ordinaryWorkload(
        members,
        {.collective = directFormOf(given.collective), .count = given.count, .type = given.type},
        forced);
    Prediction direct = predict(workload, costs_);
    for (LinkLoad& link : direct.links) {
      link.from = given.members[link.from];
      link.to = given.members[link.to];
    }
    print(fmt::format("Direct, among the same members: {}", workload.description), direct);
    const double detourSeconds = detour.on(EngineKind::kAicpu).seconds();
    if (detourSeconds == 0) return;
    fmt::print("\nModelled speed of the detour on AICPU_TS: {:.3g} times the direct form's.\n",
               direct.on(EngineKind::kAicpu).seconds() / detourSeconds);
  }

  ModelOptions options_;
  const Collective collective_;
  const Cluster cluster_;
  const Costs costs_;
  const uint64_t linksListed_;
};

}  // namespace

void addModel(CLI::App& app) {
  const auto typed = std::make_shared<TypedOptions>();
  CLI::App& command = *app.add_subcommand(
      "model", "Predict a call's time and busiest link from its Plans and a topology");
  const auto add = [&](const std::string& names, const char* type, const char* help) {
    const auto keep = [typed, name = names.substr(names.find("--"))](const std::string& text) {
      (*typed)[name] = text;
    };
    return command.add_option_function<std::string>(names, keep, help)->type_name(type);
  };
  add("-c,--collective", "NAME", "Such as AllReduce, AlltoAllDetour, A2e or Dispatch")->required();
  add("-n,--ranks", "N", "So many ranks, with every link");
  add("--topology", "FILE", "Instead, as in HCOMM_TOPOLOGY");
  add("--staging", "SIZE", "As in HCOMM_BUFFSIZE (default: 8M)");
  add("--count", "N", "Elements per block (default: 262144)");
  add("--type", "NAME", "Of the elements (default: float32; for tokens, bfloat16)");
  add("--root", "RANK", "Where there is one (default: 0)");
  add("-a,--algorithm", "NAME", "As in HCOMM_ALGO (default: the choice for buffers in windows)");
  add("--members", "LIST", "Of a detour, such as 3,0 or 0-7 (default: all)");
  add("--tokens", "N", "Per rank (default: 128)");
  add("--hidden", "N", "Elements per token (default: 7168)");
  add("--topk", "N", "Experts per token; for A2e, 0 leaves the gate out (default: 8)");
  add("--expert-ranks", "N", "Of A2e and E2a (default: half of the ranks)");
  add("--experts", "N", "Of Dispatch and Combine (default: 256, rounded up to fit the ranks)");
  add("--quant", "NAME", "Of Dispatch: none, int8 or float8e4m3 (default: none)");
  add("--bandwidth", "GB/s", "Of a link, each way, unless the topology gives it (default: 25)");
  add("--latency", "US", "Of a link, unless the topology gives it (default: 1)");
  add("--memory", "GB/s", "Of a rank's own memory (default: 1000)");
  add("--doorbell", "US", "The cost of one (default: 1)");
  add("--expansion", "US", "The cost of expanding one task (default: 0.05)");
  add("--links", "N", "How many of the busiest links to list (default: 1)");
  command.callback([typed] { ModelCommand(*typed).run(); });
}

}  // namespace hcomm::inspect
