// The CCU's language, for C++17 and later. Nothing here runs: it records a kernel, through the
// calls of <hcomm/ccu_record.h>, which say more about each operation. The first mistake fails the
// recording and is what the dry run or the registration returns, so results need no checking.
#ifndef HCOMM_CCU_HPP
#define HCOMM_CCU_HPP

#include <hcomm/ccu/control.hpp>
#include <hcomm/ccu/loops.hpp>
#include <hcomm/ccu/resources.hpp>
#include <hcomm/ccu/sync.hpp>
#include <hcomm/ccu/transfers.hpp>

#endif
