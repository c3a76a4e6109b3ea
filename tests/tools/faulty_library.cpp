// Preloaded in front of libhcomm, to give hcomm-bench the faults that it must notice, or to show
// the calls that it makes. The variable FAULT says which.
#include <dlfcn.h>
#include <hcomm/hcomm.h>
#include <hcomm/moe.h>

#include <cstdio>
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
  const bool affected = type == hcommFloat32;  // The control communicator uses only integers.
  if (affected && injecting("do-nothing")) return hcommSuccess;
  const hcommResult_t result =
      real<decltype(hcommAllReduce)>("hcommAllReduce")(send, recv, count, type, op, comm, stream);
  if (affected && injecting("flip-last-bit") && isLastRank(comm)) {
    static_cast<uint32_t*>(recv)[count - 1] ^= 1;
  }
  return result;
}

hcommResult_t hcommReduce(const void* send, void* recv, size_t count, hcommDataType_t type,
                          hcommRedOp_t op, int root, hcommComm_t comm, hcommStream_t stream) {
  if (injecting("print-reduces") && isLastRank(comm)) {
    std::fprintf(stderr, "reduce %zu %d\n", count, root);
  }
  if (injecting("skip-other-roots") && root != 0) return hcommSuccess;
  if (injecting("skip-small-reduces") && count < 100) return hcommSuccess;
  return real<decltype(hcommReduce)>("hcommReduce")(send, recv, count, type, op, root, comm,
                                                    stream);
}

hcommResult_t hcommCombine(hcommRouting_t routing, const void* rows, size_t rowCount,
                           const float* weights, void* y, int hidden, hcommDataType_t type,
                           hcommStream_t stream) {
  const hcommResult_t result = real<decltype(hcommCombine)>("hcommCombine")(
      routing, rows, rowCount, weights, y, hidden, type, stream);
  if (injecting("flip-combined-bit")) *static_cast<uint16_t*>(y) ^= 1;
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
