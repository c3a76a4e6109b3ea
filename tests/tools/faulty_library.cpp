// Preloaded in front of libhcomm, to give hcomm-bench the faults that it must notice. The variable
// FAULT names one of them.
#include <dlfcn.h>
#include <hcomm/hcomm.h>

#include <cstdlib>
#include <string_view>

namespace {

bool injecting(std::string_view fault) {
  const char* chosen = std::getenv("FAULT");
  return chosen != nullptr && fault == chosen;
}

bool isLastRank(hcommComm_t comm) {
  int rank = 0;
  int nranks = 0;
  hcommCommUserRank(comm, &rank);
  hcommCommCount(comm, &nranks);
  return rank == nranks - 1;
}

template <class Function>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

hcommResult_t hcommAllReduce(const void* send, void* recv, size_t count, hcommDataType_t type,
                             hcommRedOp_t op, hcommComm_t comm, hcommStream_t stream) {
  const bool victim = type == hcommFloat32;  // The benchmark's own bookkeeping is in integers.
  if (victim && injecting("do-nothing")) return hcommSuccess;
  const hcommResult_t result =
      real<decltype(hcommAllReduce)>("hcommAllReduce")(send, recv, count, type, op, comm, stream);
  if (victim && injecting("flip-last-bit") && isLastRank(comm)) {
    static_cast<uint32_t*>(recv)[count - 1] ^= 1;
  }
  return result;
}

hcommResult_t hcommGraphLaunch(hcommGraph_t graph, hcommStream_t stream) {
  if (injecting("skip-graphs")) return hcommSuccess;
  return real<decltype(hcommGraphLaunch)>("hcommGraphLaunch")(graph, stream);
}

hcommResult_t hcommCommGetLastEngine(hcommComm_t comm, const char** name) {
  if (injecting("fall-back") || (injecting("last-rank-falls-back") && isLastRank(comm))) {
    *name = "HOST";
    return hcommSuccess;
  }
  return real<decltype(hcommCommGetLastEngine)>("hcommCommGetLastEngine")(comm, name);
}
