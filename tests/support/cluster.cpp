#include "support/cluster.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sched.h>
#include <sys/mount.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "support/sandbox.h"

namespace hcomm::test {
namespace {

transport::FileDescriptor currentNetwork() {
  return transport::FileDescriptor(open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC));
}

transport::FileDescriptor newNetwork() {
  const transport::FileDescriptor home = currentNetwork();
  requireIsolation(unshare(CLONE_NEWNET), "making a network namespace");
  transport::FileDescriptor made = currentNetwork();
  EXPECT_EQ(setns(home.get(), CLONE_NEWNET), 0);
  return made;
}

}  // namespace

const char* Cluster::whyImpossible() {
  const auto module =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("libhcomm_ucx.so");
  if (!std::filesystem::exists(module)) return "this build has no UCX";
  if (!mayUnshare(CLONE_NEWNET | CLONE_NEWNS)) return "this user cannot make namespaces";
  return std::system("ip -V >/dev/null 2>&1") == 0 ? nullptr : "iproute2 is not installed";
}

Cluster::Cluster(std::vector<int> hostOfRank)
    : hostOfRank_(std::move(hostOfRank)), bridge_(newNetwork()) {
  std::string wiring = "link add bridge0 up type bridge\n";
  for (int host = 0; host <= std::ranges::max(hostOfRank_); ++host) {
    wiring += fmt::format(
        "link add port{} up master bridge0 type veth peer name {} netns /proc/{}/fd/{}\n", host,
        kDevice, getpid(), hosts_.emplace_back(newNetwork()).get());
  }
  runIp(bridge_, wiring);
  for (int host = 0; host < std::ssize(hosts_); ++host) {
    runIp(hosts_[host], fmt::format("address add {0}/24 dev {1}\nlink set {1} up\nlink set lo up\n",
                                    addressOf(host), kDevice));
  }
}

// UCX lists its devices from /sys, which shows the network of whoever mounted it.
void Cluster::enter(int host) const {
  requireIsolation(setns(hosts_[host].get(), CLONE_NEWNET), "entering a network namespace");
  mountPrivately("sysfs", "/sys", MS_RDONLY, nullptr);
  setenv("UCX_TLS", "tcp", 1);
  setenv("UCX_NET_DEVICES", kDevice, 1);
}

void Cluster::runOnHost(int host, const std::function<void()>& body) const {
  within(hosts_[host], body);
}

void Cluster::unplug(int host) const {
  runIp(bridge_, fmt::format("link set port{} nomaster\n", host));
}

void Cluster::within(const Namespace& space, const std::function<void()>& body) {
  const Namespace home = currentNetwork();
  ASSERT_EQ(setns(space.get(), CLONE_NEWNET), 0);
  body();
  ASSERT_EQ(setns(home.get(), CLONE_NEWNET), 0);
}

void Cluster::runIp(const Namespace& space, const std::string& commands) {
  within(space, [&] {
    FILE* ip = popen("ip -batch -", "w");
    ASSERT_NE(ip, nullptr);
    std::fputs(commands.c_str(), ip);
    EXPECT_EQ(pclose(ip), 0) << commands;
  });
}

}  // namespace hcomm::test
