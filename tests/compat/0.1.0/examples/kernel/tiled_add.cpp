// Launches the tiled add on a stream, over 8 blocks, for a length that no tile divides.
//
//   build/examples/tiled_add
#include <cstdio>
#include <numeric>
#include <vector>

#include "add_kernel.h"

int main() try {
  using namespace hcomm::kernel;
  constexpr size_t kLength = 1'000'003;
  std::vector<float> x(kLength), y(kLength, 0.5F), z(kLength);
  std::iota(x.begin(), x.end(), 0.0F);

  const hcomm::Stream stream;
  Launch({.name = "add", .blocks = 8, .stream = stream, .checked = true}, addKernel,
         GlobalTensor<const float>(x.data(), kLength), GlobalTensor<const float>(y.data(), kLength),
         GlobalTensor(z.data(), kLength), Tiling(kLength, 1024));
  stream.synchronize();

  size_t right = 0;
  for (size_t i = 0; i < kLength; ++i) right += z[i] == x[i] + y[i] ? 1 : 0;
  std::printf("%zu of %zu sums are right\n", right, kLength);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
