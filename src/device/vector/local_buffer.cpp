#include "device/vector/local_buffer.h"

#include <algorithm>
#include <cstring>

#include "device/vector/fault.h"

namespace hcomm::vector {

void LocalBuffer::reset(bool checked) {
  taken_ = 0;
  checked_ = checked;
  queues_.clear();
}

Extent LocalBuffer::extentOf(const void* start, size_t bytes) const {
  const size_t offset = offsetOf(start);
  if (offset > taken_ || bytes > taken_ - offset) {
    fault("a tensor lies in a part of the local buffer that InitBuffer has not given out");
  }
  return {static_cast<uint32_t>(offset), static_cast<uint32_t>(offset + bytes)};
}

hcommTensor_t LocalBuffer::tensorOf(Extent extent) const {
  return {memory_->bytes + extent.begin, extent.end - extent.begin};
}

hcommTensor_t LocalBuffer::take(size_t bytes) {
  if (bytes > kBytes - taken_) {
    fault("the local buffer overflows: {} bytes are asked for, and {} of its {} are left", bytes,
          kBytes - taken_, kBytes);
  }
  std::byte* const start = memory_->bytes + taken_;
  if (checked_) std::memset(start, 0xff, bytes);
  taken_ += roundUp(bytes, kCacheLine);
  return {start, bytes};
}

int LocalBuffer::addQueue(int buffers, size_t bytes, int depth) {
  if (buffers < 1 || bytes < 1 || depth < 1) {
    fault("a queue cannot have {} buffers of {} bytes and a depth of {}", buffers, bytes, depth);
  }
  Queue queue{.depth = depth};
  for (int buffer = 0; buffer < buffers; ++buffer) {
    queue.buffers.push_back({extentOf(take(bytes).data, bytes)});
  }
  queues_.push_back(std::move(queue));
  return static_cast<int>(queues_.size()) - 1;
}

LocalBuffer::Queue& LocalBuffer::queueAt(int queue) {
  if (static_cast<size_t>(queue) >= queues_.size()) {
    fault("the queue is used out of order: it has had no InitBuffer");
  }
  return queues_[queue];
}

LocalBuffer::Buffer& LocalBuffer::bufferOf(Queue& queue, hcommTensor_t tensor) const {
  for (Buffer& buffer : queue.buffers) {
    if (buffer.extent.begin == offsetOf(tensor.data)) return buffer;
  }
  fault("the queue is used out of order: the tensor did not come from it");
}

LocalBuffer::Buffer* LocalBuffer::oldest(Queue& queue, State state) {
  Buffer* found = nullptr;
  for (Buffer& buffer : queue.buffers) {
    if (buffer.state == state && (found == nullptr || buffer.since < found->since)) found = &buffer;
  }
  return found;
}

LocalBuffer::Buffer* LocalBuffer::firstFree(Queue& queue) {
  const auto found = std::ranges::find(queue.buffers, State::kFree, &Buffer::state);
  return found == queue.buffers.end() ? nullptr : &*found;
}

void LocalBuffer::move(Buffer& buffer, State state, const hcommSite_t& site) {
  buffer.state = state;
  buffer.since = ++moves_;
  buffer.site.operation = site.operation;
  // A wide load of what the caller has just stored would wait for every store before it.
  if (checked_) buffer.site = site;
}

hcommTensor_t LocalBuffer::allocTensor(int queue, const hcommSite_t& site) {
  Queue& from = queueAt(queue);
  // Reusing the first free buffer saves cache. Checked launches rotate, to expose stale tensors.
  Buffer* const buffer = checked_ ? oldest(from, State::kFree) : firstFree(from);
  if (buffer == nullptr) {
    fault("the queue is used out of order: all {} of its buffers are still waiting for FreeTensor",
          from.buffers.size());
  }
  move(*buffer, State::kAllocated, site);
  return tensorOf(buffer->extent);
}

void LocalBuffer::enQue(int queue, hcommTensor_t tensor, const hcommSite_t& site) {
  Queue& into = queueAt(queue);
  Buffer& buffer = bufferOf(into, tensor);
  if (buffer.state != State::kAllocated) {
    fault("the queue is used out of order: EnQue must follow AllocTensor, not {}",
          describe(buffer.site));
  }
  if (into.queued == into.depth) {
    fault("the queue is used out of order: it is full, at its depth of {}", into.depth);
  }
  ++into.queued;
  move(buffer, State::kQueued, site);
}

hcommTensor_t LocalBuffer::deQue(int queue, const hcommSite_t& site) {
  Queue& from = queueAt(queue);
  Buffer* const buffer = oldest(from, State::kQueued);
  if (buffer == nullptr) fault("the queue is used out of order: it is empty");
  --from.queued;
  move(*buffer, State::kDequeued, site);
  return tensorOf(buffer->extent);
}

void LocalBuffer::freeTensor(int queue, hcommTensor_t tensor, const hcommSite_t& site) {
  Buffer& buffer = bufferOf(queueAt(queue), tensor);
  if (buffer.state == State::kFree || buffer.state == State::kQueued) {
    fault("the queue is used out of order: FreeTensor must follow DeQue or AllocTensor, not {}",
          describe(buffer.site));
  }
  move(buffer, State::kFree, site);
}

void LocalBuffer::requireInHand(Extent extent) const {
  for (const Queue& queue : queues_) {
    for (const Buffer& buffer : queue.buffers) {
      if (!buffer.extent.overlaps(extent)) continue;
      if (buffer.state == State::kQueued) {
        fault("it uses a tensor before the wait that covers it: no DeQue has followed {}",
              describe(buffer.site));
      }
      if (buffer.state == State::kFree) fault("it uses a tensor after {}", describe(buffer.site));
    }
  }
}

void LocalBuffer::requireQueuesEmpty() const {
  for (const Queue& queue : queues_) {
    for (const Buffer& buffer : queue.buffers) {
      if (buffer.state != State::kQueued) continue;
      fault("the queue is used out of order: no DeQue has followed {}", describe(buffer.site));
    }
  }
}

}  // namespace hcomm::vector
