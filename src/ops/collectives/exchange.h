// Where the parts of one exchange lie, whether they follow from the count or are listed in a table.
#pragma once

#include <concepts>

#include "ops/algorithm_builder.h"

namespace hcomm::ops {

// In an irregular exchange each rank knows only its own counts. It lists what it sends in a
// directory, which the peers read after the first round. That lies at the start of its staging
// area or, if there is only one peer, in its header.
class Exchange {
 public:
  // Runs `body` for the call's one exchange, or for each of a batch.
  static void forEach(AlgorithmBuilder& builder, std::invocable<Exchange&> auto body) {
    const auto run = [&](Value tableOffset) {
      Exchange exchange(builder, tableOffset);
      body(exchange);
    };
    if (!builder.traits.batched) return run(table::kFirstExchange);
    builder.loop(table::kFirstExchange, AlgorithmBuilder::kBytes,
                 table::exchangeBytes(builder.ranks), run);
  }

  static uint64_t directoryBytes(const AlgorithmBuilder& builder);

  Part sentTo(int peer);
  Part receivedFrom(int peer);

  // Where this rank's part starts in `peer`'s input. Irregular: only after agree(), and if every
  // rank has called announceOffsets().
  Value offsetAt(int peer);

  // Writes this rank's directory. Call it before the exchange's first signal.
  void announce();
  void announceOffsets();

  // After the first wait: checks the counts, and returns the longest part that any rank sends.
  Value agree();

  // The parts of announce() and agree() that an exchange of a single round needs.
  void announceCount(int peer, Value bytes);
  void checkCount(int peer, Value expected);

 private:
  enum class Word : uint8_t { kBytes, kOffset, kLongest };

  Exchange(AlgorithmBuilder& builder, Value tableOffset)
      : builder_(builder), tableOffset_(tableOffset) {}

  Address addressOf(Word word, int owner, int receiver = 0) const;
  Value fromTable(uint64_t offset) { return builder_.field(tableOffset_, offset); }
  Value fromRow(int peer, size_t field) { return fromTable(table::rowOf(peer) + field); }

  AlgorithmBuilder& builder_;
  Value tableOffset_;
};

}  // namespace hcomm::ops
