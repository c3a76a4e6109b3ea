// The input crosses the staging a chunk at a time, as in the plain one-shot and two-shot AllReduce.
// But the sum never goes to a buffer of the user's: each piece is added to the residual while it is
// in the cache, and each row is normalised as soon as its last piece has been. Chunks ignore the
// rows' ends, so no shape needs more staging or local memory than any other.
#include "api/kernel/add_rms_norm.h"

#include <hcomm/kernel.hpp>

namespace hcomm::api {
namespace {

using namespace kernel;

template <class T>
class AddRmsNorm {
 public:
  explicit AddRmsNorm(const AddRmsNormTiling& tiling) : tiling_(tiling) {}

  void operator()() {
    if (tiling_.count != 0) tiling_.twoShot ? twoShot() : oneShot();
  }

 private:
  static constexpr size_t kTileBytes = 8192;  // With a row of each buffer, it should stay in L1.

  template <class Element, class Byte>
  static GlobalTensor<Element> tensorOf(std::span<Byte> bytes) {
    return {reinterpret_cast<Element*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  // Every rank sums all of every chunk.
  void oneShot() {
    TPipe pipe;
    TBuf<> buffer;
    pipe.InitBuffer(buffer, kTileBytes);
    const LocalTensor<T> sum = buffer.Get<T>();

    int round = 0;
    for (const Tile chunk : Tiling(tiling_.count, tiling_.slot)) {
      // Two ranks each write where they have just read, since nobody else reads there and the lines
      // are at hand. More ranks use two slots in turn.
      const auto stagedBy = [&, odd = round++ % 2](int rank) {
        return ranks_ == 2 ? StagingOf<T>(rank ^ odd) : StagingOf<T>(rank)[odd * tiling_.slot];
      };
      if (ranks_ > 1) DataCopy(stagedBy(rank_), input_[chunk.offset], chunk.count);
      SyncRanks();
      consume(chunk.count, sum.GetSize(), [&](Tile piece) {
        const auto termOf = [&](int rank) -> Source<T> {
          if (rank == rank_) return input_[chunk.offset + piece.offset];
          return stagedBy(rank)[piece.offset];
        };
        Sum(sum, ranks_, termOf, piece.count);
        return sum;
      });
    }
  }

  // Rank r sums slice r of every chunk. In each staging, slot r holds what its owner has for that
  // slice: its part of the input, or in rank r's own, the sum. The two meetings of a chunk keep
  // each slot's readers apart from its next writer.
  void twoShot() {
    const size_t slot = tiling_.slot;
    for (const Tile chunk : Tiling(tiling_.count, ranks_ * slot)) {
      const GlobalTensor<const T> input = input_[chunk.offset];
      const auto countOf = [&](int rank) {
        return std::min(slot, chunk.count - std::min(chunk.count, rank * slot));
      };
      for (int rank = 0; rank < ranks_; ++rank) {
        if (rank == rank_) continue;
        DataCopy(StagingOf<T>(rank_)[rank * slot], input[rank * slot], countOf(rank));
      }
      SyncRanks();
      const auto termOf = [&](int rank) -> Source<T> {
        if (rank == rank_) return input[rank_ * slot];
        return StagingOf<T>(rank)[rank_ * slot];
      };
      Sum(StagingOf<T>(rank_)[rank_ * slot], ranks_, termOf, countOf(rank_));
      SyncRanks();
      for (int rank = 0; rank < ranks_; ++rank) {
        const GlobalTensor<T> sum = StagingOf<T>(rank)[rank * slot];
        consume(countOf(rank), slot, [&](Tile piece) { return sum[piece.offset]; });
      }
    }
  }

  // Takes the next `count` elements of the sum from `sumOf`, up to `most` at a time. A row's output
  // is written after its input has been read, so the two may be one buffer.
  void consume(size_t count, size_t most, std::invocable<Tile> auto sumOf) {
    const size_t hidden = tiling_.hidden;
    for (size_t done = 0; done < count;) {
      const Tile piece{done, std::min({most, count - done, hidden - column_})};
      const GlobalTensor<T> residual = residual_[rowStart_ + column_];
      Add(residual, residual, sumOf(piece), piece.count);
      done += piece.count;
      column_ += piece.count;
      if (column_ < hidden) continue;
      RmsNorm(output_[rowStart_], residual_[rowStart_], weight_, tiling_.epsilon, hidden);
      rowStart_ += hidden;
      column_ = 0;
    }
  }

  const AddRmsNormTiling& tiling_;
  const int rank_ = GetRankId();
  const int ranks_ = GetRankNum();
  const GlobalTensor<const T> input_ = tensorOf<const T>(tiling_.input);
  const GlobalTensor<const T> weight_ = tensorOf<const T>(tiling_.weight);
  const GlobalTensor<T> residual_ = tensorOf<T>(tiling_.residual);
  const GlobalTensor<T> output_ = tensorOf<T>(tiling_.output);
  size_t rowStart_ = 0, column_ = 0;  // Of the next element to consume.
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

}  // namespace hcomm::api
