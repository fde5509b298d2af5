#pragma once

#include <optional>

#include "base/poller.h"
#include "base/priority_mutex.h"
#include "base/signal_list.h"

namespace braid::tcp {

class Stream;

/// Runs the streams whose sockets are ready or that have been given work. One thread at a time drives it: whoever holds
/// the lock of the transport that owns it, or, if it is shared, its mutex.
class Reactor {
 public:
  enum class Driver { any, transport };

  explicit Reactor(Driver driver);

  bool shared() const { return doorbell_.has_value(); }
  /// Any thread may call it.
  void signal(Stream& stream);
  /// Taking it keeps all streams of a shared reactor still.
  PriorityMutex& mutex() { return mutex_; }

  // For the driver.
  /// Leaves the cause of a failure in errno.
  bool watch(Stream& stream, int socket);
  /// No thread may signal the stream any more.
  void forget(Stream& stream, int socket);
  /// Looks for streams with something to do. Returns whether there are any.
  bool gather();
  /// Gives one of them a turn, in which it moves about `most_bytes` at most. Returns whether there was one.
  bool run_one(size_t most_bytes);
  /// Gives this stream a turn now.
  void run(Stream& stream, size_t most_bytes);

  /// A chunk has come in more slowly than a thread can read.
  void on_slow_chunk(Time now) { slow_until_.store(now + kSlowFor, std::memory_order_relaxed); }

  // For any thread that would drive a shared reactor.
  /// Gives a few turns, unless another thread has the mutex. Returns false if there was certainly nothing to do.
  bool try_drive(size_t most_bytes);
  /// Whether there may be work that `fd` does not show.
  bool has_work() const { return has_work_.load(std::memory_order_relaxed); }
  bool has_sockets() const { return sockets_.load(std::memory_order_relaxed) > 0; }
  bool waits_for_wire(Time now) const { return now < slow_until_.load(std::memory_order_relaxed); }
  /// It is readable when a socket is ready, or the doorbell has rung.
  int fd() const { return poller_.fd(); }
  /// Has the next signal ring the doorbell. A worker asks for that, looks for work once more, and only then sleeps.
  void ring_on_signal() { rings_ = true; }
  bool rings_on_signal() const { return rings_; }

 private:
  static constexpr Duration kSlowFor = std::chrono::milliseconds(3);

  PriorityMutex mutex_;
  Poller poller_;
  std::optional<Doorbell> doorbell_;
  SignalList<Stream, Reactor> ready_;
  std::atomic<bool> rings_ = false;
  std::atomic<bool> has_work_ = false;
  std::atomic<size_t> sockets_ = 0;
  std::atomic<Time> slow_until_{};
};

}  // namespace braid::tcp
