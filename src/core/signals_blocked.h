// Keeps the application's signals away from the device's threads.
#pragma once

#include <pthread.h>

#include <csignal>

namespace hcomm {

// Blocks all signals while it lives, so that a thread started meanwhile never takes one.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

}  // namespace hcomm
