// C entry points: making, asking about and ending communicators.
#include <fmt/format.h>

#include "api/boundary.h"
#include "api/communicator.h"
#include "api/objects.h"

using namespace hcomm;
using namespace hcomm::api;

namespace {

void joinById(hcommComm_t* comm, int nranks, const hcommUniqueId& id, int rank,
              const hcommConfig_t* config) {
  hcommComm_t& handle = required(comm, "comm");
  if (nranks < 1 || nranks > HCOMM_MAX_RANKS) {
    fail(hcommInvalidArgument, "nranks is {}, but must be from 1 to {}", nranks, HCOMM_MAX_RANKS);
  }
  const transport::Seat seat{transport::Rendezvous::fromId(id), checkedRank(rank, nranks, "rank"),
                             nranks};
  handle = Communicators::add(Communicator::join(seat, loadConfig(config)));
}

void joinByLauncher(hcommComm_t* comm, const hcommConfig_t* given) {
  hcommComm_t& handle = required(comm, "comm");
  const Config config = loadConfig(given);  // First, because taking a seat counts.
  handle = Communicators::add(Communicator::join(transport::seatFromLauncher(), config));
}

// The empty string before the communicator's first collective.
template <class Part>
const char* nameInLatestRoute(hcommComm_t comm, Part Route::*part) {
  const Route route = Communicators::share(comm)->latestRoute();
  return route.engine == EngineKind::kAuto ? "" : nameOf(route.*part).data();
}

}  // namespace

hcommResult_t hcommGetUniqueId(hcommUniqueId* id) {
  return guarded(__func__, [&] { required(id, "id") = transport::Rendezvous::random().toId(); });
}

hcommResult_t hcommCommInitRank(hcommComm_t* comm, int nranks, hcommUniqueId id, int rank) {
  return guarded(__func__, [&] { joinById(comm, nranks, id, rank, nullptr); });
}

hcommResult_t hcommCommInitRankConfig(hcommComm_t* comm, int nranks, hcommUniqueId id, int rank,
                                      hcommConfig_t* config) {
  return guarded(__func__, [&] { joinById(comm, nranks, id, rank, config); });
}

hcommResult_t hcommCommInitFromEnv(hcommComm_t* comm) {
  return guarded(__func__, [&] { joinByLauncher(comm, nullptr); });
}

hcommResult_t hcommCommInitFromEnvConfig(hcommComm_t* comm, hcommConfig_t* config) {
  return guarded(__func__, [&] { joinByLauncher(comm, config); });
}

hcommResult_t hcommCommDestroy(hcommComm_t comm) {
  return guarded(__func__, [&] {
    if (comm == nullptr) return;
    Communicators::Held held(comm);
    try {
      held->drain();
    } catch (const Error&) {  // It belongs to the queued call, whose stream reports it.
    }
    held.remove()->close();
  });
}

hcommResult_t hcommCommAbort(hcommComm_t comm) {
  return guarded(__func__, [&] {
    if (comm == nullptr) return;
    const std::shared_ptr<Communicator> communicator = Communicators::share(comm);
    communicator->lane().health.abort();
    try {
      Communicators::Held(comm).remove()->close();
    } catch (const Error&) {  // The thread that was blocked was destroying it.
      communicator->lane().quiesce();
    }
  });
}

hcommResult_t hcommCommCount(hcommComm_t comm, int* nranks) {
  return guarded(__func__,
                 [&] { required(nranks, "nranks") = Communicators::share(comm)->self().ranks; });
}

hcommResult_t hcommCommUserRank(hcommComm_t comm, int* rank) {
  return guarded(__func__,
                 [&] { required(rank, "rank") = Communicators::share(comm)->self().rank; });
}

hcommResult_t hcommCommGetAsyncError(hcommComm_t comm, hcommResult_t* error) {
  return guarded(__func__, [&] {
    const std::optional<Error> news = Communicators::share(comm)->lane().health.news();
    required(error, "error") = news ? news->result() : hcommSuccess;
  });
}

hcommResult_t hcommCommGetCounter(hcommComm_t comm, const char* name, uint64_t* value) {
  return guarded(__func__, [&] {
    const Setting setting{"the counter's name", &required(name, "name")};
    const std::optional<size_t> index = setting.indexIn(kCounterNames);
    if (!index) setting.refuse(fmt::format("one of {}", fmt::join(kCounterNames, ", ")));
    required(value, "value") = Communicators::share(comm)->counter(static_cast<Counter>(*index));
  });
}

hcommResult_t hcommCommGetLastEngine(hcommComm_t comm, const char** name) {
  return guarded(__func__,
                 [&] { required(name, "name") = nameInLatestRoute(comm, &Route::engine); });
}

hcommResult_t hcommCommGetLastAlgorithm(hcommComm_t comm, const char** name) {
  return guarded(__func__,
                 [&] { required(name, "name") = nameInLatestRoute(comm, &Route::algorithm); });
}
