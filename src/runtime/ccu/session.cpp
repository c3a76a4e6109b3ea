#include "runtime/ccu/session.h"

#include <algorithm>
#include <set>

#include "core/quote.h"
#include "device/ccu/port.h"
#include "runtime/communicator.h"

namespace hcomm::runtime {
namespace {

using ccu::refuse;

// An id carries its session's serial number, so that one kept from another recording is refused.
constexpr BitField kIdIndex{0, 24};
constexpr BitField kIdKind{24, 8};
constexpr BitField kIdSerial{32, 32};

constexpr std::array kKindNames = std::to_array<std::string_view>(
    {"Variable", "Address", "Event", "CcuBuffer", "CascCnt", "Variable", "Func", "Loop"});
constexpr std::array kResourceOfKind{ccu::Resource::kVariable, ccu::Resource::kAddress,
                                     ccu::Resource::kEvent, ccu::Resource::kBuffer,
                                     ccu::Resource::kCounter};

std::atomic<uint32_t> ccuSessions = 0;  // Relaxed: it only has to differ.
thread_local CcuSession* ccuSession = nullptr;

void requireEveryArgument(const ccu::Recording& recording) {
  std::set<uint64_t> loaded;
  for (const ccu::Recorded& each : recording.entry) loaded.insert(each.instruction.immediate);
  for (uint64_t id = 0; id < recording.arguments; ++id) {
    if (!loaded.contains(id)) {
      refuse(HCOMM_CCU_E_PARA, "it loads argument {}, but not argument {}", recording.arguments - 1,
             id);
    }
  }
}

}  // namespace

std::optional<int> CcuDraft::die() const {
  return channels.empty() ? std::nullopt : std::optional(channels.front()->die());
}

CcuSession::CcuSession(const Communicator& communicator, const std::string& name)
    : communicator_(communicator),
      serial_(ccuSessions.fetch_add(1, std::memory_order_relaxed) + 1),
      recorder_(name, communicator.config().ccu.generation) {}

CcuDraft CcuSession::record(const Communicator& communicator, const std::string& name,
                            hcommCcuKernelFn_t function, const void* argument) {
  given(function, "function");
  CcuSession session(communicator, name);
  ccuSession = &session;
  try {
    function(argument);
    ccuSession = nullptr;
    return session.finish();
  } catch (...) {
    ccuSession = nullptr;
    refuse(currentCcuResult(), "kernel {}: {}", quote(name), currentError().what());
  }
}

CcuDraft CcuSession::finish() {
  if (mistake_) throw ccu::Refusal(*mistake_);
  CcuDraft draft{recorder_.finish(), std::move(channels_)};
  requireEveryArgument(draft.recording);
  return draft;
}

void CcuSession::requireNone() {
  if (ccuSession != nullptr) refuse(HCOMM_CCU_E_INTERNAL, "a kernel's function cannot call this");
}

void CcuSession::run(const std::function<void(CcuSession&)>& call) {
  if (ccuSession == nullptr) {
    refuse(HCOMM_CCU_E_PTR, "nothing is being recorded; only a kernel's function can call this");
  }
  CcuSession& self = *ccuSession;
  if (!self.mistake_) {
    try {
      return call(self);
    } catch (...) {
      const std::string where =
          self.line_ == 0 ? "" : fmt::format(" (line {} of {})", self.line_, quote(self.file_));
      self.mistake_.emplace(currentCcuResult(), currentError().what() + where);
    }
  }
  throw ccu::Refusal(*self.mistake_);
}

void CcuSession::setOrigin(const char* file, int line) {
  file_ = &given(file, "file");
  line_ = line;
  recorder_.at(file_, line > 0 ? line : ccu::Origin::kUnknown);
}

hcommCcuId_t CcuSession::take(Kind kind, uint32_t count) {
  if (count == 0) refuse(HCOMM_CCU_E_PARA, "an Array cannot be empty");
  const ccu::Id first = recorder_.take(kResourceOfKind[static_cast<size_t>(kind)], count);
  arrays_[static_cast<size_t>(kind)].push_back({first, count});
  return idOf(kind, first);
}

hcommCcuId_t CcuSession::slot(hcommCcuChannel_t channel, uint32_t number) {
  slots_.push_back(channels_[this->channel(channel)]->registerOf(number));
  return name(Kind::kSlot, slots_.size() - 1);
}

hcommCcuId_t CcuSession::name(Kind kind, size_t index) {
  if (index > kIdIndex.most()) refuse(HCOMM_CCU_E_UNAVAIL, "the kernel names too many things");
  arrays_[static_cast<size_t>(kind)].push_back({static_cast<uint32_t>(index), 1});
  return idOf(kind, index);
}

hcommCcuId_t CcuSession::idOf(Kind kind, uint32_t index) const {
  return kIdSerial.pack(serial_) | kIdKind.pack(kind) | kIdIndex.pack(index);
}

bool CcuSession::is(hcommCcuId_t id, Kind kind) { return kIdKind.of<Kind>(id) == kind; }

uint32_t CcuSession::indexOf(hcommCcuId_t id, Kind kind, uint32_t count) const {
  const std::string_view wanted = kKindNames[static_cast<size_t>(kind)];
  if (id == 0) refuse(HCOMM_CCU_E_PTR, "a {} or a channel is null", wanted);
  const bool ours = kIdSerial.of(id) == serial_;
  if (ours && !is(id, kind)) refuse(HCOMM_CCU_E_PARA, "something else stands for a {}", wanted);

  const std::vector<ccu::Run>& arrays = arrays_[static_cast<size_t>(kind)];
  const auto index = kIdIndex.of<uint32_t>(id);
  const auto after = std::ranges::upper_bound(arrays, index, {}, &ccu::Run::first);
  if (!ours || after == arrays.begin() || !std::prev(after)->holds(index)) {
    refuse(HCOMM_CCU_E_NOT_FOUND, "a {} is beyond its Array, or from another recording", wanted);
  }
  const ccu::Run array = *std::prev(after);
  if (count == 0 || count > array.first + array.count - index) {
    refuse(HCOMM_CCU_E_PARA, "{} {}s are not all of one Array", count, wanted);
  }
  return index;
}

ccu::Variable CcuSession::variable(hcommCcuId_t id, uint32_t count) const {
  if (is(id, Kind::kSlot)) return {{slots_[indexOf(id, Kind::kSlot, count)]}};
  return {{static_cast<ccu::Id>(indexOf(id, Kind::kVariable, count))}};
}

ccu::Register CcuSession::anyRegister(hcommCcuId_t id) const {
  if (is(id, Kind::kAddress)) return {static_cast<ccu::Id>(indexOf(id, Kind::kAddress))};
  return variable(id);
}

ccu::Operand CcuSession::operand(hcommCcuOperand_t operand) const {
  return operand.id == 0 ? ccu::Operand(operand.constant) : anyRegister(operand.id);
}

ccu::Place CcuSession::place(hcommCcuPlace_t place) {
  if (is(place.id, Kind::kBuffer)) {
    if (place.channel != nullptr) refuse(HCOMM_CCU_E_PARA, "a peer's buffers cannot be reached");
    return ccu::Place::buffer(indexOf(place.id, Kind::kBuffer));
  }
  const ccu::Address address{{static_cast<ccu::Id>(indexOf(place.id, Kind::kAddress))}};
  const ccu::Place memory = ccu::Place::memory(address, variable(place.token));
  return place.channel == nullptr ? memory : memory.across(channel(place.channel));
}

uint16_t CcuSession::channel(hcommCcuChannel_t handle) {
  const std::shared_ptr<CcuChannel> channel = found(handle);
  const auto known = std::ranges::find(channels_, channel->end);
  if (known != channels_.end()) return known - channels_.begin();
  if (channel->communicator.get() != &communicator_) {
    refuse(HCOMM_CCU_E_PARA, "a channel is another communicator's");
  }
  if (!channels_.empty() && channels_.front()->die() != channel->end->die()) {
    refuse(HCOMM_CCU_E_PARA, "its channels are on two dies");
  }
  channels_.push_back(channel->end);
  return channels_.size() - 1;
}

}  // namespace hcomm::runtime
