// Checks that a call's tensors fit together, and says where each rank's block lies.
#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "elements.h"

namespace hcomm::pytorch {

// c10d passes lists where a process with several GPUs would have several tensors.
template <class T>
const T& sole(const std::vector<T>& list) {
  TORCH_CHECK_VALUE(list.size() == 1, "hcomm: expected one tensor for each process, but got ",
                    list.size());
  return list.front();
}

void requireType(at::TensorList tensors, at::ScalarType scalar);
void requireOnePerRank(at::TensorList tensors, int ranks);
void requireSameLength(size_t outputs, size_t inputs);
int checkedRank(int64_t rank, int ranks);

// What a rank gets from one collective, and gives to it. Each is a tensor, or one for each rank.
struct Pair {
  at::TensorList output, input;
};

// The collectives of a coalesced call.
std::vector<Pair> pairUp(const auto& outputs, const std::vector<at::Tensor>& inputs) {
  requireSameLength(outputs.size(), inputs.size());
  std::vector<Pair> pairs(inputs.size());
  for (size_t index = 0; index < pairs.size(); ++index)
    pairs[index] = {outputs[index], inputs[index]};
  return pairs;
}

// The ranks' blocks of one buffer, back to back, in hcomm's elements.
class Blocks {
 public:
  // A tensor for each rank, or a single one in equal parts. Both must be of the given type.
  static Blocks of(at::TensorList tensors, at::ScalarType scalar, int ranks);

  // The first dimension, cut as `splits` says or else evenly.
  static Blocks ofRows(const at::Tensor& tensor, at::IntArrayRef splits, int ranks);

  // Throws unless `tensor` is as long as `rank`'s block, or as each block.
  void requireFits(const at::Tensor& tensor, int rank) const;
  void requireAllFit(const at::Tensor& tensor) const;

  bool isEven() const { return even_; }
  size_t count(int rank) const { return counts_[rank]; }
  const size_t* counts() const { return counts_.data(); }
  const size_t* offsets() const { return offsets_.data(); }
  size_t byteOffset(int rank) const { return offsets_[rank] / elements_.parts * elementBytes_; }
  hcommDataType_t type() const { return elements_.type; }

 private:
  explicit Blocks(at::ScalarType scalar)
      : elements_(scalar), elementBytes_(c10::elementSize(scalar)) {}

  void append(int64_t tensorElements);

  Elements elements_;
  size_t elementBytes_;
  c10::SmallVector<size_t, 8> counts_;
  c10::SmallVector<size_t, 8> offsets_;
  bool even_ = true;
};

}  // namespace hcomm::pytorch
