#pragma once

#include <deque>
#include <optional>
#include <unordered_map>

#include "base/handoff_queue.h"
#include "base/poller.h"
#include "base/progress_lock.h"
#include "tcp/endpoint.h"

namespace braid::ofi {

/// The completions of one lane for one port.
class Inbox {
 public:
  /// Called with the lane locked.
  void push(const Completion& completion);
  /// Moves on what did not fit earlier, and says whether some still does not. Called with the lane locked.
  bool retry();
  /// Called by the port. It needs no lock.
  template <class Consumer>
  void drain(Consumer consume) {
    queue_.drain(consume);
  }

 private:
  HandoffQueue<Completion, 4096> queue_;
  std::deque<Completion> overflow_;  ///< Used only while a port is left unpolled.
};

/// Endpoints that one thread drives: a worker, or whoever polls a port. Others may lock it to add or remove things.
class Lane {
 public:
  /// A lane with a poller can be slept on.
  explicit Lane(Poller* poller = nullptr) : poller_(poller) {}

  ProgressLock& lock() { return lock_; }

  // All of these need the lock.
  Endpoint& open(fi_info& info, EndpointId id, Inbox& inbox);
  /// Completions from before the close still reach the inbox. For `caller_is_in`, see Doorway::shut.
  void close(EndpointId id, bool caller_is_in = false);
  Owned<fid_mr> register_memory(fi_info& info, std::span<std::byte> memory, uint64_t key);
  /// Returns false if it must be tried again. An error becomes a completion.
  bool post(const Post& post);
  /// Returns whether anything completed.
  bool poll();

 private:
  struct Entry {
    Endpoint endpoint;
    Inbox* inbox;
  };

  Domain& domain(fi_info& info);

  ProgressLock lock_;
  Poller* poller_;
  std::optional<Domain> domain_;
  std::unordered_map<EndpointId, Entry> endpoints_;
};

}  // namespace braid::ofi
