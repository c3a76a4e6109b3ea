// Launches the kernel of AllReduceAddRmsNorm.
#include <bit>

#include "device/scheduler.h"
#include "device/vector/launch.h"
#include "runtime/kernel/kernel_operation.h"
#include "runtime/streams/issue.h"

namespace hcomm::runtime {
namespace {

void checkOverlaps(const AddRmsNormTiling& call) {
  const auto requireApart = [](Bytes a, Bytes b, const char* names) {
    if (overlap(a, b)) fail(hcommInvalidArgument, "{} overlap; only output may equal input", names);
  };
  requireApart(call.residual, call.input, "residual and input");
  requireApart(call.residual, call.weight, "residual and weight");
  requireApart(call.residual, call.output, "residual and output");
  requireApart(call.output, call.weight, "output and weight");
  if (call.output.data() != call.input.data()) {
    requireApart(call.output, call.input, "output and input");
  }
}

// Every rank makes the same choice, because it depends only on values that they agree on.
void chooseChunks(AddRmsNormTiling& call, DataType type, const ops::Tuning& tuning) {
  const int ranks = tuning.machine.ranks;
  call.twoShot = ranks > 1 && call.input.size() >= tuning.twoShotFrom;
  call.beyondCache = call.residual.size() + call.output.size() >= tuning.streamedFrom;
  const uint64_t slots = call.twoShot ? ranks : 1;
  const uint64_t needed = roundUp(ceilDiv(call.input.size(), slots), kCacheLine);
  call.slot = std::min(needed, tuning.chunkBytes(slots, 0)) / sizeOf(type);
}

std::string describeFused(Signature signature, const vector::CallArgs& callArgs) {
  const auto [hidden, epsilon] = callArgs.numbers;
  return fmt::format("AllReduceAddRmsNorm(count {}, hidden {}, epsilon {}, {})", signature.count(),
                     hidden, std::bit_cast<float>(static_cast<uint32_t>(epsilon)),
                     nameOf(signature.type()));
}

vector::Kernel fusedKernel(const AddRmsNormTiling& call, hcommDataType_t type, int ranks) {
  const DataType element = checkedType(type);
  return {.name = "AllReduceAddRmsNorm",
          .function = addRmsNormKernel(type),
          .arguments = &call,
          .signature = {Collective::kKernel, call.count, element, ReduceOp::kSum, 0},
          .callArgs = {{call.hidden, std::bit_cast<uint32_t>(call.epsilon)}},
          .describe = describeFused,
          .stagingBytes = call.stagedElements(ranks) * sizeOf(element)};
}

class FusedOperation final : public KernelOperation {
 public:
  FusedOperation(std::shared_ptr<Communicator> owner, const AddRmsNormTiling& call,
                 hcommDataType_t type)
      : KernelOperation(std::move(owner)), call_(call), type_(type) {
    kernel = fusedKernel(call_, type, communicator->self().ranks);
  }

  std::shared_ptr<Operation> rebound(const Rebinder& rebinder) override {
    const DataType element = kernel.signature.type();
    AddRmsNormTiling call = call_;
    call.input = rebinder(call.input, element);
    call.weight = rebinder(call.weight, element);
    call.residual = rebinder(call.residual, element);
    call.output = rebinder(call.output, element);
    checkOverlaps(call);
    return std::make_shared<FusedOperation>(communicator, call, type_);
  }

 private:
  const AddRmsNormTiling call_;
  const hcommDataType_t type_;
};

}  // namespace

void issueAddRmsNorm(AddRmsNormTiling call, hcommDataType_t type, hcommComm_t comm,
                     hcommStream_t stream) {
  checkOverlaps(call);

  std::shared_ptr<Operation> operation;
  {
    const Communicators::Held held(comm);
    held->requireOneHost("AllReduceAddRmsNorm");
    held->devComm().errorState.require();
    chooseChunks(call, checkedType(type), held->planner().tuning());
    if (isBlocking(stream)) {
      const vector::Kernel kernel = fusedKernel(call, type, held->self().ranks);
      vector::CollectiveLaunch launch(held->devComm(), kernel);
      return device::driveToEnd(launch);
    }
    operation = std::make_shared<FusedOperation>(held->shared_from_this(), call, type);
  }
  issue(std::move(operation), stream);
}

}  // namespace hcomm::runtime
