#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

#include "base/error.h"

namespace braid {

/// Starts a named thread that takes none of the application's signals. Throws an Error if there is none to be had.
template <class Body>
std::thread start_thread(const char* name, Body body) try {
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
} catch (const std::system_error& error) {
  throw Error(Fault::system,
              "cannot start the thread {}: {}; raise `ulimit -u` or the job's pids.max, or `ulimit -v` for its stack",
              name, error.what());
}

}  // namespace braid
