#include "device/work.h"

#include <numeric>

namespace hcomm::device {
namespace {

class Composite final : public Work {
 public:
  Composite(Works parts, bool parallel)
      : parts_(std::move(parts)), unfinished_(parts_.size()), parallel_(parallel) {
    std::iota(unfinished_.begin(), unfinished_.end(), 0);
  }

  void publish() override {
    for (const auto& part : parts_) part->publish();
  }

  std::optional<transport::WaitReason> advance(const Drive& drive) override {
    std::optional<transport::WaitReason> all;
    std::erase_if(unfinished_, [&](size_t index) {
      if (all && !parallel_) return false;
      const auto waitReason = advancePart(*parts_[index], drive);
      if (waitReason && all) all->merge(*waitReason);
      if (!all) all = waitReason;
      return !waitReason;
    });
    if (!all && error_) throw Error(*error_);
    if (all) all->otherProgress += unfinished_.size();
    return all;
  }

  bool isBrief() const override { return true; }  // Each part is asked in its turn.

 private:
  std::optional<transport::WaitReason> advancePart(Work& part, Drive drive) {
    if (drive.earlier == nullptr && error_) drive.earlier = &*error_;
    try {
      return part.advanceIfAllowed(drive);
    } catch (...) {
      if (!error_) error_ = currentError();
      return std::nullopt;
    }
  }

  const Works parts_;
  std::vector<size_t> unfinished_;
  const bool parallel_;
  std::optional<Error> error_;
};

std::shared_ptr<Work> compose(Works parts, bool parallel) {
  if (parts.size() == 1) return std::move(parts.front());
  return std::make_shared<Composite>(std::move(parts), parallel);
}

}  // namespace

std::optional<transport::WaitReason> Work::advanceIfAllowed(const Drive& drive) {
  if (!drive.briefOnly || isBrief()) return advance(drive);
  return transport::kWaitForThread;
}

std::shared_ptr<Work> inSequence(Works parts) { return compose(std::move(parts), false); }

std::shared_ptr<Work> inParallel(Works parts) { return compose(std::move(parts), true); }

}  // namespace hcomm::device
