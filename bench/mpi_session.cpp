#include "mpi_session.h"

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <exception>
#include <stdexcept>
#include <utility>

#include "mpi_calls.h"

namespace hcomm::bench {
namespace {

#ifdef OPEN_MPI
constexpr const char* kLauncherVariable = "OMPI_COMM_WORLD_RANK";
#else
constexpr const char* kLauncherVariable = "PMI_RANK";
#endif

// hcomm-run's ranks would inherit the variable if hcomm-run itself ran under mpirun.
bool startedByOurMpi() {
  return std::getenv(kLauncherVariable) != nullptr && std::getenv("HCOMM_RANK") == nullptr;
}

// MPI may fold in any order, and may saturate a narrow integer where hcomm wraps.
bool hasOneRightAnswer(const Workload& workload, int nranks) {
  const bool arithmetic = workload.op.id == hcommSum || workload.op.id == hcommProd;
  if (workload.collective.payload != Payload::kReduced || !arithmetic) return true;
  return workload.type.kind == NumberKind::kFloat ? nranks <= 2 : workload.type.bytes >= 4;
}

class MpiBackend final : public Backend {
 public:
  MpiBackend(MpiEquivalent equivalent, bool exact)
      : equivalent_(std::move(equivalent)), exact_(exact) {}

  BackendId id() const override { return {kMpi}; }
  void prepare(const Call& call, int /*times*/) override { equivalent_.arguments.resize(call); }
  bool isExact() const override { return exact_; }

  void run(const Call& call, int times) override {
    for (int i = 0; i < times; ++i) equivalent_.call(call, equivalent_.arguments);
  }

  // A send can return with its data still queued, and MPI moves that only during its own calls.
  void drain() override { MPI_Barrier(MPI_COMM_WORLD); }

 private:
  MpiEquivalent equivalent_;
  bool exact_;
};

class Session final : public MpiSession {
 public:
  explicit Session(RankInfo self) {
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &self_.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &self_.nranks);
    if (self_.rank != self.rank || self_.nranks != self.nranks) {
      throw std::runtime_error("MPI and hcomm number the ranks differently; use --no-mpi");
    }
  }

  // Finalising waits for every rank, which a rank that has failed must not do.
  ~Session() override {
    if (std::uncaught_exceptions() == 0) MPI_Finalize();
  }

  std::string library() const override {
    char text[MPI_MAX_LIBRARY_VERSION_STRING] = {};
    int length = 0;
    MPI_Get_library_version(text, &length);
    std::string name(text);
    std::replace(name.begin(), name.end(), '\t', ' ');
    return name.substr(0, name.find_first_of(",\n"));
  }

  std::unique_ptr<Backend> backendFor(const Workload& workload, size_t longest) const override {
    auto equivalent = mpiEquivalentOf(workload);
    if (!equivalent || workload.inPlace || longest > INT_MAX) return nullptr;
    return std::make_unique<MpiBackend>(std::move(*equivalent),
                                        hasOneRightAnswer(workload, self_.nranks));
  }

  MoeBackends backendsFor(MoeLayer& layer) const override { return makeMpiBackends(layer); }

 private:
  RankInfo self_{};
};

}  // namespace

std::unique_ptr<MpiSession> MpiSession::join(RankInfo self) {
  return startedByOurMpi() ? std::make_unique<Session>(self) : nullptr;
}

}  // namespace hcomm::bench
