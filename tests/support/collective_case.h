// Makes one collective call with known inputs, and checks every byte against the scalar reference.
#pragma once

#include <array>
#include <cstddef>
#include <ostream>
#include <span>

#include "core/collective.h"
#include "core/data_type.h"
#include "support/ranks.h"

namespace hcomm::test {

inline constexpr std::array kCollectives{
    Collective::kAllReduce,  Collective::kReduce,   Collective::kReduceScatter,
    Collective::kAllGather,  Collective::kGather,   Collective::kBroadcast,
    Collective::kScatter,    Collective::kAlltoAll, Collective::kReduceScatterv,
    Collective::kAllGatherv, Collective::kAlltoAllv};

struct CollectiveCase {
  Collective collective = Collective::kAllReduce;
  // Of one block. The v forms get uneven, empty and scattered blocks of up to so many elements.
  size_t count = 0;
  DataType type = DataType::kFloat32;
  ReduceOp op = ReduceOp::kSum;
  int root = 0;
  bool inPlace = false;
  // Where to put this rank's buffers. By default they are on the heap.
  std::span<std::byte> inputArena, outputArena;
  hcommStream_t stream = nullptr;
  uint64_t seed = 0;
};

std::ostream& operator<<(std::ostream& out, const CollectiveCase& testCase);

// Also checks that the input, and the bytes around and between the blocks, are untouched.
testing::AssertionResult passes(const Rank& self, const CollectiveCase& testCase);

// Enough for either buffer of the case.
size_t arenaBytes(const CollectiveCase& testCase, int ranks);

// Collective. The memory lasts as long as the process.
std::span<std::byte> registeredArena(const Rank& self, size_t bytes);

hcommDataType_t publicType(DataType type);

}  // namespace hcomm::test
