// A kernel's mistakes, each reported with the kernel, the block and the source line.
#include <functional>

#include "runtime/kernel/numbers.h"

namespace hcomm::test {
namespace {

using namespace kernel;

// What a block has before it goes wrong.
struct BlockState {
  BlockState() {
    pipe.InitBuffer(queue, 2, 64 * sizeof(float));
    pipe.InitBuffer(buffer, 64 * sizeof(float));
    local = buffer.Get<float>();
  }

  TPipe pipe;
  TQue<TPosition::VECIN, 1> queue;
  TBuf<> buffer;
  LocalTensor<float> local;
  std::vector<float> memory = std::vector<float>(100);
  GlobalTensor<float> global = tensorOf(memory);
};

using BlockBody = std::function<void(BlockState&)>;

// Block 5 of 8 runs the body, while the others wait for it.
hcommResult_t runInBlock(const BlockBody& body, bool checked) {
  return resultOf({.name = "faulty", .blocks = 8, .checked = checked}, [&] {
    BlockState state;
    if (GetBlockIdx() == 5) body(state);
    SyncAll();
  });
}

int markedLine = 0;
#define MARKED(statement) (markedLine = __LINE__, (statement))

enum class Found { kAlways, kWhenChecked };

void expectFault(Found found, const std::string& operation, const std::string& reason,
                 const BlockBody& body) {
  SCOPED_TRACE(reason);
  EXPECT_FAILS(runInBlock(body, true), hcommInvalidUsage, "kernel \"faulty\", block 5 of 8",
               operation + " at \"" + __FILE__ + ":" + std::to_string(markedLine) + "\"", reason);
  EXPECT_EQ(runInBlock(body, false), found == Found::kAlways ? hcommInvalidUsage : hcommSuccess);
}

TEST(KernelFaults, LocalBufferOverflow) {
  constexpr size_t kLeft = kLocalBytes - 3 * 256;
  EXPECT_OK(runInBlock([](BlockState& s) { s.pipe.InitBuffer(s.buffer, kLeft); }, true));
  expectFault(Found::kAlways, "InitBuffer", "overflows: 195841 bytes are asked for, and 195840 of",
              [](BlockState& s) { MARKED(s.pipe.InitBuffer(s.buffer, kLeft + 1)); });
  expectFault(Found::kAlways, "InitBuffer", "the local buffer overflows",
              [](BlockState& s) { MARKED(s.pipe.InitBuffer(s.queue, 2, kLocalBytes / 2)); });
  expectFault(Found::kAlways, "InitBuffer", "the local buffer overflows",
              [](BlockState& s) { MARKED(s.pipe.InitBuffer(s.buffer, SIZE_MAX)); });
}

TEST(KernelFaults, CopyOutOfBounds) {
  const auto expect = [](const char* reason, const BlockBody& body) {
    expectFault(Found::kAlways, "DataCopy", reason, body);
  };
  expect("out of bounds: it needs 65 elements of the destination, which has 64",
         [](BlockState& s) { MARKED(DataCopy(s.local, s.global, 65)); });
  expect("64 elements of the source, which has 63",
         [](BlockState& s) { MARKED(DataCopy(s.local, s.global[37], 64)); });
  expect("1 elements of the destination, which has 0",
         [](BlockState& s) { MARKED(DataCopy(s.global[1000], s.local, 1)); });
  expect("out of bounds",
         [](BlockState& s) { MARKED(DataCopy(s.local, s.global, SIZE_MAX / 4 + 2)); });
  static constexpr DataCopyParams kOneTooFar{3, 9, 9, 46}, kWrapping{3, 1, 1, SIZE_MAX / 2 + 1};
  expect("101 elements of the source",
         [](BlockState& s) { MARKED(DataCopy(s.local, s.global, kOneTooFar)); });
  expect("out of bounds", [](BlockState& s) { MARKED(DataCopy(s.local, s.global, kWrapping)); });
}

TEST(KernelFaults, BadOperands) {
  expectFault(Found::kAlways, "Add", "out of bounds",
              [](BlockState& s) { MARKED(Add(s.global, s.global, s.local, 65)); });
  expectFault(Found::kAlways, "Relu", "overlaps a source in part",
              [](BlockState& s) { MARKED(Relu(s.local[1], s.local, 8)); });
  static constexpr MmadParams kSquare{4, 4, 4};
  expectFault(Found::kAlways, "Mmad", "overlaps a source",
              [](BlockState& s) { MARKED(Mmad(s.local, s.local, s.global, kSquare)); });
  expectFault(Found::kAlways, "GetValue", "out of bounds",
              [](BlockState& s) { MARKED(s.local.GetValue(64)); });
  expectFault(Found::kAlways, "Assert", R"("two\nlines")",
              [](BlockState&) { MARKED(Assert(false, "two\nlines")); });
}

TEST(KernelFaults, QueueUsedOutOfOrder) {
  const auto expect = [](const char* operation, const char* reason, const BlockBody& body) {
    expectFault(Found::kAlways, operation, std::string("out of order: ") + reason, body);
  };
  expect("DeQue", "it is empty", [](BlockState& s) { MARKED(s.queue.DeQue<float>()); });
  expect("AllocTensor", "it has had no InitBuffer", [](BlockState&) {
    TQue<TPosition::VECOUT, 1> bare;
    MARKED(bare.AllocTensor<float>());
  });
  expect("AllocTensor", "all 2 of its buffers", [](BlockState& s) {
    for (int time = 0; time < 3; ++time) MARKED(s.queue.AllocTensor<float>());
  });
  expect("EnQue", "the tensor did not come from it",
         [](BlockState& s) { MARKED(s.queue.EnQue(s.local)); });
  expect("EnQue", "it is full", [](BlockState& s) {
    for (int time = 0; time < 2; ++time) MARKED(s.queue.EnQue(s.queue.AllocTensor<float>()));
  });
  expect("EnQue", "EnQue must follow AllocTensor, not DeQue", [](BlockState& s) {
    s.queue.EnQue(s.queue.AllocTensor<float>());
    const auto tensor = s.queue.DeQue<float>();
    MARKED(s.queue.EnQue(tensor));
  });
  expect("FreeTensor", "FreeTensor must follow DeQue or AllocTensor, not EnQue", [](BlockState& s) {
    const auto tensor = s.queue.AllocTensor<float>();
    s.queue.EnQue(tensor);
    MARKED(s.queue.FreeTensor(tensor));
  });
  expect("FreeTensor", "FreeTensor must follow DeQue or AllocTensor, not FreeTensor",
         [](BlockState& s) {
           const auto tensor = s.queue.AllocTensor<float>();
           for (int time = 0; time < 2; ++time) MARKED(s.queue.FreeTensor(tensor));
         });
  expectFault(Found::kWhenChecked, "EnQue", "at its end: the queue is used out of order",
              [](BlockState& s) { MARKED(s.queue.EnQue(s.queue.AllocTensor<float>())); });
  expectFault(Found::kWhenChecked, "Relu", "uses a tensor after FreeTensor", [](BlockState& s) {
    const auto stale = s.queue.AllocTensor<float>();
    s.queue.FreeTensor(stale);
    s.queue.AllocTensor<float>();
    MARKED(Relu(s.local, stale, 8));
  });
}

TEST(KernelFaults, TensorUsedBeforeTheWaitThatCoversIt) {
  const auto expect = [](const char* operation, const char* reason, const BlockBody& body) {
    expectFault(Found::kWhenChecked, operation, reason, body);
  };
  const char* const early = "reads a tensor before the wait that covers it: DataCopy at";
  expect("Relu", early, [](BlockState& s) {
    DataCopy(s.local, s.global, 64);
    MARKED(Relu(s.global, s.local[63], 1));
  });
  expect("Relu", "before the wait that covers it: no DeQue has followed EnQue", [](BlockState& s) {
    const auto tensor = s.queue.AllocTensor<float>();
    DataCopy(tensor, s.global, 64);
    s.queue.EnQue(tensor);
    MARKED(Relu(s.local, tensor, 64));
  });
  expect("Relu", early, [](BlockState& s) {  // The flag was set too soon.
    SetFlag<HardEvent::MTE2_V>(0);
    DataCopy(s.local, s.global, 64);
    WaitFlag<HardEvent::MTE2_V>(0);
    MARKED(Relu(s.local, s.local, 64));
  });
  expect("GetValue", "HardEvent::MTE2_S", [](BlockState& s) {  // Another pipe has waited.
    DataCopy(s.local, s.global, 64);
    SetFlag<HardEvent::MTE2_V>(0);
    WaitFlag<HardEvent::MTE2_V>(0);
    MARKED(s.local.GetValue(3));
  });
  expect("DataCopy", "HardEvent::V_MTE3", [](BlockState& s) {
    Duplicate(s.local, 1, 64);
    PipeBarrier<PIPE_MTE2>();
    MARKED(DataCopy(s.global, s.local, 64));
  });
  expect("DataCopy", "writes a tensor before the wait that covers it", [](BlockState& s) {
    DataCopy(s.global, s.local, 64);
    MARKED(DataCopy(s.local, s.global, 64));
  });
}

TEST(KernelFaults, FlagsOutOfStep) {
  expectFault(Found::kAlways, "WaitFlag", "event 1 of V_S is not set", [](BlockState&) {
    SetFlag<HardEvent::V_S>(0);
    MARKED(WaitFlag<HardEvent::V_S>(1));
  });
  expectFault(Found::kAlways, "SetFlag", "still set", [](BlockState&) {
    for (int time = 0; time < 2; ++time) MARKED(SetFlag<HardEvent::V_S>(0));
  });
  expectFault(Found::kAlways, "SetFlag", "the events are 0 to 7",
              [](BlockState&) { MARKED(SetFlag<HardEvent::V_S>(8)); });
  expectFault(Found::kWhenChecked, "SetFlag", "nothing has waited",
              [](BlockState&) { MARKED(SetFlag<HardEvent::V_S>(0)); });
}

TEST(CheckedMode, AcceptsWaitsThatDoCover) {
  const auto body = [](BlockState& s) {
    EXPECT_TRUE(std::isnan(s.local.GetValue(63)));  // Nothing has written it.
    s.memory[1] = 4;
    DataCopy(s.local, s.global, 32);
    Duplicate(s.local[32], 2, 32);  // Beside the copy.
    SetFlag<HardEvent::MTE2_V>(7);
    WaitFlag<HardEvent::MTE2_V>(7);
    Add(s.local[32], s.local[32], s.local, 32);
    SetFlag<HardEvent::V_MTE3>(0);
    WaitFlag<HardEvent::V_MTE3>(0);
    DataCopy(s.global, s.local, 64);  // The vector pipe's wait covers the first copy too.
    PipeBarrier<PIPE_MTE3>();
    DataCopy(s.local, s.global[33], 1);
    PipeBarrier<PIPE_ALL>();
    EXPECT_EQ(s.local.GetValue(0), 6);
  };
  EXPECT_OK(runInBlock(body, true));
}

TEST(CheckedMode, CanBeSetFromTheEnvironment) {
  runProcesses({.ranks = 1}, [](int) {
    const auto body = [](BlockState&) { SetFlag<HardEvent::V_S>(0); };
    setenv("HCOMM_KERNEL_CHECK", "1", 1);
    EXPECT_FAILS(runInBlock(body, false), hcommInvalidUsage, "nothing has waited");
    setenv("HCOMM_KERNEL_CHECK", "yes", 1);
    EXPECT_FAILS(runInBlock(body, false), hcommInvalidArgument, "HCOMM_KERNEL_CHECK");
  });
}

}  // namespace
}  // namespace hcomm::test
