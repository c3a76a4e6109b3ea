#include "device/vector/fiber.h"

#include <cxxabi.h>
#include <sys/mman.h>

#include <boost/context/continuation.hpp>
#include <cerrno>
#include <utility>

#include "core/error.h"
#include "core/units.h"

// The sanitizers must be told of each switch. The symbols are weak, so that this also serves a
// sanitized program that uses an ordinary build of the library.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-*)
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** frames, const void* bottom, size_t bytes);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* frames, const void** leftBottom,
                                                   size_t* leftBytes);
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
}
// NOLINTEND(bugprone-reserved-identifier, readability-*)

namespace hcomm::vector {
namespace {

namespace context = boost::context;

// A StackAllocator for memory that is mapped once. Boost's own would link in an object that is not
// position-independent.
class MappedStack {
 public:
  static constexpr size_t kBytes = kMiB;

  MappedStack() {
    void* const start = mmap(nullptr, kGuardBytes + kBytes, PROT_NONE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (start == MAP_FAILED) failSystem("map a stack for a block", errno);
    bottom_ = static_cast<std::byte*>(start) + kGuardBytes;
    if (mprotect(bottom_, kBytes, PROT_READ | PROT_WRITE) != 0) {
      const int cause = errno;
      munmap(start, kGuardBytes + kBytes);
      failSystem("map a stack for a block", cause);
    }
  }

  std::byte* bottom() const { return bottom_; }

  context::stack_context allocate() const {
    context::stack_context stack;
    stack.size = kBytes;
    stack.sp = bottom_ + kBytes;
    return stack;
  }
  void deallocate(context::stack_context& /*stack*/) const {}

 private:
  static constexpr size_t kGuardBytes = 64 * kKiB;  // A whole page on every system.

  std::byte* bottom_;
};

}  // namespace

// It doesn't use context::fiber, which in recent releases restores the active exceptions by
// itself, to the thread on which the fiber last ran. Ours move between threads.
struct Fiber::State {
  // The fiber, or whoever resumed it.
  struct Party {
    context::continuation suspended;
    const void* stackBottom = nullptr;
    size_t stackBytes = 0;
    void* forTsan = nullptr;
  };

  static void* noteDeparture(const Party& to) {
    void* frames = nullptr;
    if (__sanitizer_start_switch_fiber != nullptr) {
      __sanitizer_start_switch_fiber(&frames, to.stackBottom, to.stackBytes);
    }
    return frames;
  }

  static void noteArrival(void* frames, Party& from) {
    if (__sanitizer_finish_switch_fiber == nullptr) return;
    __sanitizer_finish_switch_fiber(frames, &from.stackBottom, &from.stackBytes);
  }

  // Returns when `other` switches back.
  static void switchTo(Party& other) {
    void* const frames = noteDeparture(other);
    context::continuation target = std::move(other.suspended);
    if (other.forTsan != nullptr) __tsan_switch_to_fiber(other.forTsan, 0);
    other.suspended = std::move(target).resume();
    noteArrival(frames, other);
  }

  // The C++ ABI's record of the active exceptions, which it keeps for each thread.
  struct Exceptions {
    void* caught = nullptr;
    unsigned uncaught = 0;
  };

  Party inside, outside;
  Exceptions exceptions;  // The fiber's, or while it runs, those of whoever resumed it.
};

Fiber::Fiber(std::function<void()> body) : state_(std::make_unique<State>()) {
  MappedStack stack;
  State::Party& inside = state_->inside;
  inside.stackBottom = stack.bottom();
  inside.stackBytes = MappedStack::kBytes;
  if (__tsan_create_fiber != nullptr) inside.forTsan = __tsan_create_fiber(0);
  const auto forever =
      [this, body = std::move(body)](context::continuation&& first) -> context::continuation {
    state_->outside.suspended = std::move(first);
    State::noteArrival(nullptr, state_->outside);
    suspend();  // Back to the constructor.
    for (;;) body();
  };
  void* const frames = State::noteDeparture(inside);
  inside.suspended = context::callcc(std::allocator_arg, stack, forever);
  State::noteArrival(frames, inside);
}

Fiber::~Fiber() = default;

void Fiber::resume() {
  if (__tsan_get_current_fiber != nullptr) state_->outside.forTsan = __tsan_get_current_fiber();
  auto& ofThread = *reinterpret_cast<State::Exceptions*>(abi::__cxa_get_globals());
  std::swap(ofThread, state_->exceptions);
  State::switchTo(state_->inside);
  std::swap(ofThread, state_->exceptions);
}

void Fiber::suspend() { State::switchTo(state_->outside); }

}  // namespace hcomm::vector
