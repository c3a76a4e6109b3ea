#include "transport/admission.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/read.hpp>
#include <list>
#include <optional>

#include "transport/hello.h"
#include "transport/host.h"
#include "transport/layout.h"

namespace hcomm::transport {
namespace {

namespace asio = boost::asio;
using Acceptor = asio::basic_socket_acceptor<Protocol>;
using Endpoint = Protocol::endpoint;
using ErrorCode = boost::system::error_code;
using namespace std::chrono_literals;

Endpoint endpointOf(const Rendezvous& place) {
  if (!place.address) return asio::local::stream_protocol::endpoint(place.socketName());
  return {place.address.data(), place.address.size()};
}

// Readies a new connection, and returns whether its other end may be heard. Over TCP there is only
// the secret to go by.
bool trust(Socket& socket, const Seat& seat) {
  if (!seat.place.address) return isSameUser(socket.native_handle());
  ErrorCode ignored;
  socket.set_option(asio::ip::tcp::no_delay(true), ignored);
  return true;
}

template <class AnySocket>
void closeOnExec(AnySocket& socket) {
  fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);
}

// Handlers refer to the Hub, and run only inside admitAll().
class Hub {
 public:
  Hub(Reactor& reactor, const Seat& seat, Acceptor acceptor, std::deque<Link>& links)
      : reactor_(reactor), seat_(seat), acceptor_(std::move(acceptor)), links_(links) {
    present_.resize(seat.ranks);
    present_[seat.rank] = true;
  }

  void admitAll(Clock::time_point deadline) {
    acceptNext();
    const auto full = [&] { return static_cast<int>(links_.size()) >= seat_.ranks - 1; };
    const bool inTime =
        reactor_.runUntil([&] { return full() || refusal_; }, deadline, [&] { return absent(); });
    // Ranks that are still on their way should hear the reason too, rather than time out.
    if (refusal_) reactor_.runUntil(full, std::min(deadline, Clock::now() + 500ms));
    drain();
    if (refusal_) throw Error(*refusal_);
    if (!inTime) {
      fail(hcommTimeout, "waited {} s (HCOMM_TIMEOUT) for rank {} of {} to join{}",
           reactor_.timeoutSeconds(), fmt::format("{}", fmt::join(absent(), ", ")), seat_.ranks,
           seat_.place.address
               ? " at " + seat_.place.address.describe()
               : "; ranks on other hosts need HCOMM_SOCKET_IFNAME or HCOMM_COMM_ID");
    }
  }

 private:
  struct Visitor {
    Socket socket;
    Hello hello{};
  };

  void acceptNext() {
    acceptor_.async_accept([this](const ErrorCode& error, Socket socket) {
      if (closing_) return;
      if (error) return refuse(hcommSystemError, "cannot accept a connection: " + error.message());
      if (trust(socket, seat_)) listenTo(std::move(socket));
      acceptNext();
    });
  }

  void listenTo(Socket socket) {
    closeOnExec(socket);
    // Silent visitors must not use up the descriptors. A rank that is turned away tries again.
    if (visitors_.size() >= kMostVisitors) {
      visitors_.front()->socket.close();
      visitors_.pop_front();
    }
    const auto visitor = std::make_shared<Visitor>(Visitor{std::move(socket)});
    visitors_.push_back(visitor);
    asio::async_read(visitor->socket, asio::buffer(&visitor->hello, sizeof(Hello)),
                     [this, visitor](const ErrorCode& error, size_t /*bytes*/) {
                       visitors_.remove(visitor);
                       if (closing_ || error || !visitor->socket.is_open()) return;
                       if (visitor->hello.secret == seat_.place.password()) admit(*visitor);
                     });
  }

  void admit(Visitor& visitor) {
    const Hello& hello = visitor.hello;
    Link& link = links_.emplace_back(reactor_, std::move(visitor.socket), hello.rank, false);
    if (hello.version != kProtocolVersion) {
      return refuse(
          hcommInvalidUsage,
          fmt::format("rank {} has protocol version {} and rank {} has {}; all ranks need "
                      "the same build of hcomm",
                      seat_.rank, kProtocolVersion, hello.rank, hello.version));
    }
    if (hello.ranks != seat_.ranks || hello.rank < 0 || hello.rank >= seat_.ranks) {
      return refuse(hcommInvalidUsage,
                    fmt::format("rank {} expects {} ranks, but rank {} expects {}", seat_.rank,
                                seat_.ranks, hello.rank, hello.ranks));
    }
    if (present_[hello.rank]) {
      return refuse(hcommInvalidUsage, fmt::format("two processes joined as rank {}", hello.rank));
    }
    present_[hello.rank] = true;
    // The welcome fits in an empty socket, and a member that has died shows up just below.
    link.post(fmt::to_string(seat_.rank));
    // A member says nothing more until all are there, so this fires only if it hangs up.
    link.socket().async_wait(Socket::wait_read, [this, rank = hello.rank](const ErrorCode&) {
      if (closing_) return;
      refuse(hcommRemoteError,
             fmt::format("rank {} died or gave up before all ranks had joined", rank));
    });
  }

  void refuse(hcommResult_t result, const std::string& reason) {
    if (!refusal_) refusal_.emplace(result, reason);
  }

  // Runs every outstanding handler, as cancelled.
  void drain() {
    closing_ = true;
    acceptor_.close();
    for (const auto& visitor : visitors_) visitor->socket.close();
    for (Link& link : links_) link.socket().cancel();
    reactor_.context().restart();
    reactor_.context().run();
  }

  std::vector<int> absent() const {
    std::vector<int> ranks;
    for (int rank = 0; rank < seat_.ranks; ++rank) {
      if (!present_[rank]) ranks.push_back(rank);
    }
    return ranks;
  }

  static constexpr size_t kMostVisitors = 64;

  Reactor& reactor_;
  const Seat& seat_;
  Acceptor acceptor_;
  std::deque<Link>& links_;
  std::list<std::shared_ptr<Visitor>> visitors_;
  std::vector<bool> present_;
  std::optional<Error> refusal_;
  bool closing_ = false;
};

// Gives nothing if another is the hub, or the address is another host's.
std::optional<Acceptor> tryToBind(Reactor& reactor, const Endpoint& endpoint) {
  Acceptor acceptor(reactor.context(), endpoint.protocol());
  closeOnExec(acceptor);
  acceptor.set_option(Acceptor::reuse_address(true));
  ErrorCode error;
  acceptor.bind(endpoint, error);
  if (!error) acceptor.listen(Acceptor::max_listen_connections, error);
  if (error == asio::error::address_in_use || error.value() == EADDRNOTAVAIL) return std::nullopt;
  if (error) failSystem("bind the bootstrap socket", error.value());
  return acceptor;
}

// Where only one rank can be the hub, the others must notice for themselves if it is gone.
std::function<std::vector<int>()> absentHub(const Seat& seat) {
  if (!seat.firstIsHub || seat.rank == 0) return nullptr;
  return [] { return std::vector{0}; };
}

// Asio's own connect would wait, without a limit, if the hub's backlog were full.
bool connectBy(Clock::time_point deadline, Reactor& reactor, const Seat& seat, Socket& socket,
               const Endpoint& endpoint) {
  socket.native_non_blocking(true);
  if (connect(socket.native_handle(), endpoint.data(), endpoint.size()) == 0) return true;
  if (errno != EINPROGRESS) return false;
  const auto settled = std::make_shared<bool>(false);  // The handler may outlive this call.
  socket.async_wait(Socket::wait_write, [settled](const ErrorCode&) { *settled = true; });
  ErrorCode error;
  if (!reactor.runUntil([&] { return *settled; }, deadline, absentHub(seat))) return false;
  socket.remote_endpoint(error);
  return !error;
}

// Gives nothing if the hub is not listening yet, or has stopped.
std::optional<Link> tryToJoin(Reactor& reactor, const Seat& seat, const Endpoint& endpoint,
                              Clock::time_point deadline) {
  Socket socket(reactor.context(), endpoint.protocol());
  closeOnExec(socket);
  if (!connectBy(deadline, reactor, seat, socket, endpoint)) return std::nullopt;
  if (!trust(socket, seat)) {
    fail(hcommInvalidUsage, "the ranks must all run as one user, and another holds their socket");
  }
  const Hello hello{seat.place.password(), kProtocolVersion, seat.rank, seat.ranks};
  if (send(socket.native_handle(), &hello, sizeof hello, MSG_NOSIGNAL) < 0) return std::nullopt;

  Link link(reactor, std::move(socket), Link::kUnknownRank, true);
  try {
    link.rename(std::atoi(link.receive().bytes.c_str()));
  } catch (const Link::Closed&) {
    return std::nullopt;
  }
  return link;
}

}  // namespace

bool convene(Reactor& reactor, const Seat& seat, std::deque<Link>& links) {
  const Endpoint endpoint = endpointOf(seat.place);
  const Clock::time_point deadline = reactor.deadline();
  do {
    const bool mayBeHub = !seat.firstIsHub || seat.rank == 0;
    if (auto acceptor = mayBeHub ? tryToBind(reactor, endpoint) : std::nullopt) {
      Hub(reactor, seat, std::move(*acceptor), links).admitAll(deadline);
      for (Link& link : links) link.send({});
      return true;
    }
    if (auto link = tryToJoin(reactor, seat, endpoint, deadline)) {
      links.emplace_back(std::move(*link)).receive();
      return false;
    }
    reactor.runUntil([] { return false; }, Clock::now() + (seat.place.address ? 5ms : 1ms),
                     absentHub(seat));
  } while (Clock::now() < deadline);
  fail(hcommTimeout,
       "was not admitted{} within {} s (HCOMM_TIMEOUT); do all ranks have the same id?",
       seat.place.address ? " at " + seat.place.address.describe() : "", reactor.timeoutSeconds());
}

}  // namespace hcomm::transport
