// A stack that can be left halfway, and taken up again by any thread.
#pragma once

#include <functional>
#include <memory>

namespace hcomm::vector {

// It never ends, and so is never destroyed: reusing one costs two switches and nothing else.
class Fiber {
 public:
  // The body runs again and again, and must call suspend().
  explicit Fiber(std::function<void()> body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  // From outside: runs it until it suspends.
  void resume();
  // From inside. It may return on another thread.
  void suspend();

 private:
  struct State;
  const std::unique_ptr<State> state_;
};

}  // namespace hcomm::vector
