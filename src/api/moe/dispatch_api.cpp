// C entry points: dispatch and combine.
#include "api/boundary.h"
#include "core/sized_struct.h"
#include "runtime/moe/buffers.h"
#include "runtime/moe/routed_calls.h"

using namespace hcomm;
using namespace hcomm::api;
using namespace hcomm::runtime;

namespace {

constexpr int kMostExperts = 1 << 20;
constexpr SizedStruct<hcommDispatchConfig_t> kDispatchConfigStruct{
    32, HCOMM_DISPATCH_CONFIG_INITIALIZER, "HCOMM_DISPATCH_CONFIG_INITIALIZER"};

ops::RowFormat checkedFormat(const hcommDispatchConfig_t& config, const ops::Tuning& tuning) {
  if (config.quant < hcommQuantNone || config.quant > hcommQuantFloat8e4m3) {
    fail(hcommInvalidArgument, "{} is not a hcommQuant_t", static_cast<int>(config.quant));
  }
  const ops::RowFormat format{checkedRange(config.hidden, 1, INT_MAX, "hidden"),
                              checkedType(config.type), static_cast<Quantisation>(config.quant)};
  if (!format.isQuantised()) return format;
  if (format.type != DataType::kFloat32 && format.type != DataType::kFloat16 &&
      format.type != DataType::kBfloat16) {
    fail(hcommInvalidArgument, "only float32, float16 and bfloat16 can be quantised, not {}",
         nameOf(format.type));
  }
  if (format.quantised().bytes() > ops::RowSchedule::mostHalfBytes(tuning)) {
    fail(
        hcommInvalidArgument,
        "a quantised row has {} bytes, but may have at most {}: a quarter of HCOMM_BUFFSIZE, up to "
        "64 MiB",
        format.quantised().bytes(), ops::RowSchedule::mostHalfBytes(tuning));
  }
  return format;
}

uint64_t checkedExperts(int experts, int ranks) {
  if (checkedRange(experts, 1, kMostExperts, "experts") % ranks != 0) {
    fail(hcommInvalidArgument, "{} experts cannot be spread evenly over {} ranks", experts, ranks);
  }
  return experts;
}

}  // namespace

hcommResult_t hcommDispatch(const hcommDispatchConfig_t* config, const void* x, const int32_t* ids,
                            int tokens, void* rows, float* scales, size_t capacity,
                            size_t* expertCounts, hcommRouting_t* routing, hcommComm_t comm,
                            hcommStream_t stream) {
  return guarded(__func__, comm, [&] {
    required(routing, "routing") = nullptr;
    const hcommDispatchConfig_t fields =
        kDispatchConfigStruct.read(&required(config, "config"), "config");
    const Communicators::Held held(comm);
    const int ranks = held->self().ranks;
    const ops::RowFormat format = checkedFormat(fields, held->planner().tuning());
    const uint64_t experts = checkedExperts(fields.experts, ranks);
    const auto record = std::make_shared<RoutingRecord>(
        RoutingRecord{comm, checkedRange(tokens, 0, INT_MAX, "tokens"),
                      checkedRange(fields.topk, 1, ops::kMostTopk, "topk")});
    const uint64_t scalesPerRow =
        format.isQuantised() ? format.quantised().scalesBytes() / sizeof(float) : 0;
    DispatchRequest request{
        .record = record,
        .format = format,
        .experts = experts,
        .capacity = capacity,
        .x = checkedRows(x, tokens, format.hidden, format.type, "x"),
        .ids = checkedRows(ids, tokens, record->topk, DataType::kInt32, "ids"),
        .rows = checkedRows(rows, capacity, format.hidden,
                            format.isQuantised() ? DataType::kUint8 : format.type, "rows"),
        .scales = checkedRows(scales, capacity, scalesPerRow, DataType::kFloat32, "scales"),
        .counts = checkedRows(expertCounts, experts / ranks, 1, DataType::kUint64, "expertCounts")};
    request.requireBuffersApart();

    // The handle comes first, so that a call which has run always has one.
    const hcommRouting_t handle = Routings::add(record);
    try {
      issueDispatch(*held, std::move(request), stream);
    } catch (...) {
      Routings::Held(handle).remove();
      throw;
    }
    *routing = handle;
  });
}

hcommResult_t hcommCombine(hcommRouting_t routing, const void* rows, size_t rowCount,
                           const float* weights, void* y, int hidden, hcommDataType_t type,
                           hcommStream_t stream) {
  return guarded(__func__, [&] {
    const std::shared_ptr<RoutingRecord> record = Routings::share(routing);
    const ops::RowFormat format{checkedRange(hidden, 1, INT_MAX, "hidden"), checkedType(type)};
    if (traitsOf(format.type).integer || format.type == DataType::kFloat64) {
      fail(hcommInvalidArgument, "a combine sums in float32, and so cannot take {}",
           nameOf(format.type));
    }
    CombineRequest request{
        record, format, checkedRows(rows, rowCount, format.hidden, format.type, "rows"),
        checkedRows(weights, record->tokens, record->topk, DataType::kFloat32, "weights"),
        checkedRows(y, record->tokens, format.hidden, format.type, "y")};
    request.requireBuffersApart();
    issueCombine(*Communicators::Held(record->comm), std::move(request), stream);
  });
}

hcommResult_t hcommRoutingDestroy(hcommRouting_t routing) {
  return guarded(__func__, [&] {
    if (routing != nullptr) Routings::Held(routing).remove();
  });
}
