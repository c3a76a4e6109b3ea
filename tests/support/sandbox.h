// Takes things away from the calling process, as containers and hardened hosts do.
#pragma once

#include <sys/resource.h>

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <vector>

namespace hcomm::test {

// Whether this test may make namespaces of these kinds. Usually only root may.
bool mayUnshare(int kinds);

// Ends the process unless `result` is 0. A failed assertion would leave only its own function, and
// the test would go on to change the machine's real files or network.
void requireIsolation(int result, const char* what);

// Moves the process to a mount namespace of its own, and mounts a new file system there.
void mountPrivately(const char* type, const char* path, unsigned long flags, const char* options);

// In a mount namespace of its own, gives the process an empty directory of 1 MB at `path`.
void mountEmpty(const char* path, bool readOnly);

void becomeNobody();

// The calls fail with EPERM from now on.
void denySystemCalls(std::initializer_list<long> numbers);

void lowerLimit(int resource, rlim_t value);

// Runs `body` with descriptors 0, 1 and 2 closed, and returns those that are open at its end.
std::vector<int> standardDescriptorsTakenBy(const std::function<void()>& body);

// While it lasts, this process and its children seem to the library to have a core for every rank.
class PretendManyCores {
 public:
  PretendManyCores();
  PretendManyCores(const PretendManyCores&) = delete;
  PretendManyCores& operator=(const PretendManyCores&) = delete;
  ~PretendManyCores();
};

size_t countEntries(const char* directory);

}  // namespace hcomm::test
