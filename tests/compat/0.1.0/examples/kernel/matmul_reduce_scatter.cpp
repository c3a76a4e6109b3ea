// A row-parallel linear layer: the sum over the ranks of A B, with its rows scattered among them.
// Each tile of a rank's product goes straight to the rank that owns those rows, which sums it while
// later tiles are still being multiplied.
//
//   build/hcomm-run -n 4 build/examples/matmul_reduce_scatter
#include <cstdio>
#include <hcomm/kernel.hpp>
#include <vector>

using namespace hcomm::kernel;

namespace {

constexpr int kBlocks = 4;

struct LayerTiling {
  size_t rowsPerRank, n, k;
  Tiling rows;  // Of one rank's share.
};

// The inbox has one share of rows for each sender, and there is a flag for each sender and block.
void matmulReduceScatter(GlobalTensor<float> a, GlobalTensor<float> b, GlobalTensor<float> c,
                         hcommWindow_t inbox, hcommWindow_t flags, LayerTiling tiling) {
  const int self = GetRankId();
  const int ranks = GetRankNum();
  const size_t n = tiling.n;
  const auto slotOf = [&](int owner, int sender, Tile tile) {
    return WindowOf<float>(inbox, owner)[(sender * tiling.rowsPerRank + tile.offset) * n];
  };
  const auto flagOf = [&](int owner, int sender) {
    return WindowOf<Flag>(flags, owner)[sender * GetBlockNum() + GetBlockIdx()];
  };

  TPipe pipe;
  TQue<TPosition::VECOUT, 2> products;
  pipe.InitBuffer(products, 2, tiling.rows.TileLength() * n * sizeof(float));

  uint32_t tilesSent = 0;
  for (const Tile tile : tiling.rows.OfThisBlock()) {
    ++tilesSent;
    for (int step = 1; step <= ranks; ++step) {
      const int owner = (self + step) % ranks;  // Its own rows come last, while the others travel.
      auto product = products.AllocTensor<float>();
      Mmad(product, a[(owner * tiling.rowsPerRank + tile.offset) * tiling.k], b,
           {.m = tile.count, .n = n, .k = tiling.k});
      products.EnQue(product);

      product = products.DeQue<float>();
      DataCopy(slotOf(owner, self, tile), product, tile.count * n);
      products.FreeTensor(product);
      Signal(flagOf(owner, self), tilesSent);
    }
    // While this block waits, its thread runs the others.
    for (int sender = 0; sender < ranks; ++sender) {
      WaitSignal(flagOf(self, sender), sender, tilesSent);
    }
    const auto sentBy = [&](int sender) { return slotOf(self, sender, tile); };
    Sum(c[tile.offset * n], ranks, sentBy, tile.count * n);
  }
}

// Small integers, whose products and sums are exact in any order.
std::vector<float> matrix(size_t rows, size_t columns, int seed) {
  std::vector<float> values(rows * columns);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<float>((i * 7 + seed) % 11) - 5;
  return values;
}

GlobalTensor<float> tensorOf(std::vector<float>& values) { return {values.data(), values.size()}; }

}  // namespace

int main() try {
  const auto comm = hcomm::Communicator::fromEnv();
  const size_t ranks = comm.size();
  const LayerTiling tiling{.rowsPerRank = 150, .n = 96, .k = 80, .rows = Tiling(150, 16)};
  const size_t m = ranks * tiling.rowsPerRank;
  std::vector<float> a = matrix(m, tiling.k, comm.rank());
  std::vector<float> b = matrix(tiling.k, tiling.n, 3 * comm.rank());
  std::vector<float> c(tiling.rowsPerRank * tiling.n);

  const hcomm::SharedBuffer<float> inboxMemory(m * tiling.n);
  const hcomm::SharedBuffer<std::byte> flagMemory(ranks * kBlocks * sizeof(Flag));
  const hcomm::Window inbox(comm, inboxMemory);
  const hcomm::Window flags(comm, flagMemory);
  Launch({.name = "matmulReduceScatter",
          .blocks = kBlocks,
          .checked = true,
          .comm = comm,
          .windows = {inbox, flags}},
         matmulReduceScatter, tensorOf(a), tensorOf(b), tensorOf(c), inbox.get(), flags.get(),
         tiling);

  // The same in two steps, for comparison.
  std::vector<float> product(m * tiling.n), expected(c.size());
  for (size_t i = 0; i < product.size(); ++i) {
    for (size_t j = 0; j < tiling.k; ++j) {
      product[i] += a[i / tiling.n * tiling.k + j] * b[j * tiling.n + i % tiling.n];
    }
  }
  comm.reduceScatter(product, expected, hcommSum);
  std::printf("rank %d: its %zu rows %s\n", comm.rank(), tiling.rowsPerRank,
              c == expected ? "match" : "differ");
  return c == expected ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
