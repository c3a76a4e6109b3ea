// What owns a C handle, and the groups that delay its making.
#ifndef HCOMM_CPP_HANDLE_HPP
#define HCOMM_CPP_HANDLE_HPP

#include <concepts>
#include <exception>
#include <hcomm/cpp/exception.hpp>
#include <memory>
#include <vector>

namespace hcomm {  // NOLINT(modernize-concat-nested-namespaces): that needs C++20.
inline namespace v1 {

namespace detail {

// In a group the library writes a new handle only at the end, by when its owner may have been moved
// or destroyed. So a handle has a fixed place on the heap, which an open Group keeps alive.
struct OpenGroups {
  int depth = 0;
  std::vector<std::shared_ptr<void>> handles;
};

inline thread_local OpenGroups openGroups;

// Moves but does not copy. Releasing cannot report an error: synchronise first to see one.
template <class Raw>
class Handle {
 public:
  Handle() = default;
  Handle(Handle&&) noexcept = default;
  Handle& operator=(Handle&&) noexcept = default;

  Raw get() const { return raw_ ? *raw_ : Raw{}; }
  operator Raw() const& { return get(); }
  operator Raw() const&& = delete;  // It would be stale at once.

 protected:
  // Where a C call is to write the handle, which `release` will get.
  Raw* acquire(std::invocable<Raw> auto release) {
    raw_.reset(new Raw{}, [release](Raw* raw) {
      if (*raw != Raw{}) release(*raw);
      delete raw;
    });
    if (openGroups.depth > 0) openGroups.handles.push_back(raw_);
    return raw_.get();
  }

 private:
  std::shared_ptr<Raw> raw_;
};

}  // namespace detail

// The thread's calls start together when the outermost Group ends.
class [[nodiscard]] Group {
 public:
  Group() {
    check(hcommGroupStart());
    ++detail::openGroups.depth;
  }

  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;

  // The calls run here, so their errors are thrown here, unless an exception is already on its way.
  ~Group() noexcept(false) {  // NOLINT(bugprone-exception-escape)
    const hcommResult_t result = hcommGroupEnd();
    std::vector<std::shared_ptr<void>> kept;  // Releasing one early could replace the error's text.
    if (--detail::openGroups.depth == 0) kept.swap(detail::openGroups.handles);
    if (std::uncaught_exceptions() == exceptions_) check(result);
  }

 private:
  int exceptions_ = std::uncaught_exceptions();
};

}  // namespace v1
}  // namespace hcomm

#endif
