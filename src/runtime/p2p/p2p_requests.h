// The kinds of pairwise work.
#pragma once

#include "runtime/p2p/p2p_context.h"
#include "runtime/rebinder.h"

namespace hcomm::runtime {

class MessageErrand final : public Errand {
 public:
  // Takes its place in the order of its peer, direction and tag at once.
  MessageErrand(std::shared_ptr<Communicator> communicator, const Message& message);
  ~MessageErrand() override;

  bool isBrief() const override {
    return transfer_.message.buffer.size() <= device::kMostBriefBytes;
  }

 private:
  Outcome step() override;
  std::vector<int> awaited() const override;
  std::string describe() const override;

  Messages::Transfer transfer_;
  bool finished_ = false;
};

struct Put {
  Put rebound(const Rebinder& rebinder) const { return {rebinder(from), to, window, peer, signal}; }

  std::span<const std::byte> from;
  std::byte* to = nullptr;
  std::shared_ptr<const transport::Window> window;  // Keeps `to` mapped.
  int peer = 0;
  int signal = 0;
};

class PutErrand final : public Errand {
 public:
  PutErrand(std::shared_ptr<Communicator> communicator, Put put)
      : Errand(std::move(communicator)), put_(std::move(put)) {}

  bool isBrief() const override { return put_.from.size() <= device::kMostBriefBytes; }

 private:
  Outcome step() override;
  std::vector<int> awaited() const override { return {put_.peer}; }
  std::string describe() const override;
  void write(std::span<const std::byte> piece) const;

  Put put_;
  uint64_t moved_ = 0;
};

struct SignalWaits {
  SignalWaits rebound(const Rebinder& /*rebinder*/) const { return *this; }

  std::vector<hcommWaitSignalDesc_t> list;
};

class SignalErrand final : public Errand {
 public:
  SignalErrand(std::shared_ptr<Communicator> communicator, SignalWaits waits)
      : Errand(std::move(communicator)), waits_(std::move(waits.list)) {}

  bool isBrief() const override { return true; }

 private:
  Outcome step() override;
  std::vector<int> awaited() const override;
  std::string describe() const override;
  void abandon() const override { lane().shutOutPuts(); }

  std::vector<hcommWaitSignalDesc_t> waits_;  // Those that have not been met.
};

}  // namespace hcomm::runtime
