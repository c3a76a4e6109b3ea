// Presents a call's tensors to hcomm as dense memory, and keeps them alive.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/SmallVector.h>

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace hcomm::pytorch {

using Bytes = std::span<std::byte>;

// Each method gives one range that holds its tensors' elements back to back, in row-major order.
// That is their own memory if they already lie so. Otherwise it is staging, which copyIn() fills
// and copyOut() empties.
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

  bool stagesInputs() const { return !copiesIn_.empty(); }

  // Neither enters the dispatcher nor needs the GIL, so a stream may run them on any thread.
  void copyIn();
  void copyOut();

 private:
  struct Copy {
    at::Tensor tensor;
    at::Tensor staged;
  };

  Bytes addOutput(at::TensorList tensors, bool isRead);
  Bytes stage(at::TensorList tensors, bool isRead, bool isWritten);

  c10::SmallVector<at::Tensor, 2> kept_;
  c10::SmallVector<at::Tensor, 2> results_;
  std::vector<Copy> copiesIn_;
  std::vector<Copy> copiesOut_;
};

}  // namespace hcomm::pytorch
