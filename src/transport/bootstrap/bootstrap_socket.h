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

  // A member waits for the hub longer than the hub for anyone, so as to hear who was missing.
  BootstrapSocket(BootstrapWaiter& waiter, const BootstrapInfo& bootstrapInfo,
                  FileDescriptor socket, int peer, bool toRoot);

  void send(std::string_view bytes, int file = -1);
  // Throws the error that the peer sent, if it sent one.
  Message receive(const Watch& watch = nullptr);
  // For short messages: does what it can without waiting, and ignores a peer that has gone.
  void post(std::string_view bytes, hcommResult_t result = hcommSuccess);

  // Starts the timeout of the peer's wait for a message again.
  void postKeepAlive() { post({}, hcommInProgress); }

  // The same without a frame, for the handshake.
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
  const BootstrapInfo* bootstrapInfo_;
  FileDescriptor socket_;
  int peer_;
  bool toRoot_;
};

}  // namespace hcomm::transport
