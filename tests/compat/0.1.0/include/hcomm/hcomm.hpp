// hcomm for C++20: handles that own, buffers that know their type and length, and exceptions.
//
// Each call means what its namesake in <hcomm/hcomm.h> means. Every handle converts to its C type,
// so the two interfaces mix. A call without a stream blocks. Only the calls that exist so that
// NCCL's programs compile are left out: CuDevice, Register, Deregister and InitRankScalable.
//
// The library's own classes are in `hcomm` too. These are in the inline namespace `v1`, so that no
// two share a symbol. What is in `detail` serves the headers, not their users.
#ifndef HCOMM_HCOMM_HPP
#define HCOMM_HCOMM_HPP

#include <hcomm/cpp/buffer.hpp>
#include <hcomm/cpp/communicator.hpp>
#include <hcomm/cpp/exception.hpp>
#include <hcomm/cpp/graph.hpp>
#include <hcomm/cpp/handle.hpp>
#include <hcomm/cpp/pre_mul_sum.hpp>
#include <hcomm/cpp/stream.hpp>
#include <hcomm/cpp/window.hpp>

#endif
