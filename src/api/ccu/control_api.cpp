// C entry points: the CCU's control plane.
#include "api/ccu/boundary.h"
#include "core/quote.h"
#include "core/sized_struct.h"
#include "device/ccu/disassembler.h"
#include "engines/ccu/ccu_engine.h"
#include "runtime/ccu/ccu_context.h"
#include "runtime/ccu/instance.h"
#include "runtime/communicator.h"

using namespace hcomm;
using namespace hcomm::api;
using namespace hcomm::runtime;

namespace {

static_assert(HCOMM_CCU_DIES == ccu::kDies && HCOMM_CCU_CHANNEL_TAGS == ccu::kChannelsPerPeer);

// In the order of ccu::Resource.
constexpr ccu::PerResource<uint32_t hcommCcuResDesc_t::*> kDescFields{
    {&hcommCcuResDesc_t::instructions, &hcommCcuResDesc_t::variables, &hcommCcuResDesc_t::addresses,
     &hcommCcuResDesc_t::events, &hcommCcuResDesc_t::buffers, &hcommCcuResDesc_t::loopEngines,
     &hcommCcuResDesc_t::missions, &hcommCcuResDesc_t::cascCounters, &hcommCcuResDesc_t::channels}};

constexpr SizedStruct<hcommCcuResDesc_t> kDescStruct{48, HCOMM_CCU_RES_DESC_INITIALIZER,
                                                     "HCOMM_CCU_RES_DESC_INITIALIZER"};

hcommCcuResDesc_t toDesc(int die, const ccu::Amounts& amounts) {
  hcommCcuResDesc_t desc = kDescStruct.defaults;
  desc.die = die;
  for (size_t kind = 0; kind < amounts.size(); ++kind) desc.*kDescFields[kind] = amounts[kind];
  return desc;
}

CcuInstance::Needs sumOf(const hcommCcuResDesc_t* descs, size_t count) {
  if (count == 0) ccu::refuse(HCOMM_CCU_E_PARA, "an instance needs a descriptor");
  given(descs, "descs");
  CcuInstance::Needs needs;
  for (size_t index = 0; index < count; ++index) {
    const hcommCcuResDesc_t desc = kDescStruct.readAt(descs, index, "descs");
    const int die =
        checkedRange<int>(desc.die, HCOMM_CCU_ANY_DIE, ccu::kDies - 1, "a descriptor's die");
    std::optional<ccu::Amounts>& sum = die == HCOMM_CCU_ANY_DIE ? needs.back() : needs[die];
    if (!sum) sum.emplace();
    for (size_t kind = 0; kind < sum->size(); ++kind) {
      (*sum)[kind] =
          std::min<uint64_t>(uint64_t{(*sum)[kind]} + desc.*kDescFields[kind], UINT32_MAX);
    }
    (*sum)(ccu::Resource::kChannel) = 0;
  }
  return needs;
}

auto heldInstance(hcommCcuIns_t ins) {
  CcuSession::requireNone();
  return held(ins);
}

void writeListing(const ccu::LoadedKernel& kernel, char* text, size_t capacity, size_t* length) {
  const std::string listing = ccu::disassemble(kernel.code, kernel.symbols);
  given(length, "length");
  if (capacity != 0) {
    given(text, "text");
    text[listing.copy(text, capacity - 1)] = '\0';
  }
  *length = listing.size();
}

}  // namespace

hcommCcuResult_t hcommCcuChannelAcquire(hcommComm_t comm, int peer, int tag, int die,
                                        hcommCcuChannel_t* channel) {
  return guardedCcu(__func__, [&] {
    given(channel, "channel");
    const std::shared_ptr<Communicator> owner = found(comm);
    owner->requireOneHost("a CCU channel");
    checkedRank(peer, owner->self().ranks, "peer");
    *channel = owner->ccuContext().acquireChannel(
        owner, peer, checkedRange<int>(tag, 0, HCOMM_CCU_CHANNEL_TAGS - 1, "tag"),
        checkedRange<int>(die, 0, ccu::kDies - 1, "die"));
  });
}

hcommCcuResult_t hcommCcuChannelRelease(hcommCcuChannel_t channel) {
  return guardedCcu(__func__,
                    [&] { found(channel)->communicator->ccuContext().releaseChannel(channel); });
}

hcommCcuResult_t hcommCcuGetMemToken(hcommComm_t comm, const void* ptr, size_t bytes,
                                     uint64_t* token) {
  return guardedCcu(__func__, [&] {
    const std::byte& start = given(static_cast<const std::byte*>(ptr), "ptr");
    given(token, "token");
    if (bytes == 0 || toWord(ptr) + bytes < bytes) {
      ccu::refuse(HCOMM_CCU_E_PARA, "the range is empty, or runs past the end of memory");
    }
    *token = found(comm)->ccuContext().tokens().grant({&start, bytes});
  });
}

hcommCcuResult_t hcommCcuReleaseMemToken(hcommComm_t comm, uint64_t token) {
  return guardedCcu(__func__, [&] {
    const std::shared_ptr<Communicator> owner = found(comm);
    try {
      owner->ccuContext().tokens().release(token);
    } catch (const ccu::Refusal&) {
      throw;
    } catch (...) {  // Even then, the memory is the user's again on return.
      const Error firstError = owner->devComm().errorState.setError(currentError());
      owner->ccuContext().quiesce();
      throw Error(firstError);
    }
  });
}

hcommCcuResult_t hcommCcuKernelQueryResReq(hcommComm_t comm, hcommCcuKernelFn_t function,
                                           const void* arg, hcommCcuResDesc_t* needs) {
  return guardedCcu(__func__, [&] {
    CcuSession::requireNone();
    kDescStruct.requireSize(&given(needs, "needs"), "needs");
    const CcuDraft draft = CcuSession::record(*found(comm), "dry run", function, arg);
    hcommCcuResDesc_t desc = toDesc(draft.die().value_or(HCOMM_CCU_ANY_DIE), draft.recording.needs);
    desc.channels = draft.channels.size();
    kDescStruct.write(needs, desc, "needs");
  });
}

hcommCcuResult_t hcommCcuQueryRemainResDesc(hcommComm_t comm, int die,
                                            hcommCcuResDesc_t* remaining) {
  return guardedCcu(__func__, [&] {
    ccu::Die& asked = ccu::Die::number(checkedRange<int>(die, 0, ccu::kDies - 1, "die"));
    given(remaining, "remaining");
    kDescStruct.write(remaining,
                      toDesc(die, asked.longestRuns(found(comm)->config().ccu.resources)),
                      "remaining");
  });
}

hcommCcuResult_t hcommCcuInsCreate(hcommComm_t comm, const hcommCcuResDesc_t* descs, size_t count,
                                   hcommCcuIns_t* ins) {
  return guardedCcu(__func__, [&] {
    CcuSession::requireNone();
    given(ins, "ins");
    const std::shared_ptr<Communicator> owner = found(comm);
    *ins = owner->ccuContext().add(std::make_shared<CcuInstance>(owner, sumOf(descs, count)));
  });
}

hcommCcuResult_t hcommCcuInsDestroy(hcommCcuIns_t ins) {
  return guardedCcu(__func__, [&] {
    CcuSession::requireNone();
    found(ins)->communicator()->ccuContext().remove(ins)->close();
  });
}

hcommCcuResult_t hcommCcuKernelRegisterStart(hcommCcuIns_t ins) {
  return guardedCcu(__func__, [&] { heldInstance(ins)->startRound(); });
}

hcommCcuResult_t hcommCcuKernelRegister(hcommCcuIns_t ins, const char* name,
                                        hcommCcuKernelFn_t function, const void* arg,
                                        hcommCcuKernel_t* kernel) {
  return guardedCcu(__func__, [&] {
    const auto instance = heldInstance(ins);
    try {
      given(kernel, "kernel");
      *kernel = instance->add(name, function, arg);
    } catch (...) {
      instance->discardRound();
      throw;
    }
  });
}

hcommCcuResult_t hcommCcuKernelRegisterEnd(hcommCcuIns_t ins) {
  return guardedCcu(__func__, [&] { heldInstance(ins)->endRound(); });
}

hcommCcuResult_t hcommCcuGetTaskArgsNum(hcommCcuKernel_t kernel, size_t* count) {
  return guardedCcu(__func__, [&] { given(count, "count") = found(kernel)->arguments(); });
}

hcommCcuResult_t hcommCcuKernelLaunch(hcommCcuKernel_t kernel, const uint64_t* args, size_t count,
                                      hcommStream_t stream) {
  return guardedCcu(__func__, [&] {
    CcuSession::requireNone();
    const std::shared_ptr<CcuKernel> launched = found(kernel);
    const std::string& name = launched->loaded().symbols.name;
    if (count != launched->arguments()) {
      ccu::refuse(HCOMM_CCU_E_PARA, "kernel {} takes {} arguments, not {}", quote(name),
                  launched->arguments(), count);
    }
    if (count != 0) given(args, "args");
    if (stream != nullptr) found(stream);
    launchKernel(launched, {args, count}, stream);
  });
}

hcommCcuResult_t hcommCcuKernelDisassemble(hcommCcuKernel_t kernel, char* text, size_t capacity,
                                           size_t* length) {
  return guardedCcu(__func__,
                    [&] { writeListing(found(kernel)->loaded(), text, capacity, length); });
}

hcommCcuResult_t hcommCcuBuiltinDisassemble(hcommComm_t comm, char* text, size_t capacity,
                                            size_t* length) {
  return guardedCcu(__func__, [&] {
    const auto communicator = held(comm);
    communicator->drain();
    for (const EngineKind kind : {EngineKind::kCcuSched, EngineKind::kCcuMs}) {
      const auto* engine = static_cast<engines::CcuEngine*>(communicator->planner().engine(kind));
      if (engine != nullptr && engine->latestKernel() != nullptr) {
        return writeListing(*engine->latestKernel(), text, capacity, length);
      }
    }
    ccu::refuse(HCOMM_CCU_E_NOT_FOUND, "no collective of the communicator has run on the CCU");
  });
}

const char* hcommCcuGetErrorString(hcommCcuResult_t result) {
  switch (result) {
    case HCOMM_CCU_SUCCESS: return "no error";
    case HCOMM_CCU_E_PARA: return "invalid parameter";
    case HCOMM_CCU_E_PTR: return "null pointer, or nothing is being recorded";
    case HCOMM_CCU_E_NOT_FOUND: return "unknown handle";
    case HCOMM_CCU_E_UNAVAIL: return "a CCU resource is short";
    case HCOMM_CCU_E_NOT_SUPPORT: return "not supported";
    case HCOMM_CCU_E_INTERNAL: return "impossible order or nesting of calls";
    case HCOMM_CCU_E_SYSTEM: return "the operating system refused something";
    case HCOMM_CCU_E_RUNTIME: return "a kernel faulted, or the communicator was aborted";
    case HCOMM_CCU_E_REMOTE: return "a peer died, left or failed";
    case HCOMM_CCU_E_TIMEOUT: return "timed out";
    default: return "unknown result";
  }
}
