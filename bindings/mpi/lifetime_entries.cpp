// The entry points that the layer only watches, to learn when a communicator or MPI itself ends.
//
// Each passes the call on, so a PMPI tool behind the layer sees it. A tool in front calls the PMPI_
// name, as do MPI's Fortran bindings, so the layer watches that too. One call may thus come through
// here twice, and the second time must change nothing.
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "comm_registry.h"
#include "layout.h"
#include "lifetime.h"
#include "next.h"
#include "report.h"

namespace hcomm::mpi {
namespace {

// MPI runs for as long as the world model or any session does. It frees its attribute keys when the
// last of them ends, and may then start again.
class Lifetime {
 public:
  // It is never destroyed, because programs call MPI from atexit too.
  static Lifetime& instance() {
    static Lifetime& lifetime = *new Lifetime;
    return lifetime;
  }

  std::unique_lock<std::recursive_mutex> lock() { return std::unique_lock(mutex_); }

  // ShadowComms are destroyed after MPI's own call, whose callbacks may still call collectives.
  int finalize(int (*call)()) {
    const std::lock_guard guard(mutex_);
    if (worldIsRunning()) PMPI_Comm_rank(MPI_COMM_WORLD, &rank_.emplace());
    const int result = call();
    if (!worldIsRunning()) destroyWorldState();
    cleanUpIfLast();
    return result;
  }

#ifdef MPI_SESSION_NULL  // Open MPI 5 has sessions, though its MPI_VERSION is 3.
  int initSession(decltype(MPI_Session_init)* call, MPI_Info info, MPI_Errhandler handler,
                  MPI_Session* session) {
    const std::lock_guard guard(mutex_);
    const int result = call(info, handler, session);
    if (result == MPI_SUCCESS) sessions_.insert(*session);
    return result;
  }

  int finalizeSession(int (*call)(MPI_Session*), MPI_Session* session) {
    const std::lock_guard guard(mutex_);
    if (session == nullptr || !sessions_.contains(*session)) return call(session);
    auto ending = *session;
    rank_ = isReporting() ? worldRankIn(ending) : 0;
    const int result = call(session);
    if (result == MPI_SUCCESS) sessions_.erase(ending);
    cleanUpIfLast();
    return result;
  }

 private:
  static int worldRankIn(MPI_Session session) {
    int rank = 0;
    MPI_Group world = MPI_GROUP_NULL;
    if (PMPI_Group_from_session_pset(session, "mpi://WORLD", &world) != MPI_SUCCESS) return rank;
    PMPI_Group_rank(world, &rank);
    PMPI_Group_free(&world);
    return rank;
  }

  bool hasSessions() const { return !sessions_.empty(); }
  std::set<MPI_Session> sessions_;
#else
 private:
  static bool hasSessions() { return false; }
#endif

  static bool worldIsRunning() {
    int started = 0, ended = 0;
    PMPI_Initialized(&started);
    PMPI_Finalized(&ended);
    return started != 0 && ended == 0;
  }

  void cleanUpIfLast() {
    if (!rank_ || hasSessions() || worldIsRunning()) return;
    destroyAllStates();
    forgetLayouts();
    printReport(*std::exchange(rank_, std::nullopt));
  }

  // Held across MPI's part, so that no thread restarts MPI before the cleaning up is done.
  std::recursive_mutex mutex_;
  std::optional<int> rank_;  // In the world. Set while there is cleaning up to do.
};

int endCommunicator(int (*call)(MPI_Comm*), MPI_Comm* comm) {
  const FreeGuard guard(comm);
  return call(comm);
}

}  // namespace

std::unique_lock<std::recursive_mutex> lockLifetime() { return Lifetime::instance().lock(); }

}  // namespace hcomm::mpi

using namespace hcomm::mpi;

int MPI_Comm_free(MPI_Comm* comm) { return endCommunicator(HCOMM_NEXT(MPI_Comm_free), comm); }
int PMPI_Comm_free(MPI_Comm* comm) { return endCommunicator(HCOMM_NEXT(PMPI_Comm_free), comm); }

int MPI_Comm_disconnect(MPI_Comm* comm) {
  return endCommunicator(HCOMM_NEXT(MPI_Comm_disconnect), comm);
}
int PMPI_Comm_disconnect(MPI_Comm* comm) {
  return endCommunicator(HCOMM_NEXT(PMPI_Comm_disconnect), comm);
}

int MPI_Finalize() { return Lifetime::instance().finalize(HCOMM_NEXT(MPI_Finalize)); }
int PMPI_Finalize() { return Lifetime::instance().finalize(HCOMM_NEXT(PMPI_Finalize)); }

#ifdef MPI_SESSION_NULL

int MPI_Session_init(MPI_Info info, MPI_Errhandler errhandler, MPI_Session* session) {
  return Lifetime::instance().initSession(HCOMM_NEXT(MPI_Session_init), info, errhandler, session);
}
int PMPI_Session_init(MPI_Info info, MPI_Errhandler errhandler, MPI_Session* session) {
  return Lifetime::instance().initSession(HCOMM_NEXT(PMPI_Session_init), info, errhandler, session);
}

int MPI_Session_finalize(MPI_Session* session) {
  return Lifetime::instance().finalizeSession(HCOMM_NEXT(MPI_Session_finalize), session);
}
int PMPI_Session_finalize(MPI_Session* session) {
  return Lifetime::instance().finalizeSession(HCOMM_NEXT(PMPI_Session_finalize), session);
}

#endif
