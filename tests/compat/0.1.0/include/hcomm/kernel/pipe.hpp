// The block's local buffer, and the queues and flags that order its pipes.
#ifndef HCOMM_KERNEL_PIPE_HPP
#define HCOMM_KERNEL_PIPE_HPP

#include <hcomm/kernel/tensor.hpp>

// NOLINTBEGIN(readability-identifier-naming): the language keeps Ascend C's names.
namespace hcomm::kernel {

inline constexpr size_t kLocalBytes = HCOMM_KERNEL_LOCAL_BYTES;

// Says what a buffer is for. All three lie in the one local buffer, and behave alike.
enum class TPosition { VECIN, VECOUT, VECCALC };

// Hands buffers from one pipe to the next, first in, first out. Up to `depth` can be queued.
template <TPosition position, int depth>
class TQue {
 public:
  // A free buffer. Whatever used it before has finished.
  template <class T>
  LocalTensor<T> AllocTensor(Site site = Site::Here()) {
    return Take<T>("AllocTensor", site, hcommKernelAllocTensor);
  }

  // Gives up an allocated buffer until DeQue returns it.
  template <class T>
  void EnQue(const LocalTensor<T>& tensor, Site site = Site::Here()) {
    detail::call("EnQue", site, hcommKernelEnQue, queue_, tensor.Raw());
  }

  // The oldest queued buffer. Whatever used it before its EnQue has finished.
  template <class T>
  LocalTensor<T> DeQue(Site site = Site::Here()) {
    return Take<T>("DeQue", site, hcommKernelDeQue);
  }

  template <class T>
  void FreeTensor(const LocalTensor<T>& tensor, Site site = Site::Here()) {
    detail::call("FreeTensor", site, hcommKernelFreeTensor, queue_, tensor.Raw());
  }

 private:
  friend class TPipe;

  template <class T, class Entry>
  LocalTensor<T> Take(const char* operation, Site site, Entry entry) {
    hcommTensor_t raw{};
    detail::call(operation, site, entry, queue_, &raw);
    return LocalTensor<T>(raw);
  }

  int queue_ = -1;
};

// A buffer for temporaries. Between pipes, it needs flags or a barrier.
template <TPosition position = TPosition::VECCALC>
class TBuf {
 public:
  template <class T>
  LocalTensor<T> Get() const {
    return LocalTensor<T>(buffer_);
  }

 private:
  friend class TPipe;

  hcommTensor_t buffer_{};
};

// Shares out the local buffer, in whole cache lines, until the block ends.
class TPipe {
 public:
  // Two buffers make a queue double-buffered.
  template <TPosition position, int depth>
  void InitBuffer(TQue<position, depth>& queue, int buffers, size_t bytes,
                  Site site = Site::Here()) {
    detail::call("InitBuffer", site, hcommKernelInitQueue, buffers, bytes, depth, &queue.queue_);
  }

  template <TPosition position>
  void InitBuffer(TBuf<position>& buffer, size_t bytes, Site site = Site::Here()) {
    detail::call("InitBuffer", site, hcommKernelInitBuffer, bytes, &buffer.buffer_);
  }
};

inline constexpr hcommPipe_t PIPE_S = hcommPipeScalar;
inline constexpr hcommPipe_t PIPE_V = hcommPipeVector;
inline constexpr hcommPipe_t PIPE_MTE2 = hcommPipeCopyIn;
inline constexpr hcommPipe_t PIPE_MTE3 = hcommPipeCopyOut;
inline constexpr hcommPipe_t PIPE_ALL = hcommPipeAll;

// The pipe that sets a flag, then the pipe that waits for it: a hexadecimal digit each.
enum class HardEvent {
  S_V = 0x01,
  S_MTE2 = 0x02,
  S_MTE3 = 0x03,
  V_S = 0x10,
  V_MTE2 = 0x12,
  V_MTE3 = 0x13,
  MTE2_S = 0x20,
  MTE2_V = 0x21,
  MTE2_MTE3 = 0x23,
  MTE3_S = 0x30,
  MTE3_V = 0x31,
  MTE3_MTE2 = 0x32,
};

namespace detail {

template <class Entry>
void callWithPipes(const char* operation, Site site, Entry entry, HardEvent event, int id) {
  const int pipes = static_cast<int>(event);
  call(operation, site, entry, static_cast<hcommPipe_t>(pipes / 16),
       static_cast<hcommPipe_t>(pipes % 16), id);
}

}  // namespace detail

// What the second pipe is given after WaitFlag follows what the first was given before SetFlag.
// Each HardEvent has the ids 0 to 7, and each set needs one wait.
template <HardEvent event>
void SetFlag(int id, Site site = Site::Here()) {
  detail::callWithPipes("SetFlag", site, hcommKernelSetFlag, event, id);
}

template <HardEvent event>
void WaitFlag(int id, Site site = Site::Here()) {
  detail::callWithPipes("WaitFlag", site, hcommKernelWaitFlag, event, id);
}

// Waits until the pipe has finished all that it was given.
template <hcommPipe_t pipe>
void PipeBarrier(Site site = Site::Here()) {
  detail::call("PipeBarrier", site, hcommKernelPipeBarrier, pipe);
}

}  // namespace hcomm::kernel
// NOLINTEND(readability-identifier-naming)

#endif
