// Connections that must come to no harm while something goes wrong on another.
#pragma once

#include <deque>
#include <functional>

#include "functional/harness/stream.h"

namespace braid::test {

/// Streams of small and large messages, in both directions between two ranks. Both must make the same calls to the
/// constructor, meet and finish.
class Bystanders {
 public:
  Bystanders(cli::Context& context, const cli::Channel& peer, bool leads);
  /// Streams of these sizes, all from the rank that leads.
  Bystanders(cli::Context& context, const cli::Channel& peer, bool leads, std::initializer_list<size_t> sizes);

  /// Keeps them moving until `ready` returns true. `what` completes the sentence "gave up waiting for ...".
  void run_until(const char* what, const std::function<bool()>& ready);
  /// Keeps them moving until the first has finished this many more messages.
  void run_for(size_t messages);
  /// Keeps them moving until the peer has called this too.
  void meet();
  /// Keeps them moving while one end `aborts` another connection in mid-write. A late access to unmapped memory may
  /// only fail a system call, so it can be `reused` instead.
  void watch_abort(End end, size_t size, bool aborts, bool reused);
  /// Meets, and then receives all that has been sent and two more laps of each ring.
  void finish();

 private:
  const cli::Channel& peer_;
  std::deque<Stream> streams_;
};

}  // namespace braid::test
