#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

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
    errand.thread = start_thread("braid-errand", [&errand, work = std::move(body)]() mutable {
      Body(std::move(work))();
      errand.done = true;
    });
  }

  /// Has a later errand destroy it. Destroying a queue pair can wait for packets that are stuck on a dead port.
  void discard(std::shared_ptr<void> thing) { discarded_.push_back(std::move(thing)); }

  void tend() {
    errands_.remove_if([](const Errand& errand) { return errand.done || !errand.thread.joinable(); });
    if (discarded_.empty()) return;
    try {
      run([things = std::exchange(discarded_, {})] {});
    } catch (const std::system_error&) {
      // With no thread to be had, they have been destroyed on this one.
    }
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
  std::vector<std::shared_ptr<void>> discarded_;
};

}  // namespace braid::ib
