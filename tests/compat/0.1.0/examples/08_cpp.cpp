// A weighted sum and a gather through the C++ layer: no types, counts or clean-up to get wrong.
//
//   build/hcomm-run -n 4 build/examples/08_cpp
#include <array>
#include <cstdio>
#include <hcomm/hcomm.hpp>
#include <vector>

int main() try {
  const auto comm = hcomm::Communicator::fromEnv();
  const int rank = comm.rank();

  // Declared before the stream, so that they outlive its work even if something throws.
  std::vector<float> values(1000, 2);
  const std::array mine{10 * rank};
  std::vector<int> everyones(comm.size());

  const hcomm::Stream stream;
  const hcomm::PreMulSum weighted(comm, static_cast<float>(rank));
  comm.allReduce(values, values, weighted, stream);
  comm.allGather(mine, everyones, stream);
  stream.synchronize();
  std::printf("rank %d: the weighted sum is %g, and the last rank gave %d\n", rank, values.back(),
              everyones.back());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
