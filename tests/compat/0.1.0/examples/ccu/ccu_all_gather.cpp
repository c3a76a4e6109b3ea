// An AllGather as a CCU kernel, which exchanges addresses and tokens, writes to each peer and
// synchronises. With any argument, rank 0 also prints its microcode.
//
//   build/hcomm-run -n 4 build/examples/ccu_all_gather
#include <algorithm>
#include <array>
#include <cstdio>
#include <string>

#include "kernels.hpp"

using tutorial::check;

int main(int argc, char** /*argv*/) try {
  constexpr size_t kCount = 1000;
  hcommComm_t comm = nullptr;
  check(hcommCommInitFromEnv(&comm));
  const tutorial::Mesh mesh(comm);
  hcommCcuKernel_t kernel = tutorial::build(comm, "all_gather", tutorial::allGather, &mesh);

  const auto input = tutorial::Memory<int>::inWindow(comm, kCount);
  const auto output = tutorial::Memory<int>::inWindow(comm, kCount * mesh.ranks);
  std::fill_n(input.data, kCount, 10 * mesh.rank);
  const std::array arguments{input.address, input.token, output.address, output.token,
                             uint64_t{kCount * sizeof(int)}};
  check(hcommCcuKernelLaunch(kernel, arguments.data(), arguments.size(), nullptr));

  std::string blocks;
  for (size_t end = kCount; end <= kCount * mesh.ranks; end += kCount) {
    blocks += ' ' + std::to_string(output.data[end - 1]);
  }
  std::printf("rank %d gathered%s\n", mesh.rank, blocks.c_str());

  if (argc > 1 && mesh.rank == 0) {
    size_t length = 0;
    check(hcommCcuKernelDisassemble(kernel, nullptr, 0, &length));
    std::string listing(length, ' ');
    check(hcommCcuKernelDisassemble(kernel, listing.data(), length + 1, &length));
    std::fputs(listing.c_str(), stdout);
  }
  check(hcommCommDestroy(comm));  // With its kernels, channels, tokens and windows.
  check(hcommMemFree(input.data));
  check(hcommMemFree(output.data));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
