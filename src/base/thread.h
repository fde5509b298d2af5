#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

namespace braid {

/// Starts a named thread that takes none of the application's signals.
template <class Body>
std::thread start_thread(const char* name, Body body) {
  struct SignalsBlocked {
    sigset_t before{};
    SignalsBlocked() {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, &before);
    }
    ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
  } const inherited;
  std::thread thread(std::move(body));
  pthread_setname_np(thread.native_handle(), name);
  return thread;
}

}  // namespace braid
