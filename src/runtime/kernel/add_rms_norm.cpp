// The input crosses the staging a chunk at a time, as in the plain one-shot and two-shot AllReduce.
// But the sum never goes to a buffer of the user's: each piece is added to the residual at once,
// and each row is normalised as soon as its last piece is in place, while it is still in the cache.
// Chunks ignore the rows' ends, so no shape needs more staging or local memory than any other.
#include "runtime/kernel/add_rms_norm.h"

#include <cstring>
#include <hcomm/kernel.hpp>

namespace hcomm::runtime {
namespace {

using namespace kernel;

template <class T>
class AddRmsNorm {
 public:
  explicit AddRmsNorm(const AddRmsNormTiling& tiling) : tiling_(tiling) {
    TBuf<> buffer;
    TPipe().InitBuffer(buffer, kPieceLength * sizeof(T));
    sum_ = buffer.Get<T>();
    residual_.SetL2CacheHint(CacheMode::CACHE_MODE_NORMAL);  // The norm reads it next.
  }

  void operator()() {
    if (tiling_.count != 0) tiling_.twoShot ? twoShot() : oneShot();
  }

 private:
  static constexpr size_t kPieceLength = 8192 / sizeof(T);  // A few of them fit in any L1.
  static constexpr size_t kSampleLength = 64 / sizeof(T);

  template <class Element, class Byte>
  static GlobalTensor<Element> tensorOf(std::span<Byte> bytes) {
    return {reinterpret_cast<Element*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  // Every rank does all of every chunk. Chunks use two slots in turn.
  void oneShot() {
    size_t round = 0;
    for (const Tile chunk : Tiling(tiling_.count, tiling_.slot)) {
      const auto stagedBy = [&, odd = round++ % 2](int rank) {
        return StagingOf<T>(rank)[odd * tiling_.slot];
      };
      if (ranks_ > 1) DataCopy(stagedBy(rank_), input_[chunk.offset], chunk.count);
      SyncRanks();
      for (const Tile piece : Tiling(chunk.count, kPieceLength)) {
        addSum(chunk.offset, piece, stagedBy);
        normaliseUpTo(chunk.offset + piece.offset + piece.count);
      }
    }
  }

  // Rank r updates slice r of every chunk's residual, from slot r of the others' staging, and they
  // copy the result: so the ranks share the addition as well as the sum. The result replaces the
  // next rank's part, whose lines the core has just pulled over. Chunks use two sets of slots in
  // turn, because the peers may still be reading the results of the one before.
  void twoShot() {
    const size_t slot = tiling_.slot;
    size_t round = 0;
    for (const Tile chunk : Tiling(tiling_.count, ranks_ * slot)) {
      const auto slotOf = [&, first = round++ % 2 * ranks_](int owner, int slice) {
        return StagingOf<T>(owner)[(first + slice) * slot];
      };
      const auto sliceOf = [&](int rank) {
        const size_t start = std::min(rank * slot, chunk.count);
        return Tile{chunk.offset + start, std::min(slot, chunk.count - start)};
      };
      for (int rank = 0; rank < ranks_; ++rank) {
        const Tile slice = sliceOf(rank);
        if (rank != rank_) DataCopy(slotOf(rank_, rank), input_[slice.offset], slice.count);
      }
      chunk.offset == 0 ? syncAndCompareResiduals() : SyncRanks();

      const Tile own = sliceOf(rank_);
      const GlobalTensor<T> result = slotOf(after(rank_), rank_);
      for (const Tile piece : Tiling(own.count, kPieceLength)) {
        addSum(own.offset, piece, [&](int rank) { return slotOf(rank, rank_); });
        DataCopy(result[piece.offset], residual_[own.offset + piece.offset], piece.count);
      }
      SyncRanks();

      for (int rank = 0; rank < ranks_; ++rank) {
        const Tile slice = sliceOf(rank);
        if (rank != rank_) adopt(slice, slotOf(after(rank), rank));
        normaliseUpTo(slice.offset + slice.count);
      }
    }
  }

  // Copies a slice of the new residual from a peer. A row that lies whole in it is normalised from
  // there, so that a copy which bypasses the cache is not read back.
  void adopt(Tile slice, GlobalTensor<T> theirs) {
    const size_t hidden = tiling_.hidden;
    GlobalTensor<T> unread = residual_;
    if (tiling_.beyondCache) unread.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);
    for (size_t done = 0, count = 0; done < slice.count; done += count) {
      const size_t at = slice.offset + done;
      count = std::min(slice.count - done, normalised_ + hidden - at);
      if (count == hidden) normaliseRow(theirs[done]);
      DataCopy((count == hidden ? unread : residual_)[at], theirs[done], count);
      normaliseUpTo(at + count);
    }
  }

  // Sharing the addition is right only if the ranks start from one residual. Comparing a sample, in
  // the slot that each rank has for itself, catches a caller who thinks that each has its own.
  void syncAndCompareResiduals() {
    const auto sampleOf = [&](int rank) { return StagingOf<T>(rank)[rank * tiling_.slot]; };
    const size_t count = std::min(kSampleLength, tiling_.count);
    DataCopy(sampleOf(rank_), residual_, count);
    SyncRanks();
    const void* const theirs = sampleOf(after(rank_)).GetPhyAddr();
    Assert(std::memcmp(theirs, residual_.GetPhyAddr(), count * sizeof(T)) == 0,
           "the ranks' residuals differ, and must be the same");
  }

  // Adds the sum over all ranks to one piece of the residual. `piece` counts from element `start`.
  void addSum(size_t start, Tile piece, std::invocable<int> auto stagedBy) {
    const auto termOf = [&](int rank) -> Source<T> {
      if (rank == rank_) return input_[start + piece.offset];
      return stagedBy(rank)[piece.offset];
    };
    // Of two ranks, each is the only reader of the other's slot, and its next writer. Summing there
    // takes those lines over now, overlapped with the arithmetic.
    Tensor<T> sum = sum_;
    if (ranks_ == 2) sum = stagedBy(1 - rank_)[piece.offset];
    Sum(sum, ranks_, termOf, piece.count);
    const GlobalTensor<T> residual = residual_[start + piece.offset];
    Add(residual, residual, sum, piece.count);
  }

  // Normalises the rows that are complete. Their input has been read, so it may be the output.
  void normaliseUpTo(size_t end) {
    while (normalised_ + tiling_.hidden <= end) normaliseRow(residual_[normalised_]);
  }

  void normaliseRow(Source<T> row) {
    // The norm leaves the memory idle, so it fetches for the next chunk.
    if (tiling_.beyondCache) Prefetch(input_[normalised_ + ranks_ * tiling_.slot], tiling_.hidden);
    RmsNorm(output_[normalised_], row, weight_, tiling_.epsilon, tiling_.hidden);
    normalised_ += tiling_.hidden;
  }

  int after(int rank) const { return (rank + 1) % ranks_; }

  const AddRmsNormTiling& tiling_;
  const int rank_ = GetRankId();
  const int ranks_ = GetRankNum();
  const GlobalTensor<const T> input_ = tensorOf<const T>(tiling_.input);
  const GlobalTensor<const T> weight_ = tensorOf<const T>(tiling_.weight);
  GlobalTensor<T> residual_ = tensorOf<T>(tiling_.residual);
  const GlobalTensor<T> output_ = tensorOf<T>(tiling_.output);
  LocalTensor<T> sum_;
  size_t normalised_ = 0;
};

template <class T>
void addRmsNorm(const void* tiling) {
  const auto body = [=] { AddRmsNorm<T> (*static_cast<const AddRmsNormTiling*>(tiling))(); };
  kernel::detail::runBlock<decltype(body)>(&body);
}

}  // namespace

hcommKernelFn_t addRmsNormKernel(hcommDataType_t type) {
  if (type == hcommFloat32) return addRmsNorm<float>;
  return type == hcommFloat16 ? addRmsNorm<Float16> : addRmsNorm<Bfloat16>;
}

}  // namespace hcomm::runtime
