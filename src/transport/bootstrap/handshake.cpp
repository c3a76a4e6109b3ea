#include "transport/bootstrap/handshake.h"

#include <netinet/tcp.h>
#include <poll.h>

#include <cerrno>
#include <optional>

#include "core/random.h"
#include "transport/bootstrap/bootstrap_root.h"
#include "transport/bootstrap/hello.h"
#include "transport/bootstrap/peer_credentials.h"
#include "transport/bootstrap/socket_address.h"
#include "transport/shm/layout.h"

namespace hcomm::transport {
namespace {

using namespace std::chrono_literals;

void enableOption(const FileDescriptor& socket, int level, int option) {
  const int yes = 1;
  setsockopt(socket.get(), level, option, &yes, sizeof yes);
}

// Gives nothing if another is the hub, or the address is another host's.
std::optional<FileDescriptor> tryToListen(const Seat& seat) {
  if (seat.firstIsHub && seat.rank != 0) return std::nullopt;
  const SocketAddress address(seat.place);
  FileDescriptor socket = address.openSocket();
  enableOption(socket, SOL_SOCKET, SO_REUSEADDR);
  if (bind(socket.get(), address.data(), address.size()) == 0 &&
      listen(socket.get(), SOMAXCONN) == 0) {
    return socket;
  }
  if (errno == EADDRINUSE || errno == EADDRNOTAVAIL) return std::nullopt;
  failSystem("bind the bootstrap socket", errno);
}

std::optional<FileDescriptor> tryToConnect(BootstrapWaiter& waiter, const Seat& seat,
                                           Clock::time_point deadline) {
  const SocketAddress address(seat.place);
  FileDescriptor socket = address.openSocket();
  if (connect(socket.get(), address.data(), address.size()) != 0) {
    if (errno != EINPROGRESS ||
        !waiter.awaitEvents(socket.get(), POLLOUT, deadline, waiter.patience().checkRanks) ||
        hasEvents(socket.get(), POLLHUP)) {
      return std::nullopt;
    }
  }
  if (seat.place.address) {
    enableOption(socket, IPPROTO_TCP, TCP_NODELAY);
  } else if (!isSameUser(socket.get())) {
    fail(hcommInvalidUsage, "the ranks must all run as one user, and another holds their socket");
  }
  return socket;
}

// See hello.h. Returns whether the other end belongs to this meeting.
bool introduce(Link& link, const Seat& seat, const Watch& watch) {
  Hello hello{seat.place.password(), kProtocolVersion, seat.rank, seat.ranks};
  if (seat.place.address) fillRandom(std::as_writable_bytes(std::span(hello.secret)));
  link.postRaw(hello);
  if (!seat.place.address) return true;
  const auto challenge = link.receiveRaw<Rendezvous::Key>(watch);
  link.postRaw(proofBy(Prover::kRank, seat.place, hello, challenge));
  return link.receiveRaw<Rendezvous::Key>(watch) ==
         proofBy(Prover::kHub, seat.place, hello, challenge);
}

// Fails if the hub is not listening yet, or has stopped, or is another meeting's. If it throws, the
// link stays in `links`, because the hub may have admitted this rank and must then hear why.
bool tryToJoin(BootstrapWaiter& waiter, const Seat& seat, std::deque<Link>& links,
               Clock::time_point deadline) {
  std::optional<FileDescriptor> socket = tryToConnect(waiter, seat, deadline);
  if (!socket) return false;
  Link& link = links.emplace_back(waiter, seat, *std::move(socket),
                                  seat.firstIsHub ? 0 : Link::kUnknownRank, true);
  const Watch& watch = waiter.patience().checkRanks;
  try {
    if (introduce(link, seat, watch)) {
      link.rename(std::atoi(link.receive(watch).bytes.c_str()));
      return true;
    }
  } catch (const Link::Closed&) {
  }
  links.pop_back();
  return false;
}

// Becomes the hub and returns true once all have come, or returns false once it has been admitted.
bool listenOrJoin(BootstrapWaiter& waiter, const Seat& seat, std::deque<Link>& links,
                  const std::optional<Error>& refusal = std::nullopt) {
  const Clock::time_point start = Clock::now();
  const Clock::time_point deadline = waiter.deadline();
  do {
    if (std::optional<FileDescriptor> listener = tryToListen(seat)) {
      admitRanks(waiter, seat, *std::move(listener), links, deadline, refusal);
      return true;
    }
    if (tryToJoin(waiter, seat, links, deadline)) return false;
    const Clock::duration pause = 1ms + (Clock::now() - start) / 16;
    waiter.sleepFor(std::min<Clock::duration>(pause, 100ms), waiter.patience().checkRanks);
  } while (Clock::now() < deadline);

  const double seconds = waiter.patience().timeoutSeconds;
  const std::string where = seat.place.address ? " at " + seat.place.address.describe() : "";
  if (seat.firstIsHub && seat.rank != 0) {
    fail(hcommTimeout, "waited {} s (HCOMM_TIMEOUT) for {} to join{}", seconds, seat.nameOf(0),
         where);
  }
  fail(hcommTimeout,
       "was not admitted{} within {} s (HCOMM_TIMEOUT); has a rank started there, and do all ranks "
       "have the same id and the same release of hcomm?",
       where, seconds);
}

// The ranks that a dead hub had yet to admit would elect another, and wait there for those who have
// given up. So those meet once more, briefly, to pass the news on.
void passOnDeathOfHub(const Seat& seat, const Error& death) {
  BootstrapWaiter waiter({std::chrono::duration<double>(kLingerAfterFailure).count()});
  std::deque<Link> links;
  try {
    listenOrJoin(waiter, seat, links, death);
  } catch (const Error&) {  // As the hub, it always ends like this.
  }
  for (Link& link : links) link.post(death.what(), death.result());
}

}  // namespace

bool convene(BootstrapWaiter& waiter, const Seat& seat, std::deque<Link>& links) {
  if (listenOrJoin(waiter, seat, links)) {
    for (Link& link : links) link.send({});
    return true;
  }
  try {
    links.front().receive();
  } catch (const Link::Closed& death) {
    if (seat.userRanks.empty()) passOnDeathOfHub(seat, death);  // Otherwise they can see it.
    throw;
  }
  return false;
}

}  // namespace hcomm::transport
