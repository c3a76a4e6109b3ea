// The two halves of foldKernel(), which are separate files so that they compile in parallel.
#pragma once

#include "device/simd/simd.h"

namespace hcomm::simd {

FoldKernel floatKernel(DataType type, ReduceOp op);
FoldKernel integerKernel(DataType type, ReduceOp op);

}  // namespace hcomm::simd
