// A point in a stream, which threads and other streams can wait for.
#pragma once

#include <atomic>
#include <memory>

#include "device/work.h"

namespace hcomm::device {

// The event is reached when the stream runs this work.
class EventRecord final : public Work {
 public:
  std::optional<transport::WaitReason> advance(const Drive& drive) override {
    time_ = transport::Clock::now();
    if (drive.earlier != nullptr) error_ = *drive.earlier;
    reached_.store(true, std::memory_order_release);
    return std::nullopt;
  }

  bool isBrief() const override { return true; }

  // Throws if it was reached after a failure, since the work before it has then not been done.
  bool isReached() const {
    if (!reached_.load(std::memory_order_acquire)) return false;
    if (error_) throw Error(*error_);
    return true;
  }

  transport::Clock::time_point time() const { return time_; }

 private:
  transport::Clock::time_point time_;
  std::optional<Error> error_;
  std::atomic<bool> reached_ = false;  // Its release publishes those and earlier work's results.
};

// Needs no timeout: the record is already queued, behind work whose own waits are bounded.
class WaitForEvent final : public Work {
 public:
  explicit WaitForEvent(std::shared_ptr<const EventRecord> record) : record_(std::move(record)) {}

  std::optional<transport::WaitReason> advance(const Drive& /*drive*/) override {
    if (record_->isReached()) return std::nullopt;
    return transport::kWaitForThread;
  }

  bool isBrief() const override { return true; }

 private:
  std::shared_ptr<const EventRecord> record_;
};

}  // namespace hcomm::device
