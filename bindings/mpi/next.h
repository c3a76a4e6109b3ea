// Passes a call on to whatever the layer stands in front of: another PMPI tool, or else MPI.
#pragma once

#include <dlfcn.h>

namespace hcomm::mpi {

// The definition of `name` that comes after the layer's in the search order, or else `fallback`.
template <class Function>
Function* findNext(const char* name, Function* fallback) {
  void* const found = dlsym(RTLD_NEXT, name);
  return found == nullptr ? fallback : reinterpret_cast<Function*>(found);
}

// For a C entry point. Nothing follows it only if MPI was linked ahead of the layer.
template <auto* kEntry>
auto* next(const char* name) {
  static auto* const function =
      findNext(name, reinterpret_cast<decltype(kEntry)>(dlsym(RTLD_DEFAULT, name)));
  return function;
}

}  // namespace hcomm::mpi

#define HCOMM_NEXT(entry) hcomm::mpi::next<entry>(#entry)
