// The language of the software device's vector cores, in the tile style of Ascend C.
//
// A kernel is a C++ function that Launch() runs once in each of up to 48 blocks. An operation that
// fails throws hcomm::Exception to unwind its block, and the launch reports the first such error.
#ifndef HCOMM_KERNEL_HPP
#define HCOMM_KERNEL_HPP

#include <hcomm/kernel/arithmetic.hpp>
#include <hcomm/kernel/launch.hpp>
#include <hcomm/kernel/peers.hpp>
#include <hcomm/kernel/pipe.hpp>
#include <hcomm/kernel/tensor.hpp>
#include <hcomm/kernel/tiling.hpp>

#endif
