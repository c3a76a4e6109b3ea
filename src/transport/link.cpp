#include "transport/link.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <memory>

#include "core/units.h"
#include "transport/progress_hook.h"

namespace hcomm::transport {
namespace {

// Every version frames its messages like this, so that any two can tell each other they differ.
struct Frame {
  hcommResult_t result;
  uint32_t bytes;
};
constexpr uint32_t kLongestMessage = kMiB;

std::string framed(hcommResult_t result, std::string_view bytes) {
  const Frame frame{result, static_cast<uint32_t>(bytes.size())};
  return std::string(reinterpret_cast<const char*>(&frame), sizeof frame).append(bytes);
}

// The arguments of sendmsg and recvmsg, which Asio leaves to us when a descriptor travels.
struct Packet {
  explicit Packet(std::span<char> bytes) : data{bytes.data(), bytes.size()} {
    header.msg_iov = &data;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  void attach(int file) {
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_len = CMSG_LEN(sizeof file);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &file, sizeof file);
    if (file < 0) header.msg_controllen = 0;
  }

  int attached() const {
    int file = -1;
    const cmsghdr* rights = CMSG_FIRSTHDR(&header);
    if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
      std::memcpy(&file, CMSG_DATA(rights), sizeof file);
    }
    return file;
  }

  iovec data;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

}  // namespace

Clock::time_point Reactor::deadline() const {
  constexpr double kNever = 1e9;  // Seconds. Much more would overflow the clock.
  const double seconds = patience_.timeoutSeconds > 0 ? patience_.timeoutSeconds : kNever;
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(
                            std::chrono::duration<double>(std::min(seconds, kNever)));
}

bool Reactor::runUntil(const std::function<bool()>& done, Clock::time_point deadline,
                       const std::function<std::vector<int>()>& absent) {
  const auto keepWaiting = boost::asio::require(context_.get_executor(),
                                                boost::asio::execution::outstanding_work.tracked);
  context_.restart();
  while (!done()) {
    if (Clock::now() >= deadline) return false;
    const bool hooked = pollProgressHook() != Hook::kAbsent;
    if (context_.run_one_for(hooked ? kHookedNap : Waiter::kLongestSleep) != 0) continue;
    patience_.check();
    if (absent) patience_.checkAbsent(absent());
  }
  return true;
}

Link::Link(Reactor& reactor, Socket socket, int peer, bool toHub)
    : reactor_(&reactor), socket_(std::move(socket)), peer_(peer), toHub_(toHub) {}

void Link::send(std::string_view bytes, int file) {
  std::string message = framed(hcommSuccess, bytes);
  for (std::span<char> rest = message; !rest.empty();) {
    Packet packet(rest);
    packet.attach(rest.size() == message.size() ? file : -1);
    const ssize_t sent =
        sendmsg(socket_.native_handle(), &packet.header, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0) {
      rest = rest.subspan(sent);
    } else if (errno == EAGAIN) {
      await(Socket::wait_write);
    } else if (errno == EPIPE || errno == ECONNRESET) {
      receive();  // Throws the peer's last words, or that it has hung up.
    } else if (errno != EINTR) {
      failTransfer(errno);
    }
  }
}

void Link::post(std::string_view bytes, hcommResult_t result) {
  const std::string message = framed(result, bytes);
  ::send(socket_.native_handle(), message.data(), message.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

Message Link::receive() {
  Message message;
  Frame frame{};
  read({reinterpret_cast<char*>(&frame), sizeof frame}, message.file);
  if (frame.bytes > kLongestMessage || frame.result < 0 || frame.result >= hcommNumResults) {
    fail(hcommRemoteError, "{} sent a malformed message", peerName());
  }
  message.bytes.resize(frame.bytes);
  read(message.bytes, message.file);
  if (frame.result != hcommSuccess) throw Error(frame.result, message.bytes);
  return message;
}

void Link::read(std::span<char> into, FileDescriptor& file) {
  while (!into.empty()) {
    Packet packet(into);
    const ssize_t got =
        recvmsg(socket_.native_handle(), &packet.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (got > 0) {
      if (const int attached = packet.attached(); attached >= 0) file = FileDescriptor(attached);
      if ((packet.header.msg_flags & MSG_CTRUNC) != 0) failTransfer(EMFILE);
      into = into.subspan(got);
    } else if (got == 0 || errno == ECONNRESET) {
      throw Closed(hcommRemoteError,
                   fmt::format("{} died while the ranks were connecting", peerName()));
    } else if (errno == EAGAIN) {
      await(Socket::wait_read);
    } else if (errno != EINTR) {
      failTransfer(errno);
    }
  }
}

std::string Link::peerName() const {
  return peer_ == kUnknownRank ? "the first rank to arrive" : fmt::format("rank {}", peer_);
}

void Link::await(Socket::wait_type what) {
  // Shared with the handler, which outlives this call if the wait fails.
  const auto ready = std::make_shared<bool>(false);
  socket_.async_wait(what, [ready](const boost::system::error_code&) { *ready = true; });
  const auto grace = std::chrono::milliseconds(toHub_ ? 500 : 0);
  if (!reactor_->runUntil([&] { return *ready; }, reactor_->deadline() + grace)) {
    fail(hcommTimeout, "no word from {} for {} s (HCOMM_TIMEOUT) while the ranks were connecting",
         peerName(), reactor_->timeoutSeconds());
  }
}

void Link::failTransfer(int error) const {
  failSystem(fmt::format("exchange a message or descriptor with {}", peerName()), error);
}

}  // namespace hcomm::transport
