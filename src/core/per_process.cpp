#include "core/per_process.h"

#include <pthread.h>

#include "core/error.h"

namespace hcomm {

void countForks() {
  static const int error = pthread_atfork(nullptr, nullptr, [] { ++forkDepth; });
  if (error != 0) failSystem("register a fork handler", error);
}

}  // namespace hcomm
