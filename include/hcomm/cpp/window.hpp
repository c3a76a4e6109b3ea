// Memory that ranks can share, and the windows through which they do.
#ifndef HCOMM_CPP_WINDOW_HPP
#define HCOMM_CPP_WINDOW_HPP

#include <hcomm/cpp/buffer.hpp>
#include <hcomm/cpp/handle.hpp>
#include <memory>
#include <span>
#include <string>

namespace hcomm {  // NOLINT(modernize-concat-nested-namespaces): that needs C++20.
inline namespace v1 {

// Zeroed elements that a Window can share.
template <Element T>
class SharedBuffer {
 public:
  explicit SharedBuffer(size_t count) : elements_(allocate(count)), count_(count) {}

  T* data() const { return elements_.get(); }
  size_t size() const { return elements_ ? count_ : 0; }
  T* begin() const { return data(); }
  T* end() const { return data() + size(); }
  T& operator[](size_t index) const { return data()[index]; }

 private:
  struct Free {
    void operator()(T* elements) const { hcommMemFree(elements); }
  };

  static T* allocate(size_t count) {
    if (count > SIZE_MAX / sizeof(T)) {
      throw Exception(hcommInvalidArgument, std::to_string(count) + " elements overflow size_t");
    }
    void* memory = nullptr;
    if (count > 0) check(hcommMemAlloc(&memory, count * sizeof(T)));
    return static_cast<T*>(memory);
  }

  std::unique_ptr<T, Free> elements_;
  size_t count_;
};

// A symmetric window: every rank gives a buffer of the same length.
template <Element T>
class Window : public detail::Handle<hcommWindow_t> {
 public:
  // Collective.
  Window(hcommComm_t comm, std::span<T> mine) : count_(mine.size()) {
    const auto deregister = [comm](hcommWindow_t raw) { hcommCommWindowDeregister(comm, raw); };
    check(hcommCommWindowRegister(comm, mine.data(), mine.size_bytes(), acquire(deregister),
                                  HCOMM_WIN_COLL_SYMMETRIC),
          comm);
  }

  size_t size() const { return count_; }

  std::span<T> partOf(int peer) const {
    if (count_ == 0) return {};
    void* part = nullptr;
    // Asking for the last byte shows that the peer's part is as long as ours.
    check(hcommGetPeerDevicePointer(get(), count_ * sizeof(T) - 1, peer, &part));
    check(hcommGetPeerDevicePointer(get(), 0, peer, &part));
    return {static_cast<T*>(part), count_};
  }

 private:
  size_t count_;
};

template <WritableBuffer R>
Window(hcommComm_t, R&&) -> Window<std::ranges::range_value_t<R>>;

}  // namespace v1
}  // namespace hcomm

#endif
