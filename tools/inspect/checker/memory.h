// The memory of all ranks. It holds no data, only who accessed each byte and where its value came
// from.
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
  explicit Memory(const SystemModel& system);

  // Starts a call with new user buffers, which have no history. That is safe because every access
  // to the old buffers was checked to happen before the user reused them. The window and the buffer
  // halves keep their history.
  void open(const Call& call, uint32_t number);
  void takeNextHalf() { half_ = (half_ + 1) % halves_; }

  // Records an access, and throws a Fault if it races with an earlier one.
  void recordAccess(const Actor& actor, AccessKind use, const Extent& extent);
  void forgetIf(const auto& isSettled) {
    for (size_t index = 0; index < firstOfWindow(); ++index)
      spaces_[index].history.forgetIf(isSettled);
  }

  // The run that starts `skipped` bytes into `extent`.
  Run runAt(const Extent& extent, uint64_t skipped = 0) const;
  void assign(const Extent& extent, uint64_t skipped, Run run);
  const Contents& usersOf(int rank) const { return spaces_[rank].contents; }

  // In place, the input and the output are two names for the same addresses.
  Range rangeOf(const Extent& extent) const;
  bool overlap(const Extent& a, const Extent& b) const {
    return a.owner == b.owner && indexOf(a) == indexOf(b) && rangeOf(a).overlaps(rangeOf(b));
  }

  // The last step of this call to write the first byte of `extent`, which is in a user's buffer.
  std::optional<Site> lastWriterOf(const Extent& extent) const;

  Folds& folds() { return folds_; }

 private:
  struct Space {
    Contents contents;
    History history;
    // For users' buffers only. Each run's `id` is the step that wrote it last, and its `position`
    // is that step's rank. The kind is kByte, so neighbouring writes of one step merge.
    Contents writers = Contents();  // NOLINT(*-redundant-member-init): it is explicit.
  };

  size_t indexOf(const Extent& extent) const;
  size_t firstOfWindow() const { return indexOf({plan::Region::kWindow}); }

  int ranks_, halves_, hosts_;
  int half_ = 0;
  const Call* call_ = nullptr;
  // Groups of one Space per rank: the users' buffers, then each buffer half's payloads and staging
  // areas, then the parts of the window. Every group but the first is repeated for each host.
  std::vector<Space> spaces_;
  Folds folds_;
};

}  // namespace hcomm::inspect
