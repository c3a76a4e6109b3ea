#include "transport/bootstrap/bootstrap_root.h"

#include <fcntl.h>

#include <utility>  // Asio 1.74 uses std::exchange without including this.

#include <boost/asio/basic_socket_acceptor.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <list>

#include "core/random.h"
#include "transport/bootstrap/hello.h"
#include "transport/bootstrap/peer_credentials.h"
#include "transport/shm/layout.h"

namespace hcomm::transport {
namespace {

namespace asio = boost::asio;
using Protocol = asio::generic::stream_protocol;  // Unix or TCP.
using Socket = Protocol::socket;
using ErrorCode = boost::system::error_code;

// Handlers refer to the Hub, and run only inside admitAll().
class Hub {
 public:
  Hub(BootstrapWaiter& waiter, const Seat& seat, FileDescriptor listener, std::deque<Link>& links,
      std::optional<Error> refusal)
      : waiter_(waiter),
        seat_(seat),
        links_(links),
        present_(seat.ranks),
        refusal_(std::move(refusal)) {
    const int family = seat.place.address ? seat.place.address.family() : AF_UNIX;
    acceptor_.assign(Protocol(family, 0), listener.get());
    listener.release();
    present_[seat.rank] = true;
  }

  void admitAll(Clock::time_point deadline) {
    acceptNext();
    const auto full = [&] { return std::ssize(links_) >= seat_.ranks - 1; };
    const bool inTime =
        runUntil([&] { return full() || refusal_; }, deadline, [this] { lookForDepartures(); });
    if (refusal_) {
      runUntil(full, std::min(deadline, Clock::now() + kLingerAfterFailure), nullptr);
      throw Error(*refusal_);
    }
    if (!inTime) failTimeout();
  }

 private:
  struct Visitor {
    Socket socket;
    Hello hello{};
    Rendezvous::Key challenge{}, proof{};
  };
  using Step = void (Hub::*)(const std::shared_ptr<Visitor>&);

  bool runUntil(const std::function<bool()>& done, Clock::time_point deadline, const Watch& watch) {
    const auto attempt = [&](Clock::duration limit) {
      if (!done()) context_.run_one_for(limit);
      return done();
    };
    return waiter_.retry(attempt, deadline, watch);
  }

  void acceptNext() {
    acceptor_.async_accept([this](const ErrorCode& error, Socket socket) {
      if (error) return refuse(hcommSystemError, "cannot accept a connection: " + error.message());
      if (seat_.place.address || isSameUser(socket.native_handle())) listenTo(std::move(socket));
      acceptNext();
    });
  }

  void listenTo(Socket socket) {
    fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);
    ErrorCode ignored;
    if (seat_.place.address) socket.set_option(asio::ip::tcp::no_delay(true), ignored);
    // Silent visitors must not use up the descriptors. A rank that is turned away tries again.
    if (visitors_.size() >= kMostVisitors) {
      visitors_.front()->socket.close();
      visitors_.pop_front();
    }
    const auto visitor = std::make_shared<Visitor>(Visitor{std::move(socket)});
    readThen(visitor, asio::buffer(&visitor->hello, sizeof(Hello)), &Hub::checkHello);
  }

  // A visitor that no step keeps is hung up on.
  void readThen(const std::shared_ptr<Visitor>& visitor, asio::mutable_buffer into, Step step) {
    visitors_.push_back(visitor);
    asio::async_read(visitor->socket, into,
                     [this, visitor, step](const ErrorCode& error, size_t /*bytes*/) {
                       visitors_.remove(visitor);
                       if (!error && visitor->socket.is_open()) (this->*step)(visitor);
                     });
  }

  // Release 0.1.0 sends the password over TCP too, and is let in to hear that it is too old.
  void checkHello(const std::shared_ptr<Visitor>& visitor) {
    if (visitor->hello.secret == seat_.place.password()) return admit(*visitor);
    if (!seat_.place.address) return;
    fillRandom(std::as_writable_bytes(std::span(visitor->challenge)));
    tell(*visitor, visitor->challenge);
    readThen(visitor, asio::buffer(visitor->proof), &Hub::checkProof);
  }

  void checkProof(const std::shared_ptr<Visitor>& visitor) {
    const auto by = [&](Prover prover) {
      return proofBy(prover, seat_.place, visitor->hello, visitor->challenge);
    };
    if (visitor->proof != by(Prover::kRank)) return;
    tell(*visitor, by(Prover::kHub));
    admit(*visitor);
  }

  // All that the hub says fits in an empty socket, and a visitor that has died shows up later.
  static void tell(Visitor& visitor, const Rendezvous::Key& key) {
    send(visitor.socket.native_handle(), &key, sizeof key, MSG_DONTWAIT | MSG_NOSIGNAL);
  }

  void admit(Visitor& visitor) {
    const Hello& hello = visitor.hello;
    Link& link = links_.emplace_back(waiter_, seat_, FileDescriptor(visitor.socket.release()),
                                     hello.rank, false);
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
      return refuse(hcommInvalidUsage, "two processes joined as " + link.peerName());
    }
    present_[hello.rank] = true;
    link.post(std::to_string(seat_.rank));
  }

  void lookForDepartures() {
    for (Link& link : links_) {
      const auto gone = [&] {
        return link.peerName() + " died or gave up before all ranks had joined";
      };
      try {
        link.requireOpen();
      } catch (const Link::Closed&) {
        refuse(hcommRemoteError, gone());
      } catch (const Error& lastWords) {  // They may name another rank as the cause.
        refuse(hcommRemoteError,
               lastWords.result() == hcommRemoteError ? lastWords.what() : gone());
      }
    }
    if (!refusal_) waiter_.patience().checkRanks();
  }

  void refuse(hcommResult_t result, const std::string& reason) {
    if (!refusal_) refusal_.emplace(result, reason);
  }

  [[noreturn]] void failTimeout() const {
    std::vector<int> absent;
    for (int rank = 0; rank < seat_.ranks; ++rank) {
      if (!present_[rank]) absent.push_back(rank);
    }
    fail(hcommTimeout, "waited {} s (HCOMM_TIMEOUT) for {}{} to join{}",
         waiter_.patience().timeoutSeconds, seat_.nameOf(absent),
         seat_.userRanks.empty() ? fmt::format(" of {}", seat_.ranks) : "",
         seat_.place.address ? " at " + seat_.place.address.describe()
                             : "; ranks on other hosts need HCOMM_SOCKET_IFNAME or HCOMM_COMM_ID");
  }

  static constexpr size_t kMostVisitors = 64;

  BootstrapWaiter& waiter_;
  const Seat& seat_;
  std::deque<Link>& links_;
  asio::io_context context_{1};
  // So that it still waits after the acceptor has failed.
  asio::executor_work_guard<asio::io_context::executor_type> work_{context_.get_executor()};
  asio::basic_socket_acceptor<Protocol> acceptor_{context_};
  std::list<std::shared_ptr<Visitor>> visitors_;
  std::vector<bool> present_;
  std::optional<Error> refusal_;
};

}  // namespace

void admitRanks(BootstrapWaiter& waiter, const Seat& seat, FileDescriptor listener,
                std::deque<Link>& links, Clock::time_point deadline, std::optional<Error> refusal) {
  try {
    Hub(waiter, seat, std::move(listener), links, std::move(refusal)).admitAll(deadline);
  } catch (const boost::system::system_error& error) {
    fail(hcommSystemError, "cannot set up the bootstrap sockets: {}", error.what());
  }
}

}  // namespace hcomm::transport
