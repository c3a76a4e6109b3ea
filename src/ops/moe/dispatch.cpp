// Dispatch stages a token once, however many experts it has, and each receiver copies it straight
// to its final rows. A round holds the same number of tokens wherever they go, so staging stays
// bounded when all go to one expert. A row that is longer than a half goes in pieces.
#include "ops/moe/dispatch.h"

#include <algorithm>

#include "topology/topology.h"

namespace hcomm::ops {
namespace {

class Dispatcher {
 public:
  Dispatcher(RowSchedule& schedule, const Routing& routing, const RowFormat& format,
             DispatchOutputs outputs, int rank, const Tuning& tuning)
      : schedule_(schedule),
        routing_(routing),
        format_(format),
        outputs_(outputs),
        rank_(rank),
        hosts_(tuning.machine.hosts),
        stageBytes_(tuning.machine.stageBytes),
        sentBytes_(format.isQuantised() ? format.quantised().bytes() : format.bytes()),
        pitch_(std::min(roundUp(sentBytes_, kCacheLine), RowSchedule::mostHalfBytes(tuning))),
        piecesPerRow_(ceilDiv(sentBytes_, pitch_)),
        piecesPerRound_(std::max<uint64_t>(tuning.chunkBytes(1, 0) / pitch_, 1)) {}

  void write() {
    schedule_.begin(piecesPerRound_ * pitch_);
    uint64_t first = 0;
    do {
      forEachPiece(rank_, first, [&](const Piece& piece) { send(piece); });
      for (int step = 0; step < routing_.ranks(); ++step) {
        const int source = (rank_ + step) % routing_.ranks();
        forEachPiece(source, first, [&](const Piece& piece) { receive(source, piece); });
      }
      schedule_.endRound();
      first += piecesPerRound_;
    } while (first < routing_.mostTokens() * piecesPerRow_);
  }

 private:
  struct Piece {
    std::span<const Routing::Destination> destinations;
    uint64_t inInput, inRow, inStage, bytes;
  };

  void forEachPiece(int source, uint64_t first, std::invocable<const Piece&> auto body) const {
    const uint64_t end =
        std::min(first + piecesPerRound_, routing_.tokensOf(source) * piecesPerRow_);
    for (uint64_t number = first; number < end; ++number) {
      const uint64_t token = number / piecesPerRow_;
      const uint64_t inRow = number % piecesPerRow_ * pitch_;
      body({routing_.destinationsOf(source, token), token * format_.bytes() + inRow, inRow,
            schedule_.half() + (number - first) * pitch_, std::min(sentBytes_ - inRow, pitch_)});
    }
  }

  // A rank's own experts read its input, unless they too need the row quantised.
  bool readsInput(int receiver, int source) const {
    return receiver == source && !format_.isQuantised();
  }

  void send(const Piece& piece) {
    const bool needed = std::ranges::any_of(piece.destinations, [&](Routing::Destination to) {
      return to.rank != Routing::kNowhere && !readsInput(to.rank, rank_);
    });
    if (!needed) return;
    schedule_.stage(
        {piece.inStage, piece.inInput, format_.isQuantised() ? format_.bytes() : piece.bytes});
    if (!hosts_.several()) return;
    RankSet sent;  // By host.
    for (const auto [rank, row] : piece.destinations) {
      if (rank == Routing::kNowhere || hosts_.together(rank, rank_) || sent[hosts_.of(rank)])
        continue;
      sent.set(hosts_.of(rank));
      const uint64_t gateway = hosts_.gateway(rank_, hosts_.of(rank));
      schedule_.put({gateway, piece.inStage, piece.bytes});
    }
  }

  void receive(int source, const Piece& piece) {
    const uint64_t staged = source * stageBytes_ + piece.inStage;
    for (const auto [rank, row] : piece.destinations) {
      if (rank != rank_) continue;
      const uint64_t plain = outputs_.rows + row * sentBytes_ + piece.inRow;
      if (readsInput(rank_, source)) {
        schedule_.keep({plain, piece.inInput, piece.bytes});
      } else if (!format_.isQuantised()) {
        schedule_.take({plain, staged, piece.bytes});
      } else {
        const QuantisedRow parts = format_.quantised();
        schedule_.take({outputs_.rows + row * parts.channels, staged, parts.channels});
        schedule_.take({outputs_.scales + row * parts.scalesBytes(), staged + parts.scalesOffset(),
                        parts.scalesBytes()});
      }
    }
  }

  RowSchedule& schedule_;
  const Routing& routing_;
  const RowFormat format_;
  const DispatchOutputs outputs_;
  const int rank_;
  const Hosts& hosts_;
  const uint64_t stageBytes_, sentBytes_, pitch_, piecesPerRow_, piecesPerRound_;
};

}  // namespace

RowSchedulePlanKey planDispatch(RowSchedule& schedule, const Routing& routing,
                                const RowFormat& format, DispatchOutputs outputs, int rank,
                                const Tuning& tuning) {
  Dispatcher(schedule, routing, format, outputs, rank, tuning).write();
  if (format.isQuantised()) return {.quantisation = format.quantisation, .type = format.type};
  return {.streamed = routing.rowsAt(rank) * format.bytes() >= tuning.streamedFrom};
}

}  // namespace hcomm::ops
