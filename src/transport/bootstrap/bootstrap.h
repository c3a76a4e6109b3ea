// A short-lived meeting of all ranks, to agree on things and, unless it is over TCP, pass
// descriptors.
//
// Whichever rank arrives first binds the socket and becomes the hub, through which all else goes.
// So nobody waits for a particular rank to listen, and those present always learn who is missing.
#pragma once

#include <cstddef>
#include <cstring>
#include <functional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "core/error.h"
#include "transport/bootstrap/bootstrap_id.h"
#include "transport/file_descriptor.h"

namespace hcomm::transport {

// Bounds every wait of a meeting.
struct BootstrapTimeout {
  double timeoutSeconds = 0;  // For each step. 0 for none.
  // Both are called now and then, and throw to end the wait. The second is called only until all
  // ranks have come, since after that a death closes a socket.
  std::function<void()> check = [] {};
  std::function<void()> checkRanks = [] {};
};

class Bootstrap {
 public:
  // Runs `agenda` once all ranks are there. If one rank's agenda throws, the others hear why.
  static void run(const BootstrapInfo& bootstrapInfo, BootstrapTimeout bootstrapTimeout,
                  const std::function<void(Bootstrap&)>& body);

  // For what the ranks wait for between two steps of the meeting. Such a wait ends when the meeting
  // fails. From now on the meeting's own waits last longer, so that it is the first to time out.
  BootstrapTimeout timeoutForNestedWaits();

  // Every rank must bring as many.
  std::string allGatherBytes(const std::string& own);

  template <class T>
  requires std::is_trivially_copyable_v<T> std::vector<T> allGather(const T& own) {
    const std::string bytes = allGatherBytes({reinterpret_cast<const char*>(&own), sizeof own});
    std::vector<T> all(bootstrapInfo_.ranks);
    std::memcpy(static_cast<void*>(all.data()), bytes.data(), all.size() * sizeof own);
    return all;
  }

  // Gives the other ranks a descriptor for `source`'s `file`. The source gets nothing.
  FileDescriptor broadcast(int source, int file);

 private:
  struct Connections;

  Bootstrap(const BootstrapInfo& bootstrapInfo, Connections& connections)
      : bootstrapInfo_(bootstrapInfo), connections_(connections) {}
  void requireConnectionsOpen() const;
  void keepMembersWaiting() const;

  const BootstrapInfo& bootstrapInfo_;
  Connections& connections_;
};

}  // namespace hcomm::transport
