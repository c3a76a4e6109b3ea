// The memory of all ranks, without its data: who has touched it, and what it was made from.
#pragma once

#include <optional>
#include <vector>

#include "checker/call.h"
#include "checker/contents.h"
#include "checker/fault.h"
#include "checker/history.h"

namespace hcomm::inspect {

class Memory {
 public:
  Memory(int ranks, int sides);

  // Moves to the next side of the segment, which keeps its past, and to new user buffers, which
  // don't: every access to the old ones has been ordered before the user's own.
  void open(const Call& call, uint32_t number);

  // Each records an access, and throws a Fault if it races with an earlier one.
  void noteRead(const Actor& actor, const Extent& extent) { note(actor, extent, false); }
  void noteWrite(const Actor& actor, const Extent& extent) { note(actor, extent, true); }
  void forgetBefore(Round heardByAll);

  // The run that starts `skipped` bytes into `extent`.
  Run runAt(const Extent& extent, uint64_t skipped = 0) const;
  void assign(const Extent& extent, uint64_t skipped, Run run);
  const Contents& usersOf(int rank) const { return spaces_[rank].contents; }

  // In place, the input and the output are two names for the same addresses.
  Range rangeOf(const Extent& extent) const;
  bool overlap(const Extent& a, const Extent& b) const {
    return a.owner == b.owner && indexOf(a) == indexOf(b) && rangeOf(a).overlaps(rangeOf(b));
  }

  // Runs are merged, and so forget their writers. A watch remembers the last step to write the
  // first byte of `extent`.
  void watch(const Extent& extent) {
    watched_ = {extent.region, extent.owner, extent.begin, extent.begin + 1};
  }
  const std::optional<Site>& lastWatchedWriter() const { return watchedWriter_; }

  Folds& folds() { return folds_; }

 private:
  struct Space {
    Contents contents;
    History history;
  };

  size_t indexOf(const Extent& extent) const;
  void note(const Actor& actor, const Extent& extent, bool written);

  int ranks_, sides_;
  int side_ = 0;
  const Call* call_ = nullptr;
  std::vector<Space> spaces_;  // By rank: the users', then each side's payloads and staging areas.
  Folds folds_;
  std::optional<Extent> watched_;
  std::optional<Site> watchedWriter_;
};

}  // namespace hcomm::inspect
