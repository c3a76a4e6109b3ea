#include "device/rms_norm.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "device/simd/float_mode.h"

namespace hcomm::device {

RmsNorm::RmsNorm(const plan::NormTable& table, DataType type, std::byte* output)
    : unit_(simd::arithmeticOf(type)),
      type_(type),
      residual_(toPointer<std::byte>(table.residual)),
      weight_(toPointer<const std::byte>(table.weight)),
      output_(output),
      hidden_(table.hidden),
      epsilon_(table.epsilon()) {}

// `update(at, count)` handles the elements of one row from byte `at`, and returns their inverse
// RMS. If it would mostly wait for a peer's data, `remote` is where that lies for `offset`.
template <class Update>
void RmsNorm::rowByRow(uint64_t offset, uint64_t bytes, const std::byte* remote, Update update) {
  std::optional<simd::DefaultFloatMode> mode;
  if (!simd::inDefaultFloatMode()) mode.emplace();
  const int elementShift = std::countr_zero(sizeOf(type_));
  const uint64_t rowBytes = hidden_ << elementShift;
  const uint64_t end = offset + bytes;
  for (uint64_t row = offset - offset % rowBytes; row < end; row += rowBytes) {
    const uint64_t at = std::max(row, offset);
    float scale = update(at, (std::min(row + rowBytes, end) - at) >> elementShift);
    if (row + rowBytes > end) return;
    if (at != row) scale = unit_.inverseRms(residual_ + row, epsilon_, hidden_);
    const uint64_t next = row + rowBytes;
    if (remote == nullptr || next + rowBytes > end) {
      unit_.scaledProduct(output_ + row, residual_ + row, scale, weight_, hidden_);
    } else {
      unit_.scaledProductFetching(output_ + row, residual_ + row, scale, weight_, hidden_,
                                  remote + (next - offset));
    }
  }
}

void RmsNorm::add(std::span<const std::byte*> sources, std::byte* copy, uint64_t offset,
                  uint64_t bytes) {
  rowByRow(offset, bytes, nullptr, [&](uint64_t at, size_t count) {
    simd::ResidualUpdate update{.residual = residual_ + at,
                                .copy = copy != nullptr ? copy + (at - offset) : residual_ + at,
                                .terms = {sources.front(), sources.back()},
                                .count = count,
                                .epsilon = epsilon_};
    if (sources.size() > 2) {
      std::byte* const sum = output_ + at;
      simd::foldKernel(type_,
                       ReduceOp::kSum)({.count = count, .sources = sources, .outputs = {&sum, 1}});
      update.terms[0] = sum;
    }
    for (const std::byte*& source : sources) source += count * sizeOf(type_);
    return sources.size() == 2 ? unit_.addTwoToResidual(update) : unit_.addToResidual(update);
  });
}

void RmsNorm::replace(const std::byte* from, uint64_t offset, uint64_t bytes) {
  rowByRow(offset, bytes, from, [&](uint64_t at, size_t count) {
    const std::byte* const term = from + (at - offset);
    return unit_.replaceResidual({residual_ + at, residual_ + at, {term, term}, count, epsilon_});
  });
}

void RmsNorm::normalise(uint64_t offset, uint64_t bytes) {
  rowByRow(offset, bytes, nullptr, [&](uint64_t at, size_t count) {
    return unit_.inverseRms(residual_ + at, epsilon_, count);
  });
}

}  // namespace hcomm::device
