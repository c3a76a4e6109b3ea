// The algorithms. Each writes one rank's Plan, and is explained where it is defined.
#pragma once

#include "ops/algorithm_builder.h"

namespace hcomm::ops {

void barrier(Script& script);
void inlineExchange(Script& script);
void oneShot(Script& script);
void twoShot(Script& script);
void directRead(Script& script);
void direct(Script& script);
void singleCopy(Script& script);
void doubling(Script& script);
void ring(Script& script);

}  // namespace hcomm::ops
