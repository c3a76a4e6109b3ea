// What the Python package offers beyond c10d. Each is blocking, and takes a process group's name.
#pragma once

#include <ATen/core/Tensor.h>

#include <string>
#include <torch/csrc/distributed/c10d/Types.hpp>
#include <vector>

namespace hcomm::pytorch {

at::Tensor zerosInWindow(const std::vector<int64_t>& shape, at::ScalarType scalar,
                         const std::string& group);

// These two are also torch.ops.hcomm.all_reduce_ and all_reduce_add_rms_norm_. Their gradients are
// those of this rank's results by this rank's arguments, so the sum passes a gradient on unchanged.
void allReduce(const at::Tensor& tensor, const std::string& group);
void allReduceAddRmsNorm(const at::Tensor& tensor, const at::Tensor& residual,
                         const at::Tensor& weight, double epsilon, const std::string& group);

void allToAllDetour(const at::Tensor& output, const at::Tensor& input,
                    const std::vector<int>& members, const std::string& group);
void reduceScatterDetour(const at::Tensor& output, const at::Tensor& input,
                         const std::vector<int>& members, const c10d::ReduceOp& op,
                         const std::string& group);

}  // namespace hcomm::pytorch
