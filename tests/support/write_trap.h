// Freezes a rank in the middle of writing to shared memory, as SIGSTOP might at that instruction.
#pragma once

#include <span>

#include "support/ranks.h"

namespace hcomm::test {

// Made before the ranks are started.
class WriteTrap {
 public:
  // In the writer. It freezes at its first store to these whole pages of its own address space,
  void setOnPages(std::span<std::byte> pages);
  // or at its first load from these,
  void setOnLoadsFrom(std::span<std::byte> pages);
  // or just before its first process_vm_writev enters the kernel.
  void setOnSystemCall();
  void freeze() const;
  void noteWriterDone() const { done_.arrive(); }

  // In the owner.
  void awaitFrozen() const { frozen_.awaitArrivals(1); }
  void resume() const { resumed_.arrive(); }
  // Fills `memory`, lets the writer go on until it is done, and checks that nothing has changed.
  void expectNoLateWrite(std::span<std::byte> memory) const;

 private:
  void protect(std::span<std::byte> pages, int protection);

  Latch frozen_, resumed_, done_;
};

}  // namespace hcomm::test
