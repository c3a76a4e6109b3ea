#include "experts.h"

#include <c10/util/TypeCast.h>

#include "call.h"
#include "elements.h"

namespace hcomm::pytorch {
namespace {

template <class T>
T* inputOf(Buffers& buffers, const MaybeTensor& tensor) {
  return tensor ? reinterpret_cast<T*>(buffers.read(*tensor).data()) : nullptr;
}

template <class T>
T* outputOf(Buffers& buffers, const MaybeTensor& tensor) {
  return tensor ? reinterpret_cast<T*>(buffers.write(*tensor).data()) : nullptr;
}

int sizeOf(const at::Tensor& tensor, int dimension) {
  return c10::checked_convert<int>(tensor.size(dimension), "int32");
}

}  // namespace

Afd::Afd(const hcommAfdConfig_t& config, const std::string& group)
    : communicator_(Communicator::find(group)) {
  hcommAfd_t made = nullptr;
  communicator_->check(hcommAfdCreate(&made, communicator_->handle(), &config));
  afd_.reset(made);
}

void Afd::sendTokens(const at::Tensor& x, const MaybeTensor& ids, const MaybeTensor& scales) {
  Buffers buffers;
  const auto* rows = inputOf<void>(buffers, x);
  const auto* idData = inputOf<int32_t>(buffers, ids);
  const auto* scaleData = inputOf<float>(buffers, scales);
  runInline(*communicator_, {"hcomm:a2e"}, buffers, [&](hcommStream_t stream) {
    return hcommA2e(afd_.get(), rows, idData, scaleData, sizeOf(x, 0), nullptr, nullptr, nullptr,
                    nullptr, nullptr, stream);
  });
}

void Afd::receiveTokens(const at::Tensor& x, const at::Tensor& ids, const at::Tensor& scales,
                        const at::Tensor& batchSizes) {
  Buffers buffers;
  auto* rows = outputOf<void>(buffers, x);
  auto* idData = outputOf<int32_t>(buffers, ids);
  auto* scaleData = outputOf<float>(buffers, scales);
  auto* sizes = outputOf<int32_t>(buffers, batchSizes);
  std::vector<uint8_t> mask(x.size(0));  // Python gets only the rows that arrived.
  runInline(*communicator_, {"hcomm:a2e"}, buffers, [&](hcommStream_t stream) {
    return hcommA2e(afd_.get(), nullptr, nullptr, nullptr, 0, rows, idData, scaleData, sizes,
                    mask.data(), stream);
  });
}

void Afd::sendAnswers(const at::Tensor& x) {
  Buffers buffers;
  const auto* rows = inputOf<void>(buffers, x);
  runInline(*communicator_, {"hcomm:e2a"}, buffers,
            [&](hcommStream_t stream) { return hcommE2a(afd_.get(), rows, nullptr, stream); });
}

void Afd::receiveAnswers(const at::Tensor& x) {
  Buffers buffers;
  auto* rows = outputOf<void>(buffers, x);
  runInline(*communicator_, {"hcomm:e2a"}, buffers,
            [&](hcommStream_t stream) { return hcommE2a(afd_.get(), nullptr, rows, stream); });
}

// An id that is out of range is left for the dispatch to refuse, which it does on every rank.
int64_t Routing::countRows(const at::Tensor& ids, int experts, const std::string& group) {
  const auto communicator = Communicator::find(group);
  const int perRank = experts / communicator->size();
  Buffers buffers;
  const std::span<const int32_t> all(inputOf<int32_t>(buffers, ids), ids.numel());
  int64_t rows = 0;
  runInline(*communicator, {"hcomm:dispatch"}, buffers, [&](hcommStream_t stream) {
    std::vector<int64_t> sent(communicator->size());
    for (const int32_t id : all) {
      if (id >= 0 && id < perRank * communicator->size()) ++sent[id / perRank];
    }
    return hcommReduceScatter(sent.data(), &rows, 1, hcommInt64, hcommSum, communicator->handle(),
                              stream);
  });
  return rows;
}

Routing::Routing(const at::Tensor& x, const at::Tensor& ids, int experts, hcommQuant_t quant,
                 const at::Tensor& rows, const MaybeTensor& scales, const at::Tensor& expertCounts,
                 const std::string& group)
    : communicator_(Communicator::find(group)) {
  hcommDispatchConfig_t config = HCOMM_DISPATCH_CONFIG_INITIALIZER;
  config.experts = experts;
  config.hidden = sizeOf(x, 1);
  config.topk = sizeOf(ids, 1);
  config.type = exactType(x.scalar_type());
  config.quant = quant;
  Buffers buffers;
  const auto* tokens = inputOf<void>(buffers, x);
  const auto* idData = inputOf<int32_t>(buffers, ids);
  auto* rowData = outputOf<void>(buffers, rows);
  auto* scaleData = outputOf<float>(buffers, scales);
  auto* counts = outputOf<size_t>(buffers, expertCounts);
  hcommRouting_t made = nullptr;
  runInline(*communicator_, {"hcomm:dispatch"}, buffers, [&](hcommStream_t stream) {
    return hcommDispatch(&config, tokens, idData, sizeOf(x, 0), rowData, scaleData, rows.size(0),
                         counts, &made, communicator_->handle(), stream);
  });
  routing_.reset(made);
}

void Routing::combine(const at::Tensor& y, const at::Tensor& rows, const at::Tensor& weights) {
  Buffers buffers;
  const auto* rowData = inputOf<void>(buffers, rows);
  const auto* weightData = inputOf<float>(buffers, weights);
  auto* sums = outputOf<void>(buffers, y);
  runInline(*communicator_, {"hcomm:combine"}, buffers, [&](hcommStream_t stream) {
    return hcommCombine(routing_.get(), rowData, rows.size(0), weightData, sums, sizeOf(y, 1),
                        exactType(y.scalar_type()), stream);
  });
}

}  // namespace hcomm::pytorch
