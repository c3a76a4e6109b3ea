#include "runtime/norm_call.h"

#include <bit>

namespace hcomm::runtime {

Call normCall(const NormArguments& given, NormTableWords& table) {
  const uint64_t bytes = given.count * sizeOf(given.type);
  const uint64_t rowBytes = bytes == 0 ? 0 : given.hidden * sizeOf(given.type);
  const Bytes input = checkedBuffer(given.input, bytes, given.type, "input");
  const Bytes weight = checkedBuffer(given.weight, rowBytes, given.type, "weight");
  const Bytes residual = checkedBuffer(given.residual, bytes, given.type, "residual");
  const Bytes output = checkedBuffer(given.output, bytes, given.type, "output");
  const bool inPlace = given.output == given.input;

  const auto requireApart = [](Bytes a, Bytes b, const char* names) {
    if (overlap(a, b)) fail(hcommInvalidArgument, "{} overlap; only output may equal input", names);
  };
  requireApart(residual, input, "residual and input");
  requireApart(residual, weight, "residual and weight");
  requireApart(residual, output, "residual and output");
  requireApart(output, weight, "output and weight");
  if (!inPlace) requireApart(output, input, "output and input");

  table = std::bit_cast<NormTableWords>(plan::NormTable{toWord(given.residual),
                                                        toWord(given.weight), given.hidden,
                                                        std::bit_cast<uint32_t>(given.epsilon)});
  return {
      .signature = {Collective::kAllReduceAddRmsNorm, given.count, given.type, ReduceOp::kSum, 0},
      .bytes = bytes,
      .inPlace = inPlace,
      .input = input,
      .output = output,
      .table = table};
}

Call reboundNormCall(const Call& call, const Rebinder& rebinder, NormTableWords& table) {
  const auto was = plan::NormTable::at(toWord(call.table.data()));
  const DataType type = call.signature.type();
  const auto moved = [&](uint64_t address, uint64_t bytes) {
    return rebinder(Bytes(toPointer<const std::byte>(address), bytes), type).data();
  };
  return normCall({.input = rebinder(call.input, type).data(),
                   .residual = moved(was.residual, call.bytes),
                   .weight = moved(was.weight, call.rowBytes()),
                   .output = rebinder(call.output, type).data(),
                   .count = call.signature.count(),
                   .hidden = was.hidden,
                   .epsilon = was.epsilon(),
                   .type = type},
                  table);
}

}  // namespace hcomm::runtime
