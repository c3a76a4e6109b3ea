// hcomm for C++20: handles that own, buffers that know their type and length, and exceptions.
//
// Each call means what its namesake in <hcomm/hcomm.h> means. Every handle converts to its C type,
// so the two interfaces mix. A call without a stream blocks.
#ifndef HCOMM_HCOMM_HPP
#define HCOMM_HCOMM_HPP

#include <hcomm/hcomm.h>

#include <bit>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <initializer_list>
#include <memory>
#include <ranges>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

// The library's own classes are in `hcomm` too, and must not share a symbol with any of these.
namespace hcomm {
inline namespace v1 {

// ---- Errors ----

class Exception : public std::runtime_error {
 public:
  Exception(hcommResult_t result, const std::string& cause)
      : std::runtime_error(hcommGetErrorString(result) + (": " + cause)), result_(result) {}

  hcommResult_t result() const { return result_; }

 private:
  hcommResult_t result_;
};

// Throws unless a C call succeeded. With its communicator, the message also names the rank.
inline void check(hcommResult_t result, hcommComm_t comm = nullptr) {
  if (result == hcommSuccess) [[likely]] {
    return;
  }
  // A refusal never sticks, so the communicator's error would be about some earlier call.
  throw Exception(result, hcommGetLastError(result == hcommInvalidArgument ? nullptr : comm));
}

// ---- Elements and buffers ----

// The bits of a float type that C++20 lacks.
template <class Bits, hcommDataType_t>
struct Encoded {
  Bits bits;
};

using Float16 = Encoded<uint16_t, hcommFloat16>;
using Bfloat16 = Encoded<uint16_t, hcommBfloat16>;
using Float8e4m3 = Encoded<uint8_t, hcommFloat8e4m3>;
using Float8e5m2 = Encoded<uint8_t, hcommFloat8e5m2>;

namespace detail {

inline constexpr hcommDataType_t kNotAnElement = hcommNumTypes;

template <class T>
consteval hcommDataType_t builtInType() {
  if constexpr (std::integral<T> && !std::same_as<T, bool> && sizeof(T) <= sizeof(uint64_t)) {
    constexpr hcommDataType_t kSigned[] = {hcommInt8, hcommInt16, hcommInt32, hcommInt64};
    constexpr hcommDataType_t kUnsigned[] = {hcommUint8, hcommUint16, hcommUint32, hcommUint64};
    return (std::is_signed_v<T> ? kSigned : kUnsigned)[std::countr_zero(sizeof(T))];
  }
  if (std::same_as<T, float>) return hcommFloat32;
  if (std::same_as<T, double>) return hcommFloat64;
  return std::same_as<T, std::byte> ? hcommUint8 : kNotAnElement;
}

}  // namespace detail

// Specialise this to use a type of your own, such as a framework's half.
template <class T>
inline constexpr hcommDataType_t kDataTypeOf = detail::builtInType<T>();

template <class Bits, hcommDataType_t type>
inline constexpr hcommDataType_t kDataTypeOf<Encoded<Bits, type>> = type;

template <class T>
concept Element = (kDataTypeOf<T> != detail::kNotAnElement);

// A span, or a named array or vector. A temporary container would be gone before a queued call ran.
template <class R>
concept Buffer = std::ranges::contiguous_range<R> && std::ranges::sized_range<R> &&
    std::ranges::borrowed_range<R> && Element<std::ranges::range_value_t<R>>;

template <class R, class T>
concept BufferOf = Buffer<R> && std::same_as<std::ranges::range_value_t<R>, T>;

template <class R>
concept WritableBuffer = Buffer<R> && std::ranges::output_range<R, std::ranges::range_value_t<R>>;

template <class R, class Input>
concept OutputFor = WritableBuffer<R> && BufferOf<R, std::ranges::range_value_t<Input>>;

// Where each rank's part of a buffer lies, in elements.
struct Blocks {
  std::span<const size_t> counts;
  std::span<const size_t> offsets;
};

namespace detail {

using std::ranges::data;
using std::ranges::size;

template <Buffer R>
inline constexpr hcommDataType_t kTypeIn = kDataTypeOf<std::ranges::range_value_t<R>>;

size_t bytesIn(Buffer auto&& buffer) { return size(buffer) * sizeof(*data(buffer)); }

inline void requireLength(const char* name, size_t length, size_t needed) {
  if (length == needed) [[likely]] {
    return;
  }
  throw Exception(hcommInvalidArgument, name + (" has " + std::to_string(length)) +
                                            " elements, but needs " + std::to_string(needed));
}

inline void requireInside(const char* name, size_t length, size_t offset, size_t count) {
  if (count == 0 || (offset <= length && count <= length - offset)) [[likely]] {
    return;
  }
  throw Exception(hcommInvalidArgument, name + (" has " + std::to_string(length)) +
                                            " elements, too few for " + std::to_string(count) +
                                            " at offset " + std::to_string(offset));
}

inline bool finished(hcommResult_t result) {
  if (result != hcommInProgress) check(result);
  return result == hcommSuccess;
}

// ---- Ownership ----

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

// ---- Groups ----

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

// ---- Streams, events and graphs ----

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

// ---- Memory, windows and operators ----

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

// A reduction operator that multiplies this rank's input by a scalar before the sum.
class PreMulSum : public detail::Handle<hcommRedOp_t> {
 public:
  template <Element T>
  PreMulSum(hcommComm_t comm, T scalar)
      : PreMulSum(comm, &scalar, kDataTypeOf<T>, hcommScalarHostImmediate) {}

  // With std::cref(scalar), it is read each time that a call runs.
  template <Element T>
  PreMulSum(hcommComm_t comm, std::reference_wrapper<const T> scalar)
      : PreMulSum(comm, &scalar.get(), kDataTypeOf<T>, hcommScalarDevice) {}

  // For a type that is known only at run time.
  PreMulSum(hcommComm_t comm, const void* scalar, hcommDataType_t type,
            hcommScalarResidence_t residence) {
    const auto destroy = [comm](hcommRedOp_t raw) { hcommRedOpDestroy(raw, comm); };
    check(hcommRedOpCreatePreMulSum(acquire(destroy), const_cast<void*>(scalar), type, residence,
                                    comm),
          comm);
  }
};

// ---- Communicators ----

inline constexpr hcommConfig_t kDefaultConfig = HCOMM_CONFIG_INITIALIZER;

inline hcommUniqueId makeUniqueId() {
  hcommUniqueId id;
  check(hcommGetUniqueId(&id));
  return id;
}

// A buffer of the wrong length is refused with hcommInvalidArgument before anything is issued. One
// that only the root uses may be empty elsewhere.
class Communicator : public detail::Handle<hcommComm_t> {
 public:
  Communicator() = default;

  Communicator(int nranks, const hcommUniqueId& id, int rank,
               hcommConfig_t config = kDefaultConfig) {
    check(hcommCommInitRankConfig(slot(), nranks, id, rank, &config));
  }

  static Communicator fromEnv(hcommConfig_t config = kDefaultConfig) {
    Communicator comm;
    check(hcommCommInitFromEnvConfig(comm.slot(), &config));
    return comm;
  }

  // Every rank of a new communicator, in this process.
  static std::vector<Communicator> initAll(int nranks) {
    if (nranks < 1) throw Exception(hcommInvalidArgument, "a communicator needs at least one rank");
    const hcommUniqueId id = makeUniqueId();
    std::vector<Communicator> comms;
    {
      const Group group;
      for (int rank = 0; rank < nranks; ++rank) comms.emplace_back(nranks, id, rank);
    }
    return comms;
  }

  // For HCOMM_SPLIT_NOCOLOR the result is null.
  Communicator split(int color, int key, hcommConfig_t config = kDefaultConfig) const {
    Communicator child;
    require(hcommCommSplit(get(), color, key, child.slot(), &config));
    return child;
  }

  Communicator shrink(std::vector<int> excluded, int flags = HCOMM_SHRINK_DEFAULT,
                      hcommConfig_t config = kDefaultConfig) const {
    Communicator child;
    require(hcommCommShrink(get(), excluded.data(), static_cast<int>(excluded.size()), child.slot(),
                            &config, flags));
    return child;
  }

  void finalize() const { require(hcommCommFinalize(get())); }

  // Leaves this object untouched, so another thread may be using it. Later calls throw.
  void abort() const { check(hcommCommAbort(get())); }

  int rank() const { return query(hcommCommUserRank); }
  int size() const { return query(hcommCommCount); }
  hcommResult_t asyncError() const { return query(hcommCommGetAsyncError); }
  const char* lastEngine() const { return query(hcommCommGetLastEngine); }
  const char* lastAlgorithm() const { return query(hcommCommGetLastAlgorithm); }

  uint64_t counter(const char* name) const {
    uint64_t value = 0;
    require(hcommCommGetCounter(get(), name, &value));
    return value;
  }

  // -- Collectives --

  void barrier(hcommStream_t stream = nullptr) const { require(hcommBarrier(get(), stream)); }

  template <Buffer In, OutputFor<In> Out>
  void allReduce(In&& send, Out&& recv, hcommRedOp_t op = hcommSum,
                 hcommStream_t stream = nullptr) const {
    detail::requireLength("recv", detail::size(recv), detail::size(send));
    require(hcommAllReduce(detail::data(send), detail::data(recv), detail::size(send),
                           detail::kTypeIn<In>, op, get(), stream));
  }

  template <Buffer In, OutputFor<In> Out>
  void reduce(In&& send, Out&& recv, hcommRedOp_t op, int root,
              hcommStream_t stream = nullptr) const {
    if (rank() == root) detail::requireLength("recv", detail::size(recv), detail::size(send));
    require(hcommReduce(detail::data(send), detail::data(recv), detail::size(send),
                        detail::kTypeIn<In>, op, root, get(), stream));
  }

  template <Buffer In, OutputFor<In> Out>
  void broadcast(In&& send, Out&& recv, int root, hcommStream_t stream = nullptr) const {
    if (rank() == root) detail::requireLength("send", detail::size(send), detail::size(recv));
    require(hcommBroadcast(detail::data(send), detail::data(recv), detail::size(recv),
                           detail::kTypeIn<In>, root, get(), stream));
  }

  template <Buffer In, OutputFor<In> Out>
  void gather(In&& send, Out&& recv, int root, hcommStream_t stream = nullptr) const {
    if (rank() == root) {
      detail::requireLength("recv", detail::size(recv), detail::size(send) * size());
    }
    require(hcommGather(detail::data(send), detail::data(recv), detail::size(send),
                        detail::kTypeIn<In>, root, get(), stream));
  }

  template <Buffer In, OutputFor<In> Out>
  void scatter(In&& send, Out&& recv, int root, hcommStream_t stream = nullptr) const {
    if (rank() == root) {
      detail::requireLength("send", detail::size(send), detail::size(recv) * size());
    }
    require(hcommScatter(detail::data(send), detail::data(recv), detail::size(recv),
                         detail::kTypeIn<In>, root, get(), stream));
  }

  template <Buffer In, OutputFor<In> Out>
  void allGather(In&& send, Out&& recv, hcommStream_t stream = nullptr) const {
    detail::requireLength("recv", detail::size(recv), detail::size(send) * size());
    require(hcommAllGather(detail::data(send), detail::data(recv), detail::size(send),
                           detail::kTypeIn<In>, get(), stream));
  }

  template <Buffer In, OutputFor<In> Out>
  void reduceScatter(In&& send, Out&& recv, hcommRedOp_t op = hcommSum,
                     hcommStream_t stream = nullptr) const {
    detail::requireLength("send", detail::size(send), detail::size(recv) * size());
    require(hcommReduceScatter(detail::data(send), detail::data(recv), detail::size(recv),
                               detail::kTypeIn<In>, op, get(), stream));
  }

  template <Buffer In, OutputFor<In> Out>
  void alltoAll(In&& send, Out&& recv, hcommStream_t stream = nullptr) const {
    const size_t countPerPeer = detail::size(send) / size();
    detail::requireLength("send", detail::size(send), countPerPeer * size());
    detail::requireLength("recv", detail::size(recv), detail::size(send));
    require(hcommAlltoAll(detail::data(send), detail::data(recv), countPerPeer, detail::kTypeIn<In>,
                          get(), stream));
  }

  template <Buffer In, OutputFor<In> Out>
  void allGatherv(In&& send, Out&& recv, Blocks received, hcommStream_t stream = nullptr) const {
    requireBlocks("recv", detail::size(recv), received);
    require(hcommAllGatherv(detail::data(send), detail::size(send), detail::data(recv),
                            received.counts.data(), received.offsets.data(), detail::kTypeIn<In>,
                            get(), stream));
  }

  template <Buffer In, OutputFor<In> Out>
  void reduceScatterv(In&& send, Blocks sent, Out&& recv, hcommRedOp_t op = hcommSum,
                      hcommStream_t stream = nullptr) const {
    requireBlocks("send", detail::size(send), sent);
    require(hcommReduceScatterv(detail::data(send), sent.counts.data(), sent.offsets.data(),
                                detail::data(recv), detail::size(recv), detail::kTypeIn<In>, op,
                                get(), stream));
  }

  template <Buffer In, OutputFor<In> Out>
  void alltoAllv(In&& send, Blocks sent, Out&& recv, Blocks received,
                 hcommStream_t stream = nullptr) const {
    const hcommExchange_t e = exchange(send, sent, recv, received);
    require(hcommAlltoAllv(e.send, e.sendcounts, e.sdispls, e.recv, e.recvcounts, e.rdispls, e.type,
                           get(), stream));
  }

  // Describes an alltoAllv() for batchAlltoAllv(). It borrows the blocks as well as the buffers.
  template <Buffer In, OutputFor<In> Out>
  hcommExchange_t exchange(In&& send, Blocks sent, Out&& recv, Blocks received) const {
    requireBlocks("send", detail::size(send), sent);
    requireBlocks("recv", detail::size(recv), received);
    return {sizeof(hcommExchange_t), detail::data(send), sent.counts.data(),
            sent.offsets.data(),     detail::data(recv), received.counts.data(),
            received.offsets.data(), detail::kTypeIn<In>};
  }

  void batchAlltoAllv(std::span<const hcommExchange_t> exchanges,
                      hcommStream_t stream = nullptr) const {
    require(hcommBatchAlltoAllv(exchanges.data(), exchanges.size(), get(), stream));
  }

  // -- Sends and receives --

  void send(Buffer auto&& buffer, int peer, hcommStream_t stream = nullptr) const {
    sendTagged(buffer, peer, 0, stream);
  }

  void recv(WritableBuffer auto&& buffer, int peer, hcommStream_t stream = nullptr) const {
    recvTagged(buffer, peer, 0, nullptr, stream);
  }

  template <Buffer In>
  void sendTagged(In&& buffer, int peer, int tag, hcommStream_t stream = nullptr) const {
    require(hcommSendTagged(detail::data(buffer), detail::size(buffer), detail::kTypeIn<In>, peer,
                            tag, get(), stream));
  }

  template <WritableBuffer Out>
  void recvTagged(Out&& buffer, int peer, int tag, int* source = nullptr,
                  hcommStream_t stream = nullptr) const {
    require(hcommRecvTagged(detail::data(buffer), detail::size(buffer), detail::kTypeIn<Out>, peer,
                            tag, source, get(), stream));
  }

  // -- One-sided calls --

  // Unlike the C call's, this offset counts elements.
  template <Element T>
  void putSignal(BufferOf<T> auto&& buffer, int peer, const Window<T>& window, size_t offset,
                 int signalIndex = 0, hcommStream_t stream = nullptr) const {
    detail::requireInside("the window", window.size(), offset, detail::size(buffer));
    require(hcommPutSignal(detail::data(buffer), detail::size(buffer), kDataTypeOf<T>, peer, window,
                           offset * sizeof(T), signalIndex, 0, 0, get(), stream));
  }

  void signal(int peer, int signalIndex = 0, hcommStream_t stream = nullptr) const {
    require(hcommSignal(peer, signalIndex, 0, 0, get(), stream));
  }

  void waitSignal(int peer, int signalIndex = 0, int count = 1,
                  hcommStream_t stream = nullptr) const {
    hcommWaitSignalDesc_t wanted{count, peer, signalIndex, 0};
    require(hcommWaitSignal(1, &wanted, get(), stream));
  }

 private:
  hcommComm_t* slot() { return acquire(hcommCommDestroy); }

  void require(hcommResult_t result) const { check(result, get()); }

  template <class Answer>
  Answer query(hcommResult_t (*ask)(hcommComm_t, Answer*)) const {
    Answer answer{};
    require(ask(get(), &answer));
    return answer;
  }

  void requireBlocks(const char* name, size_t length, Blocks blocks) const {
    detail::requireLength("counts", blocks.counts.size(), size());
    detail::requireLength("offsets", blocks.offsets.size(), size());
    for (size_t peer = 0; peer < blocks.counts.size(); ++peer) {
      detail::requireInside(name, length, blocks.offsets[peer], blocks.counts[peer]);
    }
  }
};

}  // namespace v1
}  // namespace hcomm

#endif
