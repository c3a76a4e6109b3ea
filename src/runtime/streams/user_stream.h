// What a stream's handle stands for: a device stream, and the graph that it may be capturing.
#pragma once

#include <optional>

#include "device/scheduler.h"
#include "runtime/streams/operation.h"

namespace hcomm::runtime {

// Only the thread that holds the handle may call its methods, except for device().
class UserStream {
 public:
  const std::shared_ptr<device::Stream>& device() const { return stream_; }

  bool isCapturing() const { return captured_.has_value(); }

  void push(const std::shared_ptr<device::Work>& work) { stream_->push(work); }

  // Throws during a capture, for the calls that a graph cannot hold.
  void requireLive(const char* what) const {
    if (isCapturing()) {
      fail(hcommInvalidUsage, "a stream cannot {} while it is capturing a graph", what);
    }
  }

  void beginCapture() {
    requireLive("begin a capture");
    captured_.emplace();
  }

  void capture(std::shared_ptr<Operation> operation) {
    if (captured_->empty() || !captured_->back()->absorb(*operation)) {
      captured_->push_back(std::move(operation));
    }
  }

  std::shared_ptr<Operation> endCapture() {
    if (!isCapturing()) {
      fail(hcommInvalidUsage, "the stream is not capturing; call hcommStreamBeginCapture");
    }
    return inSequence(*std::exchange(captured_, std::nullopt));
  }

 private:
  const std::shared_ptr<device::Stream> stream_ = device::Scheduler::instance().createStream();
  std::optional<Operations> captured_;
};

}  // namespace hcomm::runtime
