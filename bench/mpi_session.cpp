#include "mpi_session.h"

#include <mpi.h>

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <stdexcept>

namespace hcomm::bench {
namespace {

#ifdef OPEN_MPI
constexpr const char* kLauncherVariable = "OMPI_COMM_WORLD_RANK";
#else
constexpr const char* kLauncherVariable = "PMI_RANK";
#endif

// HCOMM_RANK is tested too, as hcomm-run's ranks inherit MPI's variable if it runs under mpirun.
bool startedByOurMpi() {
  return std::getenv(kLauncherVariable) != nullptr && std::getenv("HCOMM_RANK") == nullptr;
}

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

  // MPI_Finalize waits for every rank, so a rank that has failed must skip it.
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
    return makeMpiBackend(workload, longest, self_.nranks);
  }

  Backends backendsFor(MoeLayer& layer) const override { return makeMpiBackends(layer); }

 private:
  RankInfo self_{};
};

}  // namespace

std::unique_ptr<MpiSession> MpiSession::join(RankInfo self) {
  return startedByOurMpi() ? std::make_unique<Session>(self) : nullptr;
}

}  // namespace hcomm::bench
