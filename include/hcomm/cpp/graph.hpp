// Captures a stream's work, to run it again.
#ifndef HCOMM_CPP_GRAPH_HPP
#define HCOMM_CPP_GRAPH_HPP

#include <concepts>
#include <hcomm/cpp/buffer.hpp>
#include <hcomm/cpp/handle.hpp>
#include <initializer_list>
#include <span>

namespace hcomm {  // NOLINT(modernize-concat-nested-namespaces): that needs C++20.
inline namespace v1 {

// Tells a graph to use `to` wherever it now uses `from`.
template <Buffer From, OutputFor<From> To>
hcommRebinding_t rebinding(From&& from, To&& to) {
  detail::requireLength("to", detail::size(to), detail::size(from));
  return {detail::data(from), detail::data(to), detail::bytesIn(from)};
}

class Graph : public detail::Handle<hcommGraph_t> {
 public:
  Graph() = default;

  // Captures what `issue` puts on the stream. The capture ends even if it throws.
  Graph(hcommStream_t stream, std::invocable auto&& issue) {
    hcommGraph_t* const graph = acquire(hcommGraphDestroy);
    check(hcommStreamBeginCapture(stream));
    try {
      issue();
    } catch (...) {
      hcommStreamEndCapture(stream, graph);
      throw;
    }
    check(hcommStreamEndCapture(stream, graph));
  }

  void launch(hcommStream_t stream = nullptr) const { check(hcommGraphLaunch(get(), stream)); }

  void rebind(std::span<const hcommRebinding_t> rebindings) const {
    check(hcommGraphRebind(get(), rebindings.data(), rebindings.size()));
  }
  void rebind(std::initializer_list<hcommRebinding_t> rebindings) const {
    rebind(std::span(rebindings));
  }
};

}  // namespace v1
}  // namespace hcomm

#endif
