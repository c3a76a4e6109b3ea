// C entry points for a block: arithmetic.
#include <bit>
#include <cstring>

#include "api/kernel/boundary.h"
#include "device/simd/simd.h"
#include "device/vector/units/units.h"
#include "runtime/call.h"

using namespace hcomm;
using namespace hcomm::api;
using namespace hcomm::runtime;
using vector::Core;

namespace {

// Checks the operands of one operation on the vector pipe.
class Operands {
 public:
  Operands(Core& core, hcommTensor_t to, DataType type, size_t count)
      : core_(core), elementBytes_(sizeOf(type)), to_(aligned(to, type, count, "destination")) {}

  // Where each element is read before its own result is written, it may be the destination.
  const std::byte* read(hcommTensor_t from, DataType type, size_t count,
                        bool mayBeDestination = true) const {
    const Bytes source = aligned(from, type, count, "source");
    const bool same = source.data() == to_.data() && source.size() == to_.size();
    if (overlap(source, to_) && !(same && mayBeDestination)) {
      vector::fault("the destination overlaps a source{}", same ? "" : " in part");
    }
    core_.access(hcommPipeVector, source.data(), source.size(), false);
    return source.data();
  }

  // Call after every read().
  std::byte* write() const {
    core_.access(hcommPipeVector, to_.data(), to_.size(), true);
    return to_.data();
  }

  // The same for an element-wise operation: calls run(to, offset in bytes, count) for each strip.
  void writeInStrips(std::invocable<std::byte*, size_t, size_t> auto run) const {
    std::byte* const to = write();
    const int shift = std::countr_zero(elementBytes_);
    core_.lookahead().inStrips(to, to_.size(), [&](size_t offset, size_t bytes) {
      run(to + offset, offset, bytes >> shift);
    });
  }

 private:
  static std::span<std::byte> aligned(hcommTensor_t tensor, DataType type, size_t count,
                                      const char* role) {
    const std::span<std::byte> elements = elementsOf(tensor, count, sizeOf(type), role);
    checkedBuffer(elements.data(), elements.size(), type, role);
    return elements;
  }

  Core& core_;
  const size_t elementBytes_;
  const std::span<std::byte> to_;
};

size_t checkedVectorOp(hcommVectorOp_t op) {
  if (static_cast<size_t>(op) >= simd::Arithmetic::kOps) {
    vector::fault("{} is not a hcommVectorOp_t", static_cast<int>(op));
  }
  return op;
}

}  // namespace

hcommResult_t hcommKernelBinary(hcommVectorOp_t op, hcommDataType_t type, hcommTensor_t to,
                                hcommTensor_t a, hcommTensor_t b, size_t count,
                                const hcommSite_t* site) {
  return inBlock(__func__, site, [&](Core& core) {
    const DataType element = checkedFloatType(type);
    const Operands operands(core, to, element, count);
    const std::byte* const first = operands.read(a, element, count);
    const std::byte* const second = operands.read(b, element, count);
    const auto run = simd::arithmeticOf(element).binary[checkedVectorOp(op)];
    operands.writeInStrips([&](std::byte* strip, size_t offset, size_t length) {
      run(strip, first + offset, second + offset, length);
    });
  });
}

hcommResult_t hcommKernelWithScalar(hcommVectorOp_t op, hcommDataType_t type, hcommTensor_t to,
                                    hcommTensor_t a, float scalar, size_t count,
                                    const hcommSite_t* site) {
  return inBlock(__func__, site, [&](Core& core) {
    const DataType element = checkedFloatType(type);
    const Operands operands(core, to, element, count);
    const auto run = simd::arithmeticOf(element).withScalar[checkedVectorOp(op)];
    const std::byte* const first =
        op == hcommVectorSecond ? operands.write() : operands.read(a, element, count);
    operands.writeInStrips([&](std::byte* strip, size_t offset, size_t length) {
      run(strip, first + offset, scalar, length);
    });
  });
}

hcommResult_t hcommKernelSum(hcommDataType_t type, hcommTensor_t to, const hcommTensor_t* terms,
                             int termCount, size_t count, const hcommSite_t* site) {
  if (termCount == 2 && terms != nullptr) {  // Same result as a fold, with less overhead.
    return hcommKernelBinary(hcommVectorAdd, type, to, terms[0], terms[1], count, site);
  }
  return inBlock(__func__, site, [&](Core& core) {
    const DataType element = checkedFloatType(type);
    if (termCount < 1 || termCount > HCOMM_MAX_RANKS) {
      vector::fault("there are {} terms, and there must be 1 to {}", termCount, HCOMM_MAX_RANKS);
    }
    required(terms, "terms");
    const Operands operands(core, to, element, count);
    std::array<const std::byte*, HCOMM_MAX_RANKS> sources;
    for (int term = 0; term < termCount; ++term) {
      sources[term] = operands.read(terms[term], element, count);
    }
    std::byte* const result = operands.write();
    simd::foldKernel(element, ReduceOp::kSum)(
        {.count = count, .sources = std::span(sources).first(termCount), .outputs = {&result, 1}});
  });
}

hcommResult_t hcommKernelReduceSum(hcommDataType_t type, hcommTensor_t to, hcommTensor_t from,
                                   size_t count, const hcommSite_t* site) {
  return inBlock(__func__, site, [&](Core& core) {
    const DataType element = checkedFloatType(type);
    // The result is stored after the last read, so the two may overlap in any way.
    const std::byte* const source = Operands(core, {}, element, 0).read(from, element, count);
    const float sum = simd::arithmeticOf(element).sum(source, count);
    std::memcpy(Operands(core, to, DataType::kFloat32, 1).write(), &sum, sizeof sum);
  });
}

hcommResult_t hcommKernelRmsNorm(hcommDataType_t type, hcommTensor_t to, hcommTensor_t from,
                                 hcommTensor_t weight, float epsilon, size_t count,
                                 const hcommSite_t* site) {
  return inBlock(__func__, site, [&](Core& core) {
    const DataType element = checkedFloatType(type);
    const Operands operands(core, to, element, count);
    const std::byte* const row = operands.read(from, element, count);
    const std::byte* const weights = operands.read(weight, element, count);
    const simd::Arithmetic& unit = simd::arithmeticOf(element);
    const float scale = unit.inverseRms(row, epsilon, count);
    operands.writeInStrips([&](std::byte* strip, size_t offset, size_t length) {
      unit.scaledProduct(strip, row + offset, scale, weights + offset, length);
    });
  });
}

hcommResult_t hcommKernelCast(hcommDataType_t toType, hcommTensor_t to, hcommDataType_t fromType,
                              hcommTensor_t from, hcommRounding_t rounding, size_t count,
                              const hcommSite_t* site) {
  return inBlock(__func__, site, [&](Core& core) {
    if (rounding < hcommRoundNearestEven || rounding > hcommRoundOdd) {
      vector::fault("{} is not a hcommRounding_t", static_cast<int>(rounding));
    }
    const DataType toElement = checkedFloatType(toType);
    const DataType fromElement = checkedFloatType(fromType);
    const Operands operands(core, to, toElement, count);
    const std::byte* const source = operands.read(from, fromElement, count);
    simd::cast(toElement, operands.write(), fromElement, source, rounding, count);
  });
}

hcommResult_t hcommKernelMmad(hcommDataType_t type, hcommTensor_t c, hcommTensor_t a,
                              hcommTensor_t b, const hcommMmadShape_t* shape,
                              const hcommSite_t* site) {
  return inBlock(__func__, site, [&](Core& core) {
    const DataType element = checkedFloatType(type);
    const hcommMmadShape_t& sizes = required(shape, "shape");
    const Operands operands(core, c, DataType::kFloat32, times(sizes.m, sizes.n));
    const std::byte* const left = operands.read(a, element, times(sizes.m, sizes.k), false);
    const std::byte* const right = operands.read(b, element, times(sizes.k, sizes.n), false);
    if (sizes.m == 0 || sizes.n == 0) return;
    simd::mmad(element, reinterpret_cast<float*>(operands.write()), left, right, sizes);
  });
}
