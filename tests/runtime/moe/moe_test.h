// What the tests of the mixture-of-experts operators share.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <random>

#include "faults/fault_test.h"
#include "hcomm/moe.h"
#include "support/cluster.h"
#include "support/reference.h"

namespace hcomm::test {

using Elements = std::vector<std::byte>;

inline constexpr std::byte kUntouched{0xa5};

template <class T>
void append(std::vector<T>& to, const std::vector<T>& from, size_t first = 0,
            size_t count = SIZE_MAX) {
  to.insert(to.end(), from.begin() + first,
            from.begin() + first + std::min(count, from.size() - first));
}

// While it lives, new communicators have every link but the missing ones.
class TopologyFile {
 public:
  using Pairs = std::vector<std::pair<int, int>>;  // The lower rank first.

  TopologyFile(int ranks, const Pairs& missing) {
    close(mkstemp(path_.data()));
    std::ofstream file(path_);
    file << R"({"ranks": )" << ranks << R"(, "links": [)";
    const char* separator = "";
    for (int a = 0; a < ranks; ++a) {
      for (int b = a + 1; b < ranks; ++b) {
        if (std::ranges::count(missing, std::pair(a, b)) != 0) continue;
        file << std::exchange(separator, ", ") << '[' << a << ", " << b << ']';
      }
    }
    file << "]}";
    setenv("HCOMM_TOPOLOGY", path_.c_str(), 1);
  }
  TopologyFile(const TopologyFile&) = delete;
  TopologyFile& operator=(const TopologyFile&) = delete;
  ~TopologyFile() {
    unsetenv("HCOMM_TOPOLOGY");
    unlink(path_.c_str());
  }

 private:
  std::string path_ = testing::TempDir() + "hcomm-topology-XXXXXX";
};

inline std::vector<uint64_t> linkBytes(const Rank& self) {
  std::vector<uint64_t> bytes(self.ranks);
  for (int peer = 0; peer < self.ranks; ++peer) {
    EXPECT_OK(hcommCommGetLinkBytes(self.comm, peer, &bytes[peer]));
  }
  return bytes;
}

// Captures what `body` queues on the stream.
inline hcommGraph_t capture(hcommStream_t stream, const std::function<void()>& body) {
  hcommGraph_t graph = nullptr;
  EXPECT_OK(hcommStreamBeginCapture(stream));
  body();
  EXPECT_OK(hcommStreamEndCapture(stream, &graph));
  return graph;
}

}  // namespace hcomm::test
