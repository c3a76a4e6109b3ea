// The mixture-of-experts operators on tensors. Each is blocking. The Python package has checked the
// shapes and types of their inputs.
#pragma once

#include <ATen/core/Tensor.h>
#include <hcomm/moe.h>

#include <memory>
#include <optional>
#include <string>

#include "communicator.h"

namespace hcomm::pytorch {

using MaybeTensor = std::optional<at::Tensor>;

// Collective to make.
class Afd {
 public:
  Afd(const hcommAfdConfig_t& config, const std::string& group);

  // An attention rank's two calls.
  void sendTokens(const at::Tensor& x, const MaybeTensor& ids, const MaybeTensor& scales);
  void receiveAnswers(const at::Tensor& x);

  // An expert rank's.
  void receiveTokens(const at::Tensor& x, const at::Tensor& ids, const at::Tensor& scales,
                     const at::Tensor& batchSizes);
  void sendAnswers(const at::Tensor& x);

 private:
  const std::shared_ptr<Communicator> communicator_;
  std::unique_ptr<hcommAfd, decltype(&hcommAfdDestroy)> afd_{nullptr, hcommAfdDestroy};
};

// The way back from one dispatch.
class Routing {
 public:
  // Collective: how many rows a dispatch of these ids would bring to this rank.
  static int64_t countRows(const at::Tensor& ids, int experts, const std::string& group);

  // Collective: dispatches.
  Routing(const at::Tensor& x, const at::Tensor& ids, int experts, hcommQuant_t quant,
          const at::Tensor& rows, const MaybeTensor& scales, const at::Tensor& expertCounts,
          const std::string& group);

  void combine(const at::Tensor& y, const at::Tensor& rows, const at::Tensor& weights);

 private:
  const std::shared_ptr<Communicator> communicator_;
  std::unique_ptr<hcommRouting, decltype(&hcommRoutingDestroy)> routing_{nullptr,
                                                                         hcommRoutingDestroy};
};

}  // namespace hcomm::pytorch
