// The mixture-of-experts exchanges on MPI, written as a user who cares for speed would write them.
// A call allocates nothing, rows move by memcpy, and the weighted sum is one vectorised pass.
#include <mpi.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "mpi_session.h"

#if defined(__x86_64__)
#define HCOMM_FOR_EVERY_TARGET [[gnu::target_clones("arch=x86-64-v4", "avx2", "default")]]
#else
#define HCOMM_FOR_EVERY_TARGET
#endif

namespace hcomm::bench {
namespace {

HCOMM_FOR_EVERY_TARGET void sumRows(Bfloat16* to, const Bfloat16* const* rows, const float* weights,
                                    size_t topk, size_t hidden) {
  constexpr size_t kBlock = 64;
  const auto sumBlock = [&](size_t first, size_t length) __attribute__((always_inline)) {
    float sums[kBlock] = {};
    for (size_t k = 0; k < topk; ++k) {
      for (size_t i = 0; i < length; ++i) sums[i] += weights[k] * rows[k][first + i].value();
    }
    for (size_t i = 0; i < length; ++i) to[first + i] = Bfloat16::nearest(sums[i]);
  };
  size_t first = 0;
  for (; first + kBlock <= hidden; first += kBlock) sumBlock(first, kBlock);
  sumBlock(first, hidden - first);
}

class MpiMoeBackend : public Backend {
 public:
  explicit MpiMoeBackend(MoeLayer& layer) : layer_(layer), shape_(layer.shape) {
    MPI_Type_contiguous(shape_.hidden, MPI_UINT16_T, &row_);
    MPI_Type_commit(&row_);
  }
  ~MpiMoeBackend() override { MPI_Type_free(&row_); }

  BackendId id() const override { return {kMpi}; }
  void drain() override { MPI_Barrier(MPI_COMM_WORLD); }

 protected:
  Bfloat16* rowIn(std::vector<Bfloat16>& matrix, size_t row) const {
    return matrix.data() + row * shape_.hidden;
  }

  MoeLayer& layer_;
  const MoeShape shape_;
  MPI_Datatype row_{};
};

// Unlike hcommA2e, this knows the batch sizes beforehand and writes no mask.
class MpiA2eE2a final : public MpiMoeBackend {
 public:
  using MpiMoeBackend::MpiMoeBackend;

  void run() override {
    const int gate = shape_.tokens * shape_.topk;
    if (!layer_.isExpertRank()) {
      const int expert = layer_.self.rank % layer_.expertRanks();
      MPI_Isend(layer_.x.data(), shape_.tokens, row_, expert, 0, MPI_COMM_WORLD, request());
      MPI_Isend(layer_.ids.data(), gate, MPI_INT, expert, 1, MPI_COMM_WORLD, request());
      MPI_Isend(layer_.weights.data(), gate, MPI_FLOAT, expert, 2, MPI_COMM_WORLD, request());
      MPI_Irecv(layer_.y.data(), shape_.tokens, row_, expert, 0, MPI_COMM_WORLD, request());
      return waitForAll();
    }
    for (size_t slot = 0; slot < peers_.size(); ++slot) {
      MPI_Irecv(rowsOf(slot), shape_.tokens, row_, peers_[slot], 0, MPI_COMM_WORLD, request());
      MPI_Irecv(&ids_[slot * gate], gate, MPI_INT, peers_[slot], 1, MPI_COMM_WORLD, request());
      MPI_Irecv(&scales_[slot * gate], gate, MPI_FLOAT, peers_[slot], 2, MPI_COMM_WORLD, request());
    }
    waitForAll();
    for (size_t slot = 0; slot < peers_.size(); ++slot) {
      MPI_Isend(rowsOf(slot), shape_.tokens, row_, peers_[slot], 0, MPI_COMM_WORLD, request());
    }
    waitForAll();
  }

 private:
  Bfloat16* rowsOf(size_t slot) const { return rowIn(layer_.rows, slot * shape_.tokens); }
  MPI_Request* request() { return &requests_.emplace_back(); }
  void waitForAll() {
    MPI_Waitall(requests_.size(), requests_.data(), MPI_STATUSES_IGNORE);
    requests_.clear();
  }

  const std::vector<int> peers_ = layer_.attentionRanks();
  std::vector<int32_t> ids_ = std::vector<int32_t>(layer_.capacity() * shape_.topk);
  std::vector<float> scales_ = std::vector<float>(ids_.size());
  std::vector<MPI_Request> requests_;
};

// Packs the rows by expert, exchanges them with MPI_Alltoallv and unpacks them, each way. The lean
// variant copies rows that stay on their rank straight to the output, and sums them from there.
class MpiDispatchCombine final : public MpiMoeBackend {
 public:
  MpiDispatchCombine(MoeLayer& layer, bool lean) : MpiMoeBackend(layer), lean_(lean) {}

  BackendId id() const override { return {lean_ ? "MPI/lean" : kMpi}; }

  void run() override {
    computeRouting();
    for (size_t index = 0; index < rowAddresses_.size(); ++index) {
      std::memcpy(rowAddresses_[index], rowIn(layer_.x, index / shape_.topk),
                  shape_.hidden * sizeof(Bfloat16));
    }
    exchange(packed_, out_, arrived_, in_);
    forEachRun(
        [](Bfloat16* arrived, Bfloat16* rows, size_t bytes) { std::memcpy(rows, arrived, bytes); });

    forEachRun(
        [](Bfloat16* arrived, Bfloat16* rows, size_t bytes) { std::memcpy(arrived, rows, bytes); });
    exchange(arrived_, in_, packed_, out_);
    for (size_t token = 0; token < shape_.tokens; ++token) {
      sumRows(rowIn(layer_.y, token), &rowAddresses_[token * shape_.topk],
              &layer_.weights[token * shape_.topk], shape_.topk, shape_.hidden);
    }
  }

 private:
  static constexpr int kLocal = MoeLayer::kLocalExperts;

  // The send or the receive buffer of an MPI_Alltoallv. Its rows are ordered by peer, and then by
  // the receiving rank's expert.
  struct AlltoallvLayout {
    explicit AlltoallvLayout(int ranks)
        : byExpert(ranks * kLocal), starts(byExpert.size()), counts(ranks), displacements(ranks) {}

    std::vector<int> byExpert, starts, counts, displacements;
  };

  bool bypasses(int rank) const { return lean_ && rank == layer_.self.rank; }

  void layOut(AlltoallvLayout& layout) const {
    for (int rank = 0, row = 0; rank < layer_.self.nranks; ++rank) {
      layout.displacements[rank] = row;
      for (int run = rank * kLocal; run < (rank + 1) * kLocal && !bypasses(rank); ++run) {
        layout.starts[run] = std::exchange(row, row + layout.byExpert[run]);
      }
      layout.counts[rank] = row - layout.displacements[rank];
    }
  }

  void computeRouting() {
    std::fill(out_.byExpert.begin(), out_.byExpert.end(), 0);
    for (const int32_t expertId : layer_.ids) ++out_.byExpert[expertId];
    MPI_Alltoall(out_.byExpert.data(), kLocal, MPI_INT, in_.byExpert.data(), kLocal, MPI_INT,
                 MPI_COMM_WORLD);
    layOut(out_);
    layOut(in_);
    for (int expert = 0, row = 0; expert < kLocal; ++expert) {
      for (int run = expert; run < std::ssize(finalStarts_); run += kLocal) {
        finalStarts_[run] = std::exchange(row, row + in_.byExpert[run]);
      }
    }
    for (size_t index = 0; index < rowAddresses_.size(); ++index) {
      const int32_t expertId = layer_.ids[index];
      rowAddresses_[index] = bypasses(expertId / kLocal)
                                 ? rowIn(layer_.rows, finalStarts_[expertId]++)
                                 : rowIn(packed_, out_.starts[expertId]++);
    }
  }

  // Calls `body` for each run of rows that one rank sent to one local expert.
  void forEachRun(void (*body)(Bfloat16* arrived, Bfloat16* rows, size_t bytes)) {
    for (int run = 0; run < std::ssize(finalStarts_); ++run) {
      if (bypasses(run / kLocal) || in_.byExpert[run] == 0) continue;
      body(rowIn(arrived_, in_.starts[run]), rowIn(layer_.rows, finalStarts_[run]),
           in_.byExpert[run] * shape_.hidden * sizeof(Bfloat16));
    }
  }

  void exchange(const std::vector<Bfloat16>& from, const AlltoallvLayout& sent,
                std::vector<Bfloat16>& to, const AlltoallvLayout& received) const {
    MPI_Alltoallv(from.data(), sent.counts.data(), sent.displacements.data(), row_, to.data(),
                  received.counts.data(), received.displacements.data(), row_, MPI_COMM_WORLD);
  }

  const bool lean_;
  AlltoallvLayout out_{layer_.self.nranks}, in_{layer_.self.nranks};
  std::vector<int> finalStarts_ = std::vector<int>(in_.byExpert.size());
  std::vector<Bfloat16*> rowAddresses_ =
      std::vector<Bfloat16*>(layer_.ids.size());  // For each expert id.
  std::vector<Bfloat16> packed_ = std::vector<Bfloat16>(rowAddresses_.size() * shape_.hidden);
  std::vector<Bfloat16> arrived_ = std::vector<Bfloat16>(layer_.rows.size());
};

}  // namespace

Backends makeMpiBackends(MoeLayer& layer) {
  Backends backends;
  if (layer.shape.operation == MoeOperation::kA2eE2a) {
    backends.push_back(std::make_unique<MpiA2eE2a>(layer));
  } else {
    for (const bool lean : {false, true})
      backends.push_back(std::make_unique<MpiDispatchCombine>(layer, lean));
  }
  return backends;
}

}  // namespace hcomm::bench
