// One bootstrap connection: framed messages that can carry a descriptor or an error.
#pragma once

#include <string>
#include <string_view>

#include "transport/bootstrap/bootstrap_waiter.h"

namespace hcomm::transport {

struct Message {
  std::string bytes;
  FileDescriptor file;
};

class BootstrapSocket {
 public:
  // The other end has hung up without saying why.
  struct Closed : Error {
    using Error::Error;
  };

  static constexpr int kUnknownRank = -1;

  // A rank waits longer for the root than the root does for a rank, so that it learns who was late.
  BootstrapSocket(BootstrapWaiter& waiter, const BootstrapInfo& info, FileDescriptor socket,
                  int peer, bool toRoot)
      : waiter_(&waiter), info_(&info), socket_(std::move(socket)), peer_(peer), toRoot_(toRoot) {}

  void send(std::string_view bytes, int file = -1);
  // Throws the error that the peer sent, if it sent one.
  Message receive(const Watch& watch = nullptr);
  // For short messages: does what it can without waiting, and ignores a peer that has gone.
  void post(std::string_view bytes, hcommResult_t result = hcommSuccess);

  // Restarts the timeout of the peer's wait for a message.
  void postKeepAlive() { post({}, hcommInProgress); }

  // post() and receive() without framing, for the handshake.
  template <class T>
  void postRaw(const T& value) {
    postBytes({reinterpret_cast<const char*>(&value), sizeof value});
  }
  template <class T>
  T receiveRaw(const Watch& watch) {
    T value{};
    FileDescriptor ignored;
    read({reinterpret_cast<char*>(&value), sizeof value}, ignored, watch);
    return value;
  }

  // If the peer has hung up, throws the error that it sent, or else Closed.
  void requireOpen();

  void rename(int peer) { peer_ = peer; }
  int peer() const { return peer_; }
  std::string peerName() const;

 private:
  void await(short events, const Watch& watch);
  void read(std::span<char> into, FileDescriptor& file, const Watch& watch);
  void postBytes(std::string_view bytes);
  [[noreturn]] void failTransfer(int error) const;

  BootstrapWaiter* waiter_;
  const BootstrapInfo* info_;
  FileDescriptor socket_;
  int peer_;
  bool toRoot_;
};

}  // namespace hcomm::transport
