// Takes things away from the calling process, as containers and hardened hosts do.
#pragma once

#include <sys/resource.h>

#include <cstddef>
#include <initializer_list>

namespace hcomm::test {

// Whether this test may make namespaces of these kinds. Usually only root may.
bool mayUnshare(int kinds);

// In a mount namespace of its own, gives the process an empty directory of 1 MB at `path`.
void mountEmpty(const char* path, bool readOnly);

void becomeNobody();

// The calls fail with EPERM from now on.
void denySystemCalls(std::initializer_list<long> numbers);

void lowerLimit(int resource, rlim_t value);

size_t countEntries(const char* directory);

}  // namespace hcomm::test
