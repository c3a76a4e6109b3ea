#include "device/task_executor.h"

#include <cstring>

namespace hcomm::device {
namespace {

// For a few bytes, calling memcpy costs more than the copy. Two moves that overlap cover a range of
// sizes.
inline void copyBytes(std::byte* to, const std::byte* from, uint64_t bytes) {
  constexpr uint64_t kMove = 16;
  if (bytes - kMove <= kMove) {
    std::memcpy(to, from, kMove);
    std::memcpy(to + bytes - kMove, from + bytes - kMove, kMove);
  } else if (bytes != 0) {
    std::memcpy(to, from, bytes);
  }
}

}  // namespace

TaskExecutor::TaskExecutor(Lane& lane, Instruments& instruments)
    : lane_(lane),
      instruments_(instruments),
      sources_(lane.segment->ranks()),
      weights_(sources_.size()),
      outputs_(sources_.size() + 1) {}

// The task's length, counted as read and written so many times.
inline uint64_t TaskExecutor::moved(const Task& task, uint64_t reads, uint64_t writes) {
  const uint64_t bytes = valueOf(task.c);
  instruments_.add(Counter::kBytesRead, bytes * reads);
  instruments_.add(Counter::kBytesWritten, bytes * writes);
  return bytes;
}

inline void TaskExecutor::reduce(const Task& task) {
  const size_t ranks = sources_.size();
  const Operand* operand = &list_->operands[task.first];
  for (const std::byte*& source : sources_) source = addressOf(*operand++);
  for (size_t output = 0; output < task.outputs; ++output) outputs_[output] = addressOf(*operand++);
  if (list_->op == ReduceOp::kPreMulSum) [[unlikely]] {
    for (size_t rank = 0; rank < ranks; ++rank) weights_[rank] = lane_.rounds.factorOf(rank);
  }
  list_->fold({.count = moved(task, ranks, task.outputs) >> list_->elementShift,
               .sources = sources_,
               .outputs = {outputs_.data(), task.outputs},
               .weights = weights_.data(),
               .divisor = static_cast<uint32_t>(ranks),
               .streamed = task.streamed});
  if (task.streamed != 0) simd::fenceStreamedStores();
}

bool TaskExecutor::resume() { return instruments_.track == nullptr ? run<false>() : run<true>(); }

template <bool kTraced>
inline bool TaskExecutor::run() {
  transport::Rounds& rounds = lane_.rounds;
  const Task* const end = list_->tasks.data() + list_->tasks.size();
  const Task* task = next_;
  uint64_t executed = 0;
  uint64_t copied = 0;
  bool waiting = false;
  dropped_ = false;
  // The kinds that a small call needs are tested in turn, which predicts better than a jump table.
  for (; task != end; ++executed) {
    if (task->kind == TaskKind::kFixedCopy) {
      copied += task->c.constant;
      copyBytes(fixedAddressOf(task->a), fixedAddressOf(task->b), task->c.constant);
    } else if (task->kind == TaskKind::kWait) {
      waiting = !rounds.arrived();
      if (waiting) break;
      dropped_ = rounds.restartWith().has_value();
      if (dropped_) break;
    } else if (task->kind == TaskKind::kSignal) {
      rounds.signal();
    } else if (task->kind == TaskKind::kReduce) {
      reduce(*task);
    } else if (task->kind != TaskKind::kBranch) {
      runRare(*task);
    } else if (valueOf(task->a) >= valueOf(task->b)) {
      task = list_->tasks.data() + task->first;
      continue;
    }
    if (kTraced) trace(*task);
    ++task;
  }
  next_ = task;
  instruments_.add(Counter::kTasksExecuted, executed);
  instruments_.add(Counter::kBytesRead, copied);
  instruments_.add(Counter::kBytesWritten, copied);
  return !waiting;
}

// Arithmetic and single words are too brief to show, and count toward the next task.
void TaskExecutor::trace(const Task& task) const {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"copy", "copy", "streamed copy", "pull", "reduce", "signal", "wait"});
  const auto kind = static_cast<size_t>(task.kind);
  if (kind < kNames.size()) instruments_.track->lap(kNames[kind], valueOf(task.c));
}

void TaskExecutor::runRare(const Task& task) {
  switch (task.kind) {
    case TaskKind::kCopy: return copyBytes(addressOf(task.a), addressOf(task.b), moved(task, 1, 1));
    case TaskKind::kStreamCopy:
      simd::streamCopy(addressOf(task.a), addressOf(task.b), moved(task, 1, 1));
      return simd::fenceStreamedStores();
    case TaskKind::kPull:
      return lane_.readPeer(task.peer, addressOf(task.a), valueOf(task.b), moved(task, 1, 1));
    case TaskKind::kLocate: {
      const uint64_t place = lane_.rounds.placeOf(task.peer, static_cast<int>(task.a.constant));
      registers_[task.result] = toWord(lane_.windows.locate(place).address);
      return;
    }
    case TaskKind::kLoad: std::memcpy(&registers_[task.result], addressOf(task.a), kWord); return;
    case TaskKind::kStore: {
      const uint64_t word = valueOf(task.b);
      std::memcpy(addressOf(task.a), &word, kWord);
      return;
    }
    case TaskKind::kCompute:
      registers_[task.result] = evaluate(task.alu, valueOf(task.a), valueOf(task.b));
      return;
    case TaskKind::kExpect: return lane_.rounds.expect(task.peer, valueOf(task.a), valueOf(task.b));
    default: fail(hcommInternalError, "a task of unknown kind {}", static_cast<int>(task.kind));
  }
}

}  // namespace hcomm::device
