// Several hosts on this machine: network namespaces, joined by a bridge in one more.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "transport/file_descriptor.h"

#define SKIP_WITHOUT_CLUSTERS()                                                  \
  if (const char* why = ::hcomm::test::Cluster::whyImpossible(); why != nullptr) \
  GTEST_SKIP() << "skipped, as " << why

namespace hcomm::test {

// The namespaces have no names, and so end with the processes that hold them.
class Cluster {
 public:
  static constexpr const char* kDevice = "eth0";  // Each host's own.

  // Null if clusters can be made and used.
  static const char* whyImpossible();

  // Lists each rank's host. They are numbered from 0 in the order of their first ranks.
  explicit Cluster(std::vector<int> hostOfRank);

  int ranks() const { return static_cast<int>(hostOfRank_.size()); }
  int hostOf(int rank) const { return hostOfRank_[rank]; }
  static std::string addressOf(int host) { return "10.99.0." + std::to_string(host + 1); }

  // Moves the calling process there for good, and holds hcomm and UCX to that host's device.
  void enter(int host) const;
  // Runs `body` with this thread on that host's network.
  void runOnHost(int host, const std::function<void()>& body) const;

  void unplug(int host) const;

 private:
  using Namespace = transport::FileDescriptor;

  static void within(const Namespace& space, const std::function<void()>& body);
  static void runIp(const Namespace& space, const std::string& commands);

  std::vector<int> hostOfRank_;
  Namespace bridge_;
  std::vector<Namespace> hosts_;
};

}  // namespace hcomm::test
