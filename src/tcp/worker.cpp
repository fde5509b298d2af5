#include "tcp/worker.h"

#include <mutex>

#include "base/thread.h"
#include "tcp/stream.h"

namespace braid::tcp {
namespace {

/// A worker gives this many turns between two polls of its sockets.
constexpr int kTurns = 8;

}  // namespace

Worker::Worker(Duration spin) : spin_(spin), thread_(start_thread("braid-worker", [this] { run(); })) {}

Worker::~Worker() {
  stopping_ = true;
  reactor_.wake();
  thread_.join();
}

bool Worker::work() {
  const std::unique_lock lock(reactor_.mutex(), std::try_to_lock);
  if (!lock) {
    sched_yield();
    return true;
  }
  if (!reactor_.gather()) return false;
  for (int left = kTurns; left > 0 && !reactor_.mutex().has_waiters(); --left)
    if (!reactor_.run_one(Stream::kLongTurn)) break;
  return true;
}

void Worker::run() noexcept {
  for (Time idle_since = read_clock();;) {
    const bool drowsy = read_clock() - idle_since > spin_;
    if (drowsy) reactor_.set_sleeping(true);
    const bool worked = work();
    // That look may have taken the doorbell's event.
    if (stopping_) return;
    if (drowsy && !worked) reactor_.sleep();
    if (drowsy) reactor_.set_sleeping(false);
    if (worked || drowsy)
      idle_since = read_clock();
    else
      sched_yield();  // When ranks share cores, a thread with work must not wait for one that only polls.
  }
}

}  // namespace braid::tcp
