// What the tests of users' CCU kernels share.
#pragma once

#include <cstdlib>
#include <functional>
#include <hcomm/ccu.hpp>
#include <span>

#include "support/collective_case.h"

#define ASSERT_CCU(call) ASSERT_EQ(call, HCOMM_CCU_SUCCESS) << hcommGetLastError(nullptr)
#define EXPECT_CCU(call) EXPECT_EQ(call, HCOMM_CCU_SUCCESS) << hcommGetLastError(nullptr)

namespace hcomm::test {

using namespace ccu::language;  // NOLINT(*-using-*)
using Body = std::function<void()>;
using Words = std::vector<uint64_t>;

// Sets a variable for the ranks that are started while it lasts.
class Environment {
 public:
  Environment(const char* name, const std::string& value) : name_(name) {
    setenv(name, value.c_str(), 1);
  }
  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;
  ~Environment() { unsetenv(name_); }

 private:
  const char* name_;
};

inline void runAlone(const std::function<void(Rank&)>& body) { runRanks({.ranks = 1}, body); }

// Fused, unfused and strict.
inline void inEveryMode(const Job& job, const std::function<void(Rank&)>& body) {
  for (const auto& [name, value] :
       {std::pair("HCOMM_CCU_FUSION", "1"), {"HCOMM_CCU_FUSION", "0"}, {"HCOMM_CCU_STRICT", "1"}}) {
    SCOPED_TRACE(std::string(name) + "=" + value);
    const Environment mode(name, value);
    runRanks(job, body);
  }
}

// A kernel's function, whose frozen argument is a Body.
inline void recordBody(const void* body) { (*static_cast<const Body*>(body))(); }

inline Result dryRun(const Rank& self, const Body& body) {
  hcommCcuResDesc_t needs = HCOMM_CCU_RES_DESC_INITIALIZER;
  return hcommCcuKernelQueryResReq(self.comm, recordBody, &body, &needs);
}

inline Result launch(hcommCcuKernel_t kernel, const Words& arguments = {},
                     hcommStream_t stream = nullptr) {
  return hcommCcuKernelLaunch(kernel, arguments.data(), arguments.size(), stream);
}

// One kernel, in an instance of its own.
class Kernel {
 public:
  Kernel(const Rank& self, const Body& body, const char* name = "tested") {
    hcommCcuResDesc_t needs = HCOMM_CCU_RES_DESC_INITIALIZER;
    EXPECT_CCU(hcommCcuKernelQueryResReq(self.comm, recordBody, &body, &needs));
    EXPECT_CCU(hcommCcuInsCreate(self.comm, &needs, 1, &instance_));
    EXPECT_CCU(hcommCcuKernelRegisterStart(instance_));
    EXPECT_CCU(hcommCcuKernelRegister(instance_, name, recordBody, &body, &kernel_));
    EXPECT_CCU(hcommCcuKernelRegisterEnd(instance_));
  }
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  ~Kernel() { hcommCcuInsDestroy(instance_); }  // It may have gone with its communicator.

  operator hcommCcuKernel_t() const { return kernel_; }  // NOLINT(*-explicit-*)

  std::string listing() const {
    size_t length = 0;
    EXPECT_CCU(hcommCcuKernelDisassemble(kernel_, nullptr, 0, &length));
    std::string text(length, '?');
    EXPECT_CCU(hcommCcuKernelDisassemble(kernel_, text.data(), length + 1, &length));
    return text;
  }

 private:
  hcommCcuIns_t instance_ = nullptr;
  hcommCcuKernel_t kernel_ = nullptr;
};

// Memory with a token.
struct Granted {
  template <class Range>
  Granted(const Rank& self, Range&& range) : address(reinterpret_cast<uintptr_t>(range.data())) {
    EXPECT_CCU(hcommCcuGetMemToken(self.comm, range.data(), std::span(range).size_bytes(), &token));
  }

  // In a kernel: a byte offset into it, as constants.
  template <class Addr = LocalAddr>
  Addr at(uint64_t offset = 0) const {
    return {Address(address + offset), Variable(token)};
  }

  uint64_t address;
  uint64_t token = 0;
};

inline Channel channelTo(const Rank& self, int peer, int tag = 0, int die = 0) {
  Channel channel = nullptr;
  EXPECT_CCU(hcommCcuChannelAcquire(self.comm, peer, tag, die, &channel));
  return channel;
}

}  // namespace hcomm::test
