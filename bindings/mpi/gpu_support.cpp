#include "gpu_support.h"

#include <dlfcn.h>
#include <link.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "settings.h"

namespace hcomm::mpi {
namespace {

// Open MPI's and MPICH's, which take account of how MPI was built and of its settings. They are
// looked up because each MPI and version has only some of them.
constexpr const char* kQueries[] = {"MPIX_Query_cuda_support", "MPIX_Query_rocm_support",
                                    "MPIX_Query_hip_support", "MPIX_Query_ze_support"};

// The switches of MPICH, Cray MPICH, Intel MPI, MVAPICH and ParaStation MPI.
constexpr const char* kVariables[] = {"MPIR_CVAR_ENABLE_GPU",
                                      "MPICH_GPU_SUPPORT_ENABLED",
                                      "MPICH_RDMA_ENABLED_CUDA",
                                      "I_MPI_OFFLOAD",
                                      "MV2_USE_CUDA",
                                      "MV2_USE_ROCM",
                                      "MVP_USE_CUDA",
                                      "MVP_USE_ROCM",
                                      "MVP_ENABLE_GPU",
                                      "PSP_CUDA"};

// With these, UCX moves GPU buffers for an MPI that knows nothing of them, such as Open MPI 4 on
// ROCm.
constexpr const char* kUcxModules[] = {"libuct_cuda.so", "libuct_rocm.so", "libuct_ze.so"};

bool answersYes(const char* query) {
  const auto ask = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, query));
  return ask != nullptr && ask() != 0;
}

// The MPIs differ in their words for "on", and a wrong "yes" costs only speed.
bool isSwitchedOn(const char* variable) {
  const std::string setting = settingOf(variable);
  const auto matches = [&](const char* word) { return strcasecmp(setting.c_str(), word) == 0; };
  return std::ranges::none_of(std::array{"", "0", "no", "off", "false", "disable"}, matches);
}

bool isLoaded(const char* library) {
  const auto matches = [](dl_phdr_info* each, size_t, void* name) -> int {
    return std::strstr(each->dlpi_name, static_cast<const char*>(name)) != nullptr;
  };
  return dl_iterate_phdr(matches, const_cast<char*>(library)) != 0;
}

const char* firstOf(std::span<const char* const> names, bool (*holds)(const char*)) {
  const auto found = std::ranges::find_if(names, holds);
  return found == names.end() ? nullptr : *found;
}

}  // namespace

const char* signOfGpuSupport() {
  if (const char* const variable = firstOf(kVariables, isSwitchedOn)) return variable;
  if (const char* const query = firstOf(kQueries, answersYes)) return query;
  return firstOf(kUcxModules, isLoaded);
}

}  // namespace hcomm::mpi
