// The calls of a Communicator for which its ranks, or some of them, meet over sockets again.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "runtime/communicator.h"
#include "runtime/objects.h"
#include "runtime/window.h"

namespace hcomm::runtime {

// Setting things up is no traffic of the user's, so where a link is missing it goes by socket.
void Communicator::allGather(Collective name, Bytes own, void* all) {
  drainCollectives();
  if (lane_.links.complete()) {
    const Route usersLatest = latest_.get();
    run(gatherFor(name, own, all, self_));
    return latest_.set(usersLatest);
  }
  try {
    lane_.health.require();
    const std::vector<int> everyone = lane_.segment->allRanks();
    transport::Bootstrap::hold(seatAmong(everyone, std::string(trafficOf(name).name)),
                               patienceFor(everyone, true), [&](transport::Bootstrap& bootstrap) {
                                 const std::string bytes = bootstrap.allGatherBytes(
                                     {reinterpret_cast<const char*>(own.data()), own.size()});
                                 bytes.copy(static_cast<char*>(all), own.size() * self_.ranks);
                               });
  } catch (...) {
    throw lane_.health.stick(currentError());
  }
}

// An inherited topology shrinks with the communicator.
Config Communicator::configAmong(std::span<const int> members, Config config) const {
  if (config.topology && config.topology == config_.topology) {
    config.topology = std::make_shared<const Topology>(config.topology->among(members));
  }
  return config;
}

// The members need no message to agree on the place, so this works on a failed communicator too.
transport::Seat Communicator::seatAmong(std::span<const int> members, const std::string& purpose) {
  const std::string meeting = fmt::format("{} of {}", purpose, fmt::join(members, " "));
  transport::Rendezvous place =
      lane_.segment->seat().place.derive(fmt::format("{} #{}", meeting, ++meetings_[meeting]));
  place.address = lane_.segment->meetingPlaceOf(members);
  return {place,
          static_cast<int>(std::ranges::find(members, self_.rank) - members.begin()),
          static_cast<int>(members.size()),
          static_cast<bool>(place.address),
          {members.begin(), members.end()}};
}

// A member that has gone will never come, and nor will one that has failed, unless it is to a
// shrink.
transport::Patience Communicator::patienceFor(std::vector<int> members, bool heedFailures) {
  auto checkRanks = [this, heedFailures, members = std::move(members),
                     deadline = transport::Clock::time_point::max()]() mutable {
    const std::optional<Error> gone = lane_.health.departure(members);
    // Read second: a rank that fails and then goes has published why.
    const auto hasFailed = [this](int member) { return lane_.segment->hasFailed(member); };
    if (heedFailures && std::ranges::any_of(members, hasFailed)) lane_.health.requireNoNews();
    if (!gone) return;
    // It may have gone because of a death whose news is still on its way from another host.
    const transport::Clock::time_point now = transport::Clock::now();
    deadline = std::min(deadline, now + std::chrono::milliseconds(250));
    if (!lane_.segment->hosts().several() || now >= deadline) throw Error(*gone);
  };
  return {lane_.health.timeoutSeconds(), [this] { lane_.health.requireNotAborted(); }, checkRanks};
}

hcommComm_t Communicator::joinChild(const std::vector<int>& members, const std::string& purpose,
                                    const Config& config, bool heedFailures) {
  transport::Seat seat = seatAmong(members, purpose);
  seat.ofParent = true;
  try {
    return join(seat, configAmong(members, config), patienceFor(members, heedFailures));
  } catch (const Error&) {
    // So that a peer that finds this rank gone later on hears of the cause.
    if (const auto death = lane_.health.death(members)) lane_.health.stick(*death);
    throw;
  }
}

hcommWindow_t Communicator::registerWindow(Bytes memory) {
  const bool shareable = !lane_.segment->hosts().several();
  const auto offers =
      allGather(Collective::kWindowRegister,
                shareable ? transport::Windows::offer(memory) : transport::Windows::Offer());
  try {
    const std::vector<int> all = lane_.segment->allRanks();
    const uint64_t number =
        lane_.windows.add(memory, offers, seatAmong(all, "window"), patienceFor(all, true));
    // Nobody uses the window until everybody has mapped it.
    allGather(Collective::kWindowRegister, number);
    return windows_.emplace_back(Windows::add(
        std::make_shared<Window>(Window{handle_, number, lane_.windows.find(number)})));
  } catch (...) {
    throw lane_.health.stick(currentError());
  }
}

uint64_t Communicator::addMirroredWindow(uint64_t mostPartBytes,
                                         std::span<const uint64_t> usedBytes) {
  std::vector<int> mates = lane_.segment->allRanks();
  std::erase_if(mates, [&](int rank) { return lane_.segment->isDistant(rank); });
  return lane_.windows.addMirrored(mostPartBytes, usedBytes, self_.rank, seatAmong(mates, "mirror"),
                                   patienceFor(mates, true));
}

void Communicator::deregisterWindow(hcommWindow_t window) {
  Windows::share(window)->requireOwner(handle_);
  drain();
  lane_.windows.remove(Windows::Held(window).remove()->number);
  std::erase(windows_, window);
}

hcommComm_t Communicator::split(int color, int key, const Config& config) {
  struct Wish {
    int color, key;
  };
  const std::vector<Wish> wishes = allGather(Collective::kSplit, Wish{color, key});
  if (color == HCOMM_SPLIT_NOCOLOR) return nullptr;
  std::vector<int> members = lane_.segment->allRanks();
  std::erase_if(members, [&](int rank) { return wishes[rank].color != color; });
  std::ranges::stable_sort(members, {}, [&](int rank) { return wishes[rank].key; });
  return joinChild(members, "split", config, true);
}

hcommComm_t Communicator::shrink(std::span<const int> excluded, const Config& config) {
  drain();
  std::vector<int> members = lane_.segment->allRanks();
  std::erase_if(members, [&](int rank) { return std::ranges::count(excluded, rank) != 0; });
  return joinChild(members, "shrink", config, false);
}

}  // namespace hcomm::runtime
