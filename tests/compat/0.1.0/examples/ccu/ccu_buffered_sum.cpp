// A sum over the ranks through the CCU's buffers, with a LoopGroup that is configured at run time,
// and a tail. It is queued on a stream.
//
//   build/hcomm-run -n 4 build/examples/ccu_buffered_sum
#include <array>
#include <cstdio>

#include "kernels.hpp"

using tutorial::check;

int main() try {
  constexpr size_t kCount = 100003;  // 24 rows of tiles, one whole tile and a part of one.
  hcommComm_t comm = nullptr;
  hcommStream_t stream = nullptr;
  check(hcommCommInitFromEnv(&comm));
  check(hcommStreamCreate(&stream));
  const tutorial::Mesh mesh(comm);
  hcommCcuKernel_t kernel = tutorial::build(comm, "buffered_sum", tutorial::bufferedSum, &mesh);

  const auto input = tutorial::Memory<float>::inWindow(comm, kCount);
  std::vector<float> sums(kCount);  // No peer touches the output, so it gains nothing by a window.
  const tutorial::Memory output(comm, sums.data(), kCount);
  for (size_t i = 0; i < kCount; ++i) input.data[i] = static_cast<float>((i + 1) * (mesh.rank + 1));

  const std::array arguments{input.address, input.token, output.address, output.token,
                             uint64_t{kCount * sizeof(float)}};
  check(hcommCcuKernelLaunch(kernel, arguments.data(), arguments.size(), stream));
  check(hcommStreamSynchronize(stream));
  std::printf("rank %d: the sums run from %.0f to %.0f\n", mesh.rank, sums.front(), sums.back());

  check(hcommStreamDestroy(stream));
  check(hcommCommDestroy(comm));
  check(hcommMemFree(input.data));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
