// What the operating system says about this machine and this process.
#pragma once

#include <sched.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace hcomm::transport {

uint64_t privateCacheBytes();
uint64_t sharedCacheBytes();

// The cores that the calling thread may run on.
cpu_set_t allowedCores();

// How many of them can be busy at once, within the process's CPU quotas.
int usableCores(const cpu_set_t& allowed);

// Whether some ranks, given their allowed cores, outnumber the cores that they share.
bool isCrowded(std::span<const cpu_set_t> allowed);

// Fails unless the machine and the cgroup could hold `bytes` more. The kernel would not refuse
// shared memory; it would kill something.
void requireMemory(uint64_t bytes);

void fillRandom(std::span<std::byte> bytes);

// Whether the other end of a Unix socket runs as this user.
bool isSameUser(int socket);

// Copies from another process's memory. Returns 0, or errno.
int readProcess(pid_t process, std::byte* to, uint64_t from, uint64_t bytes);

// Whether readProcess() takes less time here than the two copies through staging that it replaces.
// Pinning pages costs the kernel little on some machines, and several copies' worth on others.
bool singleCopyPays();

}  // namespace hcomm::transport
