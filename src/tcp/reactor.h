#pragma once

#include <optional>

#include "base/poller.h"
#include "base/priority_mutex.h"
#include "base/signal_list.h"

namespace braid::tcp {

class Stream;

/// Runs the streams whose sockets are ready or that have been given work. One thread at a time drives it: a worker, or
/// whoever holds the lock of the transport that owns it.
class Reactor {
 public:
  enum class Driver { worker, caller };

  explicit Reactor(Driver driver);

  bool has_worker() const { return doorbell_.has_value(); }
  /// Any thread may call it.
  void signal(Stream& stream);
  /// A worker holds it while it drives. Taking it keeps all streams still.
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

  // For a worker. It says that it will sleep, looks for work once more, and sleeps unless it found some.
  void set_sleeping(bool sleeping) { sleeping_ = sleeping; }
  void sleep() const;
  void wake() { doorbell_->ring(); }

 private:
  PriorityMutex mutex_;
  Poller poller_;
  std::optional<Doorbell> doorbell_;
  SignalList<Stream, Reactor> ready_;
  std::atomic<bool> sleeping_ = false;
};

}  // namespace braid::tcp
