// Per-thread state that destructors may still use while their thread ends.
#pragma once

#include <pthread.h>

#include <memory>
#include <new>

namespace hcomm {

// The calling thread's one T, made on first use. A thread_local could be destroyed before a user's
// object that calls the library. This is destroyed after all of those, and again if the destructor
// of another pthread key makes it anew.
template <class T>
T& perThread() {
  static const pthread_key_t key = [] {
    pthread_key_t made;
    if (pthread_key_create(&made, [](void* object) { delete static_cast<T*>(object); }) != 0) {
      throw std::bad_alloc();
    }
    return made;
  }();
  if (void* object = pthread_getspecific(key)) return *static_cast<T*>(object);
  auto made = std::make_unique<T>();
  if (pthread_setspecific(key, made.get()) != 0) throw std::bad_alloc();
  return *made.release();
}

}  // namespace hcomm
