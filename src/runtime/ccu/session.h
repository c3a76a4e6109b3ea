// One recording of a user's kernel function: resolves its ids, and keeps its first error.
#pragma once

#include <array>

#include "engines/ccu/recorder.h"
#include "hcomm/ccu_record.h"
#include "runtime/ccu/handles.h"

namespace hcomm::runtime {

// A kernel that has been recorded.
struct CcuDraft {
  std::optional<int> die() const;  // Unless it has no channels.

  ccu::Recording recording;
  std::vector<std::shared_ptr<ccu::Channel>> channels;  // As the microcode numbers them.
};

class CcuSession {
 public:
  // What an id can name. The first five are hcommCcuKind_t's.
  enum class Kind : uint8_t { kVariable, kAddress, kEvent, kBuffer, kCounter, kSlot, kFunc, kLoop };

  static CcuDraft record(const Communicator& communicator, const std::string& name,
                         hcommCcuKernelFn_t function, const void* argument);
  // For the calls that a kernel's function may not make.
  static void requireNone();

  // Runs one call of the language in this thread's session.
  static void run(const std::function<void(CcuSession&)>& call);

  ccu::Recorder& recorder() { return recorder_; }
  void setOrigin(const char* file, int line);

  // These return new ids.
  hcommCcuId_t take(Kind kind, uint32_t count);
  hcommCcuId_t slot(hcommCcuChannel_t channel, uint32_t number);
  hcommCcuId_t name(Kind kind, size_t index);  // The next Func or Loop.

  // These check and resolve ids. The `count` ids from `id` on must belong to one Array.
  uint32_t indexOf(hcommCcuId_t id, Kind kind, uint32_t count = 1) const;
  static bool is(hcommCcuId_t id, Kind kind);
  ccu::Variable variable(hcommCcuId_t id, uint32_t count = 1) const;
  ccu::Register anyRegister(hcommCcuId_t id) const;
  ccu::Operand operand(hcommCcuOperand_t operand) const;
  ccu::Place place(hcommCcuPlace_t place);
  uint16_t channel(hcommCcuChannel_t handle);

 private:
  CcuSession(const Communicator& communicator, const std::string& name);

  hcommCcuId_t idOf(Kind kind, uint32_t index) const;
  CcuDraft finish();

  const Communicator& communicator_;
  const uint32_t serial_;
  ccu::Recorder recorder_;
  std::string file_;
  int line_ = 0;
  std::array<std::vector<ccu::Run>, static_cast<size_t>(Kind::kLoop) + 1> arrays_;  // Ascending.
  std::vector<ccu::Id> slots_;
  std::vector<std::shared_ptr<ccu::Channel>> channels_;
  std::optional<ccu::Refusal> mistake_;
};

}  // namespace hcomm::runtime
