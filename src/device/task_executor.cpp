#include "device/task_executor.h"

#include <cstring>
#include <utility>

#include "core/overlap.h"
#include "device/rms_norm.h"
#include "device/simd/quantise.h"

namespace hcomm::device {

TaskExecutor::TaskExecutor(DeviceComm& devComm, Telemetry& telemetry)
    : devComm_(devComm),
      telemetry_(telemetry),
      sources_(devComm.segment->ranks() + 1),
      weights_(sources_.size()),
      outputs_(sources_.size() + 1) {}

// Returns the task's length, and counts it as read `reads` times and written `writes` times.
inline uint64_t TaskExecutor::moved(const Task& task, uint64_t reads, uint64_t writes) {
  const uint64_t bytes = valueOf(task.c);
  telemetry_.add(Counter::kBytesRead, bytes * reads);
  telemetry_.add(Counter::kBytesWritten, bytes * writes);
  return bytes;
}

// Works out a reduction's addresses, and touches none of them.
inline void TaskExecutor::prepareFold(const Task& task) {
  const size_t ranks = task.sources;
  const Operand* operand = &list_->operands[task.first];
  for (size_t source = 0; source < ranks; ++source) sources_[source] = addressOf(*operand++);
  for (size_t output = 0; output < task.outputs; ++output) outputs_[output] = addressOf(*operand++);
  if (list_->op == ReduceOp::kPreMulSum) [[unlikely]] {
    for (size_t rank = 0; rank < ranks; ++rank) {
      weights_[rank] = list_->factors ? addressOf(*list_->factors) + rank * kWord
                                      : devComm_.flags.factorOf(rank);
    }
  }
  fold_.count = valueOf(task.c) >> list_->elementShift;
  fold_.sources = {sources_.data(), ranks};
  fold_.outputs = {outputs_.data(), task.outputs};
  fold_.weights = weights_.data();
  fold_.divisor = ranks;
  fold_.streamed = task.streamed;
}

inline void TaskExecutor::reduce(const Task& task) {
  devComm_.threads.fold(list_->fold, fold_, moved(task, task.sources, task.outputs), list_->type);
  if (task.streamed != 0) simd::fenceStreamedStores();
}

void TaskExecutor::reducePartial(const Task& task) {
  const uint64_t partials = task.b.constant;
  const uint64_t widening = wideningOf(list_->type);
  const bool finishes = task.kind == TaskKind::kFinish;
  if (simd::hasPlainPartials(list_->type, list_->op)) {
    Task plain = task;
    plain.sources += partials;
    prepareFold(plain);
    if (plain.sources > 1 || plain.outputs > 1) return reduce(plain);
    return devComm_.threads.copy(outputs_[0], sources_[0], moved(task, 1, 1));
  }
  const Operand* operand = &list_->operands[task.first];
  const uint64_t bytes =
      moved(task, partials * widening + task.sources, finishes ? task.outputs : widening);
  simd::Fold fold{.count = bytes >> list_->elementShift,
                  .sources = {sources_.data(), partials == 2 ? 1U : task.sources},
                  .partialIn = partials != 0 ? addressOf(*operand++) : nullptr,
                  .weights = weights_.data()};
  for (size_t source = 0; source < fold.sources.size(); ++source) {
    sources_[source] = addressOf(*operand++);
    if (list_->factors) weights_[source] = addressOf(*list_->factors) + source * kWord;
  }
  for (size_t output = 0; output < task.outputs; ++output) outputs_[output] = addressOf(*operand++);
  if (finishes) {
    fold.outputs = {outputs_.data(), task.outputs};
    fold.divisor = devComm_.segment->ranks();
  } else {
    fold.partialOut = outputs_.front();
  }
  if (partials == 2) return simd::foldKernel(accumulatorOf(list_->type), mergerOf(list_->op))(fold);
  devComm_.threads.fold(list_->fold, fold, bytes, list_->type);
}

void TaskExecutor::streamCopy(const Task& task) {
  std::byte* const to = addressOf(task.a);
  const uint64_t bytes = moved(task, 1, 1);
  const bool stages = task.a.base == stageRegister(0) || task.a.base == stageRegister(1);
  if (stages && devComm_.flags.holdsStaging())
    return devComm_.threads.copy(to, addressOf(task.b), bytes);
  devComm_.threads.streamCopy(to, addressOf(task.b), bytes);
  simd::fenceStreamedStores();
}

void TaskExecutor::copyAndRefill(const Task& task) {
  std::byte* const to = addressOf(task.a);
  std::byte* const via = addressOf(task.b);
  const std::byte* const from = addressOf(list_->operands[task.first]);
  const uint64_t bytes = moved(task, 2, 2);
  const bool streamed = task.streamed != 0;
  const RankThreads& threads = devComm_.threads;
  if (threads.mayShare(bytes) || overlap({to, bytes}, {from, bytes})) {
    streamed ? threads.streamCopy(to, via, bytes) : threads.copy(to, via, bytes);
    threads.copy(via, from, bytes);
  } else {
    simd::copyAndRefill(to, via, from, bytes, streamed);
  }
  if (streamed) simd::fenceStreamedStores();
}

// Besides what the task names, it reads the residual twice, and writes that and the output.
void TaskExecutor::normalise(const Task& task) {
  auto* const output = toPointer<std::byte>(registers_[plan::kOutput]);
  RmsNorm norm(plan::NormTable::at(registers_[plan::kTable]), list_->type, output);
  if (task.kind == TaskKind::kCopyAndNorm) {
    return norm.replace(addressOf(task.b), addressOf(task.a) - output, moved(task, 2, 2));
  }
  prepareFold(task);
  norm.add({sources_.data(), task.sources}, task.outputs > 1 ? outputs_[1] : nullptr,
           outputs_[0] - output, moved(task, task.sources + 2, task.outputs + 1));
}

void TaskExecutor::quantise(const Task& task) {
  const QuantisedRow row{list_->quantisation, moved(task, 1, 0) >> list_->elementShift};
  telemetry_.add(Counter::kBytesWritten, row.bytes());
  simd::quantise(row, list_->type, addressOf(task.a), addressOf(task.b));
}

std::span<const plan::Term> TaskExecutor::termsOf(const Task& task) const {
  return {toPointer<const plan::Term>(valueOf(task.b)), valueOf(list_->operands[task.first])};
}

const std::byte* TaskExecutor::rowOf(const plan::Term& term) const {
  const uint64_t stages = registers_[stageRegister(0)] + devComm_.segment->layout().stage(0);
  return toPointer<const std::byte>((term.staged != 0 ? stages : registers_[plan::kInput]) +
                                    term.offset);
}

void TaskExecutor::weightedSum(const Task& task) {
  const std::span<const plan::Term> terms = termsOf(task);
  const uint64_t bytes = moved(task, terms.size(), 1);
  std::byte* const sum = addressOf(task.a);
  if (terms.empty()) {
    std::memset(sum, 0, bytes);
    return;
  }
  sources_.resize(std::max(sources_.size(), terms.size()));
  weights_.resize(sources_.size());
  for (size_t index = 0; index < terms.size(); ++index) {
    sources_[index] = rowOf(terms[index]);
    weights_[index] = reinterpret_cast<const std::byte*>(&terms[index].weight);
  }
  list_->fold({.count = bytes >> list_->elementShift,
               .sources = {sources_.data(), terms.size()},
               .outputs = {&sum, 1},
               .weights = weights_.data()});
}

bool TaskExecutor::resume() {
  if (telemetry_.track != nullptr || devComm_.linkChecker.enforced()) return run<true>();
  if (list_->tasks.size() != 1 || list_->tasks.front().kind != TaskKind::kCopy) return run<false>();
  // A message's copy is such a list, and takes less time than entering the loop.
  const Task& task = *next_++;
  dropped_ = false;
  telemetry_.add(Counter::kTasksExecuted);
  devComm_.threads.copy(addressOf(task.a), addressOf(task.b), moved(task, 1, 1));
  return true;
}

template <bool kWatched>
inline bool TaskExecutor::run() {
  transport::CollectiveFlags& flags = devComm_.flags;
  const Task* const end = list_->tasks.data() + list_->tasks.size();
  const Task* task = next_;
  uint64_t executed = 0;
  uint64_t copied = 0;
  bool waiting = false;
  bool prepared = false;
  dropped_ = false;
  // Only the kinds that a small call needs, or that steer the loop, are handled in it.
  for (; task != end; ++executed) {
    if (kWatched && devComm_.linkChecker.enforced()) checkLinks(*task);
    if (task->kind == TaskKind::kFixedCopy) {
      copied += task->c.constant;
      simd::copy(fixedAddressOf(task->a), fixedAddressOf(task->b), task->c.constant);
    } else if (task->kind == TaskKind::kWait || task->kind == TaskKind::kWaitFor) {
      if (task->kind == TaskKind::kWaitFor) [[unlikely]] {
        flags.waitFor(
            {static_cast<plan::PeerList>(task->first), static_cast<int32_t>(task->a.constant)});
      }
      // A reduction that comes next is made ready while the flags are on their way.
      prepared = task + 1 != end && task[1].kind == TaskKind::kReduce;
      if (prepared) prepareFold(task[1]);
      waiting = !flags.arrivesSoon();
      if (waiting) break;
      telemetry_.add(Counter::kFlagsRead, flags.flagsRead());
      dropped_ = flags.restartWith().has_value();
      if (dropped_) break;
    } else if (task->kind == TaskKind::kSignal) {
      flags.signal(task->first);
    } else if (task->kind == TaskKind::kReduce) {
      if (!std::exchange(prepared, false)) prepareFold(*task);
      reduce(*task);
    } else if (task->kind == TaskKind::kCopy) {
      copied += valueOf(task->c);
      devComm_.threads.copy(addressOf(task->a), addressOf(task->b), valueOf(task->c));
    } else if (task->kind == TaskKind::kLoad) {
      std::memcpy(&registers_[task->result], addressOf(task->a), kWord);
    } else if (task->kind == TaskKind::kAwait) {
      waiting = !pairFlags_->reached(static_cast<int>(valueOf(task->c)), addressOf(task->a),
                                     valueOf(task->b));
      if (waiting) break;
    } else if (task->kind != TaskKind::kBranch) {
      runRare(*task);
    } else if (valueOf(task->a) >= valueOf(task->b)) {
      task = list_->tasks.data() + task->first;
      continue;
    }
    if (kWatched && telemetry_.track != nullptr) trace(*task);
    ++task;
  }
  next_ = task;
  telemetry_.add(Counter::kTasksExecuted, executed);
  telemetry_.add(Counter::kBytesRead, copied);
  telemetry_.add(Counter::kBytesWritten, copied);
  return !waiting;
}

// Arithmetic and single words are too brief to show, and count toward the next task.
void TaskExecutor::trace(const Task& task) const {
  Track& track = *telemetry_.track;
  switch (task.kind) {
    case TaskKind::kCopy:
    case TaskKind::kFixedCopy: return track.lap("copy", valueOf(task.c));
    case TaskKind::kStreamCopy: return track.lap("streamed copy", valueOf(task.c));
    case TaskKind::kCopyAndRefill: return track.lap("copy and refill", valueOf(task.c));
    case TaskKind::kPull: return track.lap("pull", valueOf(task.c));
    case TaskKind::kReduce:
    case TaskKind::kReducePartial:
    case TaskKind::kFinish: return track.lap("reduce", valueOf(task.c));
    case TaskKind::kPut: return track.lap("put", valueOf(task.c));
    case TaskKind::kCopyAndNorm: return track.lap("copy and norm", valueOf(task.c));
    case TaskKind::kReduceAndNorm: return track.lap("reduce and norm", valueOf(task.c));
    case TaskKind::kQuantise: return track.lap("quantise", valueOf(task.c));
    case TaskKind::kWeightedSum: return track.lap("weighted sum", valueOf(task.c));
    case TaskKind::kSignal:
    case TaskKind::kPost: return track.lap("signal");
    case TaskKind::kWait:
    case TaskKind::kWaitFor:
    case TaskKind::kAwait: return track.lap("wait");
    default: return;
  }
}

// Before the task runs, so that an access across a missing link never happens.
void TaskExecutor::checkLinks(const Task& task) {
  transport::LinkChecker& linkChecker = devComm_.linkChecker;
  const uint64_t bytes = valueOf(task.c);
  switch (task.kind) {
    case TaskKind::kCopy:
    case TaskKind::kFixedCopy:
    case TaskKind::kStreamCopy:
    case TaskKind::kCopyAndNorm:
      linkChecker.countAccess(addressOf(task.a), bytes);
      return linkChecker.countAccess(addressOf(task.b), bytes);
    case TaskKind::kCopyAndRefill: return linkChecker.countAccess(addressOf(task.b), 2 * bytes);
    case TaskKind::kPull: return linkChecker.countAccess(task.peer, bytes);
    case TaskKind::kReduce:
    case TaskKind::kReduceAndNorm:
      for (size_t index = 0; index < task.sources + task.outputs; ++index) {
        linkChecker.countAccess(addressOf(list_->operands[task.first + index]), bytes);
      }
      return;
    case TaskKind::kReducePartial:
    case TaskKind::kFinish: {
      const size_t partials = task.b.constant, inputs = partials + task.sources;
      for (size_t index = 0; index < inputs + task.outputs; ++index) {
        const bool wide = index < partials || (index >= inputs && task.kind != TaskKind::kFinish);
        linkChecker.countAccess(addressOf(list_->operands[task.first + index]),
                                bytes * (wide ? wideningOf(list_->type) : 1));
      }
      return;
    }
    case TaskKind::kWeightedSum:
      for (const plan::Term& term : termsOf(task)) linkChecker.countAccess(rowOf(term), bytes);
      return;
    case TaskKind::kLoad:
    case TaskKind::kStore:
    case TaskKind::kPost:
    case TaskKind::kAwait: return linkChecker.require(addressOf(task.a));
    default: return;
  }
}

void TaskExecutor::runRare(const Task& task) {
  switch (task.kind) {
    case TaskKind::kStreamCopy: return streamCopy(task);
    case TaskKind::kCopyAndRefill: return copyAndRefill(task);
    case TaskKind::kPull:
      return devComm_.pull(task.peer, {addressOf(task.a), moved(task, 1, 1)}, valueOf(task.b),
                           telemetry_);
    case TaskKind::kReducePartial:
    case TaskKind::kFinish: return reducePartial(task);
    case TaskKind::kPut:
      return devComm_.put(static_cast<int>(valueOf(task.b)), {addressOf(task.a), valueOf(task.c)},
                          pairFlags_);
    case TaskKind::kCopyAndNorm:
    case TaskKind::kReduceAndNorm: return normalise(task);
    case TaskKind::kQuantise: return quantise(task);
    case TaskKind::kWeightedSum: return weightedSum(task);
    case TaskKind::kPost: return pairFlags_->post(addressOf(task.a), valueOf(task.b));
    case TaskKind::kLocate: {
      const uint64_t windowOffset =
          devComm_.flags.windowOffsetOf(task.peer, static_cast<int>(task.a.constant));
      registers_[task.result] = toWord(devComm_.windows.locate(windowOffset).address);
      return;
    }
    case TaskKind::kStore: {
      const uint64_t word = valueOf(task.b);
      std::memcpy(addressOf(task.a), &word, kWord);
      return;
    }
    case TaskKind::kCompute:
      registers_[task.result] = evaluate(task.alu, valueOf(task.a), valueOf(task.b));
      return;
    case TaskKind::kCheckCount:
      return devComm_.flags.checkCount(task.peer, valueOf(task.a), valueOf(task.b));
    default: fail(hcommInternalError, "a task of unknown kind {}", static_cast<int>(task.kind));
  }
}

}  // namespace hcomm::device
