// z = x + y, a tile at a time, in any number of blocks.
#pragma once

#include <hcomm/kernel.hpp>

inline void addKernel(hcomm::kernel::GlobalTensor<const float> x,
                      hcomm::kernel::GlobalTensor<const float> y,
                      hcomm::kernel::GlobalTensor<float> z, hcomm::kernel::Tiling tiling) {
  using namespace hcomm::kernel;
  TPipe pipe;
  TQue<TPosition::VECIN, 2> inX, inY;
  TQue<TPosition::VECOUT, 2> outZ;
  const size_t tileBytes = tiling.TileLength() * sizeof(float);
  pipe.InitBuffer(inX, 2, tileBytes);
  pipe.InitBuffer(inY, 2, tileBytes);
  pipe.InitBuffer(outZ, 2, tileBytes);

  const auto copyIn = [](auto& queue, GlobalTensor<const float> from, Tile tile) {
    const auto local = queue.template AllocTensor<float>();
    DataCopy(local, from[tile.offset], tile.count);
    queue.EnQue(local);
  };
  const auto compute = [&](Tile tile) {
    const auto a = inX.DeQue<float>();
    const auto b = inY.DeQue<float>();
    const auto sum = outZ.AllocTensor<float>();
    Add(sum, a, b, tile.count);
    outZ.EnQue(sum);
    inX.FreeTensor(a);
    inY.FreeTensor(b);
  };
  const auto copyOut = [&](Tile tile) {
    const auto sum = outZ.DeQue<float>();
    DataCopy(z[tile.offset], sum, tile.count);
    outZ.FreeTensor(sum);
  };

  for (const Tile tile : tiling.OfThisBlock()) {
    copyIn(inX, x, tile);
    copyIn(inY, y, tile);
    compute(tile);
    copyOut(tile);
  }
}
