#pragma once

#include <atomic>
#include <list>
#include <thread>

#include "base/thread.h"

namespace braid::ib {

/// Runs calls that may block, each on a thread of its own. Connecting to a dead NIC takes a second, and with one
/// thread for all it would hold up the connection to that NIC's standby.
class Errands {
 public:
  Errands() = default;
  Errands(const Errands&) = delete;
  Errands& operator=(const Errands&) = delete;

  /// Throws if there is no thread to be had.
  template <class Body>
  void run(Body body) {
    Errand& errand = errands_.emplace_back();
    errand.thread = start_thread("braid-connect", [&errand, work = std::move(body)]() mutable {
      Body(std::move(work))();
      errand.done = true;
    });
  }

  void reap() {
    errands_.remove_if([](const Errand& errand) { return errand.done || !errand.thread.joinable(); });
  }

 private:
  struct Errand {
    ~Errand() {
      if (thread.joinable()) thread.join();
    }
    std::atomic<bool> done = false;
    std::thread thread;
  };

  std::list<Errand> errands_;
};

}  // namespace braid::ib
