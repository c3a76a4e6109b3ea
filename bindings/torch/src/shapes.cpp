#include "shapes.h"

namespace hcomm::pytorch {

void requireType(at::TensorList tensors, at::ScalarType scalar) {
  for (const at::Tensor& tensor : tensors) {
    TORCH_CHECK_VALUE(tensor.scalar_type() == scalar,
                      "hcomm: the tensors must have one dtype, not ", scalar, " and ",
                      tensor.scalar_type());
  }
}

void requireOnePerRank(at::TensorList tensors, int ranks) {
  TORCH_CHECK_VALUE(std::ssize(tensors) == ranks, "hcomm: the list has ", tensors.size(),
                    " tensors, but the group has ", ranks, " ranks");
}

void requireSameLength(size_t outputs, size_t inputs) {
  TORCH_CHECK_VALUE(outputs == inputs, "hcomm: there are ", outputs, " outputs for ", inputs,
                    " inputs");
}

int checkedRank(int64_t rank, int ranks) {
  TORCH_CHECK_VALUE(rank >= 0 && rank < ranks, "hcomm: there is no rank ", rank,
                    "; the group's ranks are 0 to ", ranks - 1);
  return static_cast<int>(rank);
}

Blocks Blocks::of(at::TensorList tensors, at::ScalarType scalar, int ranks) {
  requireType(tensors, scalar);
  Blocks blocks(scalar);
  if (std::ssize(tensors) == ranks) {
    for (const at::Tensor& tensor : tensors) blocks.append(tensor.numel());
    return blocks;
  }
  const int64_t elements = tensors.front().numel();
  TORCH_CHECK_VALUE(elements % ranks == 0, "hcomm: a tensor of ", elements,
                    " elements cannot be divided among ", ranks, " ranks");
  for (int rank = 0; rank < ranks; ++rank) blocks.append(elements / ranks);
  return blocks;
}

Blocks Blocks::ofRows(const at::Tensor& tensor, at::IntArrayRef splits, int ranks) {
  const int64_t rows = tensor.dim() == 0 ? 1 : tensor.size(0);
  if (splits.empty()) {
    TORCH_CHECK_VALUE(rows % ranks == 0, "hcomm: ", rows, " rows cannot be divided among ", ranks,
                      " ranks; give the split sizes");
    return of(tensor, tensor.scalar_type(), ranks);
  }
  TORCH_CHECK_VALUE(std::ssize(splits) == ranks, "hcomm: there are ", splits.size(),
                    " split sizes, but the group has ", ranks, " ranks");
  Blocks blocks(tensor.scalar_type());
  int64_t left = rows;
  for (const int64_t split : splits) {
    if (split < 0 || split > left) break;
    blocks.append(split == 0 ? 0 : tensor.numel() / rows * split);
    left -= split;
  }
  TORCH_CHECK_VALUE(left == 0 && blocks.counts_.size() == splits.size(), "hcomm: the split sizes ",
                    splits, " do not divide the tensor's ", rows, " rows");
  return blocks;
}

void Blocks::requireFits(const at::Tensor& tensor, int rank) const {
  TORCH_CHECK_VALUE(elements_.countOf(tensor.numel()) == counts_[rank], "hcomm: rank ", rank,
                    "'s block has ", counts_[rank] / elements_.parts,
                    " elements, but the other tensor has ", tensor.numel());
}

void Blocks::requireAllFit(const at::Tensor& tensor) const {
  for (int rank = 0; rank < std::ssize(counts_); ++rank) requireFits(tensor, rank);
}

void Blocks::append(int64_t tensorElements) {
  offsets_.push_back(counts_.empty() ? 0 : offsets_.back() + counts_.back());
  counts_.push_back(elements_.countOf(tensorElements));
  even_ = even_ && counts_.back() == counts_.front();
}

}  // namespace hcomm::pytorch
