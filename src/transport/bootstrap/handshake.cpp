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
std::optional<FileDescriptor> tryToListen(const BootstrapInfo& bootstrapInfo) {
  if (bootstrapInfo.firstIsRoot && bootstrapInfo.rank != 0) return std::nullopt;
  const SocketAddress address(bootstrapInfo.bootstrapId);
  FileDescriptor socket = address.openSocket();
  enableOption(socket, SOL_SOCKET, SO_REUSEADDR);
  if (bind(socket.get(), address.data(), address.size()) == 0 &&
      listen(socket.get(), SOMAXCONN) == 0) {
    return socket;
  }
  if (errno == EADDRINUSE || errno == EADDRNOTAVAIL) return std::nullopt;
  failSystem("bind the bootstrap socket", errno);
}

std::optional<FileDescriptor> tryToConnect(BootstrapWaiter& waiter,
                                           const BootstrapInfo& bootstrapInfo,
                                           Clock::time_point deadline) {
  const SocketAddress address(bootstrapInfo.bootstrapId);
  FileDescriptor socket = address.openSocket();
  if (connect(socket.get(), address.data(), address.size()) != 0) {
    if (errno != EINPROGRESS ||
        !waiter.awaitEvents(socket.get(), POLLOUT, deadline,
                            waiter.bootstrapTimeout().checkRanks) ||
        hasEvents(socket.get(), POLLHUP)) {
      return std::nullopt;
    }
  }
  if (bootstrapInfo.bootstrapId.address) {
    enableOption(socket, IPPROTO_TCP, TCP_NODELAY);
  } else if (!isSameUser(socket.get())) {
    fail(hcommInvalidUsage, "the ranks must all run as one user, and another holds their socket");
  }
  return socket;
}

// See hello.h. Returns whether the other end belongs to this meeting.
bool introduce(BootstrapSocket& connection, const BootstrapInfo& bootstrapInfo,
               const Watch& watch) {
  Hello hello{bootstrapInfo.bootstrapId.password(), kProtocolVersion, bootstrapInfo.rank,
              bootstrapInfo.ranks};
  if (bootstrapInfo.bootstrapId.address)
    fillRandom(std::as_writable_bytes(std::span(hello.secret)));
  connection.postRaw(hello);
  if (!bootstrapInfo.bootstrapId.address) return true;
  const auto challenge = connection.receiveRaw<BootstrapId::Key>(watch);
  connection.postRaw(proofBy(Prover::kRank, bootstrapInfo.bootstrapId, hello, challenge));
  return connection.receiveRaw<BootstrapId::Key>(watch) ==
         proofBy(Prover::kRoot, bootstrapInfo.bootstrapId, hello, challenge);
}

// Fails if the hub is not listening yet, or has stopped, or is another meeting's. If it throws, the
// link stays in `links`, because the hub may have admitted this rank and must then hear why.
bool tryToJoin(BootstrapWaiter& waiter, const BootstrapInfo& bootstrapInfo,
               std::deque<BootstrapSocket>& connections, Clock::time_point deadline) {
  std::optional<FileDescriptor> socket = tryToConnect(waiter, bootstrapInfo, deadline);
  if (!socket) return false;
  BootstrapSocket& connection =
      connections.emplace_back(waiter, bootstrapInfo, *std::move(socket),
                               bootstrapInfo.firstIsRoot ? 0 : BootstrapSocket::kUnknownRank, true);
  const Watch& watch = waiter.bootstrapTimeout().checkRanks;
  try {
    if (introduce(connection, bootstrapInfo, watch)) {
      connection.rename(std::atoi(connection.receive(watch).bytes.c_str()));
      return true;
    }
  } catch (const BootstrapSocket::Closed&) {
  }
  connections.pop_back();
  return false;
}

// Becomes the hub and returns true once all have come, or returns false once it has been admitted.
bool listenOrJoin(BootstrapWaiter& waiter, const BootstrapInfo& bootstrapInfo,
                  std::deque<BootstrapSocket>& connections,
                  const std::optional<Error>& refusal = std::nullopt) {
  const Clock::time_point start = Clock::now();
  const Clock::time_point deadline = waiter.deadline();
  do {
    if (std::optional<FileDescriptor> listener = tryToListen(bootstrapInfo)) {
      admitRanks(waiter, bootstrapInfo, *std::move(listener), connections, deadline, refusal);
      return true;
    }
    if (tryToJoin(waiter, bootstrapInfo, connections, deadline)) return false;
    const Clock::duration pause = 1ms + (Clock::now() - start) / 16;
    waiter.sleepFor(std::min<Clock::duration>(pause, 100ms), waiter.bootstrapTimeout().checkRanks);
  } while (Clock::now() < deadline);

  const double seconds = waiter.bootstrapTimeout().timeoutSeconds;
  const std::string where = bootstrapInfo.bootstrapId.address
                                ? " at " + bootstrapInfo.bootstrapId.address.describe()
                                : "";
  if (bootstrapInfo.firstIsRoot && bootstrapInfo.rank != 0) {
    fail(hcommTimeout, "waited {} s (HCOMM_TIMEOUT) for {} to join{}", seconds,
         bootstrapInfo.nameOf(0), where);
  }
  fail(hcommTimeout,
       "was not admitted{} within {} s (HCOMM_TIMEOUT); has a rank started there, and do all ranks "
       "have the same id and the same release of hcomm?",
       where, seconds);
}

// The ranks that a dead hub had yet to admit would elect another, and wait there for those who have
// given up. So those meet once more, briefly, to pass the news on.
void passOnDeathOfRoot(const BootstrapInfo& bootstrapInfo, const Error& death) {
  BootstrapWaiter waiter({std::chrono::duration<double>(kLingerAfterFailure).count()});
  std::deque<BootstrapSocket> connections;
  try {
    listenOrJoin(waiter, bootstrapInfo, connections, death);
  } catch (const Error&) {  // As the hub, it always ends like this.
  }
  for (BootstrapSocket& connection : connections) connection.post(death.what(), death.result());
}

}  // namespace

bool connectRanks(BootstrapWaiter& waiter, const BootstrapInfo& bootstrapInfo,
                  std::deque<BootstrapSocket>& connections) {
  if (listenOrJoin(waiter, bootstrapInfo, connections)) {
    for (BootstrapSocket& connection : connections) connection.send({});
    return true;
  }
  try {
    connections.front().receive();
  } catch (const BootstrapSocket::Closed& death) {
    if (bootstrapInfo.userRanks.empty())
      passOnDeathOfRoot(bootstrapInfo, death);  // Otherwise they can see it.
    throw;
  }
  return false;
}

}  // namespace hcomm::transport
