// The kinds of pairwise work.
#pragma once

#include "api/pairwise/courier.h"
#include "api/rebinder.h"

namespace hcomm::api {

class MessageErrand final : public Errand {
 public:
  // Takes its place in the order of its peer, direction and tag at once.
  MessageErrand(std::shared_ptr<Courier> courier, const Message& message);
  ~MessageErrand() override;

 private:
  Outcome step() override;
  std::vector<int> awaited() const override;
  std::string describe() const override;

  Messages::Transfer transfer_;
  bool finished_ = false;
};

struct Put {
  std::span<const std::byte> from;
  std::byte* to = nullptr;
  std::shared_ptr<const transport::Window> window;  // Keeps `to` mapped.
  int peer = 0;
  int signal = 0;
};

class PutErrand final : public Errand {
 public:
  PutErrand(std::shared_ptr<Courier> courier, Put put)
      : Errand(std::move(courier)), put_(std::move(put)) {}

 private:
  Outcome step() override;
  std::vector<int> awaited() const override { return {put_.peer}; }
  std::string describe() const override;

  Put put_;
  uint64_t moved_ = 0;
};

using SignalWaits = std::vector<hcommWaitSignalDesc_t>;

class SignalErrand final : public Errand {
 public:
  SignalErrand(std::shared_ptr<Courier> courier, SignalWaits waits)
      : Errand(std::move(courier)), waits_(std::move(waits)) {}

 private:
  Outcome step() override;
  std::vector<int> awaited() const override;
  std::string describe() const override;

  SignalWaits waits_;  // Those that have not been met.
};

inline Message rebind(Message message, const Rebinder& rebinder) {
  message.buffer = rebinder(message.buffer);
  return message;
}

inline Put rebind(Put put, const Rebinder& rebinder) {
  put.from = rebinder(put.from);
  return put;
}

inline SignalWaits rebind(SignalWaits waits, const Rebinder& /*rebinder*/) { return waits; }

}  // namespace hcomm::api
