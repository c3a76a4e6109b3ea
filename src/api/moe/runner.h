// Takes a launch that is prepared only when its time has come through its engine, without waiting.
#pragma once

#include "api/call.h"
#include "engines/engine.h"
#include "ops/moe/table.h"

namespace hcomm::api {

inline plan::Launch launchOf(const plan::Plan& plan, Signature signature, Bytes input, Bytes output,
                             const ops::Table& table) {
  plan::Launch launch{.plan = &plan,
                      .signature = signature,
                      .inputBytes = input.size(),
                      .outputBytes = output.size(),
                      .tableBytes = table.end()};
  launch.arguments[plan::kInput] = toWord(input.data());
  launch.arguments[plan::kOutput] = toWord(output.data());
  launch.arguments[plan::kTable] = toWord(table.words().data());
  return launch;
}

class Runner {
 public:
  explicit Runner(Counters& counters) : backlog_(counters) {}

  void begin(engines::Engine& engine, const plan::Launch& launch) {
    backlog_.clear();
    next_ = 0;
    engine.submit(launch, backlog_);
  }

  // Returns whether the launch has finished. `flags` is the Lane, or a paired Plan's Notices.
  bool advance(auto& flags) {
    if (waiting_) waiting_ = !backlog_.unit().resume();
    while (!waiting_ && next_ < backlog_.size()) {
      backlog_.counters().add(Counter::kDoorbells);
      waiting_ = !backlog_.start(next_++, flags);
    }
    return !waiting_;
  }

 private:
  device::Backlog backlog_;
  size_t next_ = 0;
  bool waiting_ = false;
};

}  // namespace hcomm::api
