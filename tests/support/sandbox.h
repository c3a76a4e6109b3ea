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
