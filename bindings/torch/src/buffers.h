// Presents a call's tensors to hcomm as dense memory, and keeps that memory alive.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/SmallVector.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace hcomm::pytorch {

using Bytes = std::span<std::byte>;

// Each method gives one range that holds its tensors' elements back to back, in row-major order.
// That is their own memory if they already lie so. Otherwise it is staging, which copyIn() fills
// and copyOut() empties. Neither looks at the tensors again: by then `t.data = ...`, set_() or
// resize_() may have given them other memory or another shape.
class Buffers {
 public:
  Bytes read(at::TensorList tensors) { return read(tensors, {}, std::nullopt); }
  Bytes write(at::TensorList tensors) { return addOutput(tensors, false); }
  Bytes update(at::TensorList tensors) { return addOutput(tensors, true); }

  // Also stages an input that overlaps the call's output, unless that is in place: it starts
  // `inPlace` bytes after the output does.
  Bytes read(at::TensorList tensors, Bytes output, std::optional<ptrdiff_t> inPlace);

  // What the call's future holds is all that it writes, and these.
  void addResults(at::TensorList tensors) { results_.append(tensors.begin(), tensors.end()); }
  std::vector<at::Tensor> results() const { return {results_.begin(), results_.end()}; }

  // For a call that outlasts its caller, who may then resize a storage, as FSDP does to free it.
  void shareAllocations();

  bool stagesInputs() const { return !copiesIn_.empty(); }

  // Neither enters the dispatcher nor needs the GIL, so a stream may run them on any thread.
  void copyIn();
  void copyOut();

 private:
  struct Copy {
    at::Tensor tensor;  // An alias of the user's, as it was when the call was made.
    at::Tensor staged;
  };

  void hold(at::TensorList tensors);
  Bytes addOutput(at::TensorList tensors, bool isRead);
  Bytes stage(at::TensorList tensors, bool isRead, bool isWritten);

  c10::SmallVector<at::Storage, 2> storages_;
  c10::SmallVector<std::shared_ptr<void>, 2> allocations_;
  c10::SmallVector<at::Tensor, 2> results_;
  std::vector<Copy> copiesIn_;
  std::vector<Copy> copiesOut_;
};

}  // namespace hcomm::pytorch
