// One bootstrap connection: framed messages that can carry a descriptor or an error.
#pragma once

#include <utility>  // Asio 1.74 uses std::exchange without including this.

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <string>
#include <string_view>

#include "transport/bootstrap.h"
#include "transport/wait.h"

namespace hcomm::transport {

using Protocol = boost::asio::generic::stream_protocol;  // Unix or TCP.
using Socket = Protocol::socket;

// The event loop of one meeting.
class Reactor {
 public:
  explicit Reactor(Patience patience) : patience_(std::move(patience)) {}

  // The timeout from now.
  Clock::time_point deadline() const;

  // Runs handlers until `done()`, and returns false if the deadline came first.
  bool runUntil(const std::function<bool()>& done, Clock::time_point deadline,
                const std::function<std::vector<int>()>& absent = nullptr);

  boost::asio::io_context& context() { return context_; }
  double timeoutSeconds() const { return patience_.timeoutSeconds; }

 private:
  Patience patience_;
  boost::asio::io_context context_{1};
};

struct Message {
  std::string bytes;
  FileDescriptor file;
};

class Link {
 public:
  // The other end has hung up.
  struct Closed : Error {
    using Error::Error;
  };

  static constexpr int kUnknownRank = -1;

  // A member waits for the hub longer than the hub for anyone, so as to hear who was missing.
  Link(Reactor& reactor, Socket socket, int peer, bool toHub);

  void send(std::string_view bytes, int file = -1);
  // Throws the error that the peer sent, if it sent one.
  Message receive();
  // For short messages: does what it can without waiting, and ignores a peer that has gone.
  void post(std::string_view bytes, hcommResult_t result = hcommSuccess);

  void rename(int peer) { peer_ = peer; }
  int peer() const { return peer_; }
  Socket& socket() { return socket_; }

 private:
  std::string peerName() const;
  void await(Socket::wait_type what);
  void read(std::span<char> into, FileDescriptor& file);
  [[noreturn]] void failTransfer(int error) const;

  Reactor* reactor_;
  Socket socket_;
  int peer_;
  bool toHub_;
};

}  // namespace hcomm::transport
