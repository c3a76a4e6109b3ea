// Streams, and the events that order them.
#ifndef HCOMM_CPP_STREAM_HPP
#define HCOMM_CPP_STREAM_HPP

#include <chrono>
#include <concepts>
#include <hcomm/cpp/buffer.hpp>
#include <hcomm/cpp/handle.hpp>
#include <memory>

namespace hcomm {  // NOLINT(modernize-concat-nested-namespaces): that needs C++20.
inline namespace v1 {

namespace detail {

inline bool finished(hcommResult_t result) {
  if (result != hcommInProgress) check(result);
  return result == hcommSuccess;
}

}  // namespace detail

class Event : public detail::Handle<hcommEvent_t> {
 public:
  Event() { check(hcommEventCreate(acquire(hcommEventDestroy))); }

  void record(hcommStream_t stream) const { check(hcommEventRecord(get(), stream)); }
  void synchronize() const { check(hcommEventSynchronize(get())); }
  bool finished() const { return detail::finished(hcommEventQuery(get())); }

  // Waits for both events.
  std::chrono::duration<float, std::milli> since(const Event& start) const {
    start.synchronize();
    synchronize();
    float milliseconds = 0;
    check(hcommEventElapsedTime(&milliseconds, start, get()));
    return std::chrono::duration<float, std::milli>(milliseconds);
  }
};

class Stream : public detail::Handle<hcommStream_t> {
 public:
  Stream() { check(hcommStreamCreate(acquire(hcommStreamDestroy))); }

  void synchronize() const { check(hcommStreamSynchronize(get())); }
  bool finished() const { return detail::finished(hcommStreamQuery(get())); }
  void wait(const Event& event) const { check(hcommStreamWaitEvent(get(), event)); }

  template <Buffer In, OutputFor<In> Out>
  void copy(In&& from, Out&& to) const {
    detail::requireLength("to", detail::size(to), detail::size(from));
    check(hcommMemcpyAsync(detail::data(to), detail::data(from), detail::bytesIn(from), get()));
  }

  // Like a buffer, the function is borrowed until it has run. It must neither throw nor call hcomm.
  template <std::invocable Function>
  void launchHostFunc(Function& function) const {
    const auto call = [](void* data) noexcept { (*static_cast<Function*>(data))(); };
    check(hcommLaunchHostFunc(get(), call, erased(function)));
  }

  template <std::invocable<hcommResult_t> Function>
  void addCallback(Function& function) const {
    const auto call = [](hcommStream_t, hcommResult_t status, void* data) noexcept {
      (*static_cast<Function*>(data))(status);
    };
    check(hcommStreamAddCallback(get(), call, erased(function)));
  }

 private:
  static void* erased(const auto& object) {
    return const_cast<void*>(static_cast<const void*>(std::addressof(object)));
  }
};

}  // namespace v1
}  // namespace hcomm

#endif
