// The extension module hcomm._C. Its stub, hcomm/_C.pyi, names the arguments.
#include <pybind11/chrono.h>
#include <torch/csrc/utils/pybind.h>

#include <cstring>

#include "backend.h"
#include "completion_threads.h"
#include "experts.h"
#include "operators.h"

namespace hcomm::pytorch {
namespace {

using WithoutGil = py::call_guard<py::gil_scoped_release>;

py::bytes makeUniqueId() {
  hcommUniqueId id;
  check(hcommGetUniqueId(&id));
  return {id.internal, sizeof id.internal};
}

c10::intrusive_ptr<c10d::Backend> join(const std::string& idBytes, int rank, int size,
                                       Timeout timeout, const std::string& group,
                                       std::string label) {
  hcommUniqueId id;
  TORCH_CHECK_VALUE(idBytes.size() == sizeof id, "hcomm: the group's id is damaged");
  std::memcpy(&id, idBytes.data(), sizeof id);
  hcommConfig_t config = HCOMM_CONFIG_INITIALIZER;
  config.timeout = toSeconds(timeout);
  config.commName = group.c_str();
  hcommComm_t comm = nullptr;
  check(hcommCommInitRankConfig(&comm, size, id, rank, &config));
  auto backend =
      c10::make_intrusive<Backend>(std::make_shared<Communicator>(comm, timeout, std::move(label)));
  backend->setGroupUid(group);
  return backend;
}

std::unique_ptr<Afd> makeAfd(int expertRanks, int maxTokens, int hidden, int topk, int depth,
                             at::ScalarType sendType, at::ScalarType returnType,
                             const std::string& group) {
  hcommAfdConfig_t config = HCOMM_AFD_CONFIG_INITIALIZER;
  config.expertRanks = expertRanks;
  config.maxTokens = maxTokens;
  config.hidden = hidden;
  config.topk = topk;
  config.computeGate = topk != 0;
  config.depth = depth;
  config.sendType = exactType(sendType);
  config.returnType = exactType(returnType);
  return std::make_unique<Afd>(config, group);
}

std::unique_ptr<Routing> dispatch(const at::Tensor& x, const at::Tensor& ids, int experts,
                                  const at::Tensor& rows, const MaybeTensor& scales,
                                  const at::Tensor& expertCounts, const std::string& group) {
  const hcommQuant_t quant = !scales                           ? hcommQuantNone
                             : rows.scalar_type() == at::kChar ? hcommQuantInt8
                                                               : hcommQuantFloat8e4m3;
  return std::make_unique<Routing>(x, ids, experts, quant, rows, scales, expertCounts, group);
}

uint64_t readCounter(const std::string& name, const std::string& group) {
  uint64_t value = 0;
  check(hcommCommGetCounter(Communicator::find(group)->handle(), name.c_str(), &value));
  return value;
}

// A future's callback may make more calls meanwhile, and either wait for them or leave them queued.
void prepareForExit() {
  constexpr auto kBetweenAborts = std::chrono::milliseconds(100);
  Communicator::abortAllBusy();
  for (bool closed = false; !closed;) {
    closed = CompletionThreads::tryClose(kBetweenAborts);
    Communicator::abortAllBusy();
  }
}

}  // namespace

PYBIND11_MODULE(_C, module) {
  module.def("make_unique_id", makeUniqueId);
  module.def("join", join, WithoutGil());
  module.def("abort_busy_groups", Communicator::abortAllBusy, WithoutGil());
  module.def("prepare_for_exit", prepareForExit, WithoutGil());
  module.def("counter", readCounter);

  module.def("zeros", zerosInWindow, WithoutGil());
  module.def("all_reduce", allReduce, WithoutGil());
  module.def("all_reduce_add_rms_norm", allReduceAddRmsNorm, WithoutGil());
  module.def("all_to_all_detour", allToAllDetour, WithoutGil());
  module.def("reduce_scatter_detour", reduceScatterDetour, WithoutGil());

  py::class_<Afd>(module, "Afd")
      .def("send_tokens", &Afd::sendTokens, WithoutGil())
      .def("receive_tokens", &Afd::receiveTokens, WithoutGil())
      .def("send_answers", &Afd::sendAnswers, WithoutGil())
      .def("receive_answers", &Afd::receiveAnswers, WithoutGil());
  module.def("make_afd", makeAfd, WithoutGil());

  py::class_<Routing>(module, "Routing").def("combine", &Routing::combine, WithoutGil());
  module.def("count_rows", Routing::countRows, WithoutGil());
  module.def("dispatch", dispatch, WithoutGil());
}

}  // namespace hcomm::pytorch
