#include "runtime/streams/local_operations.h"

#include <cstring>

#include "device/simd/simd.h"
#include "topology/caches.h"

namespace hcomm::runtime {
namespace {

using Action = std::function<void(const device::Drive&)>;

class Immediate final : public device::Work {
 public:
  Immediate(Action action, bool brief) : action_(std::move(action)), brief_(brief) {}

  std::optional<transport::WaitReason> advance(const device::Drive& drive) override {
    action_(drive);
    return std::nullopt;
  }

  bool isBrief() const override { return brief_; }

 private:
  const Action action_;
  const bool brief_;
};

class CopyOperation final : public Operation {
 public:
  CopyOperation(std::span<std::byte> to, Bytes from) : to_(to), from_(from) {
    if (overlap(to, from)) fail(hcommInvalidArgument, "the two ranges of a copy overlap");
  }

  std::shared_ptr<device::Work> launch(bool /*fromGraph*/) override {
    const auto copy = [to = to_, from = from_](const device::Drive& /*drive*/) {
      static const uint64_t streamedFrom = sharedCacheBytes();
      if (to.size() >= streamedFrom) {
        simd::streamCopy(to.data(), from.data(), to.size());
        simd::fenceStreamedStores();
      } else if (!to.empty()) {
        std::memcpy(to.data(), from.data(), to.size());
      }
    };
    return std::make_shared<Immediate>(copy, to_.size() <= device::kMostBriefBytes);
  }

  std::shared_ptr<Operation> rebound(const Rebinder& rebinder) override {
    return copyOperation(rebinder(to_), rebinder(from_));
  }

 private:
  const std::span<std::byte> to_;
  const Bytes from_;
};

class HostOperation final : public Operation {
 public:
  explicit HostOperation(std::function<void(hcommResult_t)> function)
      : function_(std::move(function)) {}

  std::shared_ptr<device::Work> launch(bool /*fromGraph*/) override {
    const auto call = [function = function_](const device::Drive& drive) {
      function(drive.earlier != nullptr ? drive.earlier->result() : hcommSuccess);
    };
    return std::make_shared<Immediate>(call, false);
  }

 private:
  const std::function<void(hcommResult_t)> function_;
};

}  // namespace

std::shared_ptr<Operation> copyOperation(std::span<std::byte> to, Bytes from) {
  return std::make_shared<CopyOperation>(to, from);
}

std::shared_ptr<Operation> hostOperation(std::function<void(hcommResult_t)> function) {
  return std::make_shared<HostOperation>(std::move(function));
}

}  // namespace hcomm::runtime
