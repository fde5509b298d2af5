#pragma once

#include <algorithm>
#include <map>

#include "base/clock.h"
#include "core/transfer/ledger.h"
#include "ofi/domain.h"

namespace braid::ofi {

/// Names a path end within the process. 0 is none.
using PathId = uint64_t;

/// Of the receive for a chunk. A provider may match no more than 48 bits.
inline uint64_t tag_of(PathId receiver, uint32_t immediate) {
  return (receiver << kTagBits | immediate) & ((uint64_t{1} << 48) - 1);
}

/// A post, and later its completion.
struct Event {
  enum class Kind : uint8_t {
    frame_sent,
    frame_received,
    chunk_sent,
    chunk_left,  ///< Its receiver will send a receipt.
    chunk_received,
    written,
    receive_spent,  ///< It was posted for an immediate to use up.
    read,
    probed,
    trouble
  };
  Kind kind;
  PathId path = 0;
  uint32_t value = 0;  ///< The poster's own; for `written`, the immediate.
  uint32_t length = 0;
  const char* error = nullptr;      ///< A string constant. Trouble with no path is the whole endpoint's.
  std::optional<uint32_t> receipt;  ///< The cookie of a received chunk whose sender wants one.
};

/// An RDM endpoint that all peers of a transport share, with its own queue, so that closing it leaves nothing behind.
class Endpoint {
 public:
  /// libfabric's objects, which close in the right order.
  struct Handles {
    /// Leaves them open for ever.
    void release();
    /// Closes the endpoint and its queue, and returns whether both closed. A provider may hide that the NIC has kept an
    /// endpoint, but its queue is then still in use.
    bool close_checked();

    Owned<fid_eq> stray_errors;
    Owned<fid_av> addresses;
    Owned<fid_cq> queue;
    Owned<fid_ep> endpoint;
  };

  /// `most_posts` may be outstanding.
  Endpoint(Domain& domain, size_t most_posts, Duty duty = Duty::anchor);

  Duty duty() const { return duty_; }
  bool is_open() const { return handles_.endpoint != nullptr; }
  /// Options can be tried between these two.
  void create();
  void enable();
  /// Forgets what is outstanding, and leaves the closing to the caller. Events that have been reaped stay.
  Handles detach();
  /// While it is frozen it calls the provider for nothing: posts find no room, and nothing completes.
  void freeze(bool frozen) { frozen_ = frozen; }
  bool frozen() const { return frozen_; }

  fid_ep* get() const { return handles_.endpoint.get(); }
  const PathAddress& name() const { return name_; }
  fi_addr_t insert(const PathAddress& peer);

  /// `call` gets the context, and returns as libfabric does. False means no room; an error becomes an event.
  template <class Call>
  bool post(const Event& what, Call call) {
    if (frozen_ || (free_.empty() && operations_.size() == operations_.capacity())) return false;
    if (free_.empty()) free_.push_back(&operations_.emplace_back());
    Operation& operation = *free_.back();
    const ssize_t result = call(static_cast<void*>(&operation));
    if (result == -FI_EAGAIN) return false;
    free_.pop_back();
    operation.event = what;
    operation.posted = true;
    if (result < 0) finish(operation, 0, static_cast<int>(-result));
    return true;
  }
  /// Sends an empty message that meets no receive. When that has ended, well or not, the NIC has had time to end what
  /// it was sending there before. `byte` is in the region of `descriptor`.
  bool probe(fi_addr_t peer, PathId path, void* byte, void* descriptor);
  bool probe_all_peers(void* byte, void* descriptor);
  size_t count_posts(Event::Kind kind) const;
  bool has_probes() const { return count_posts(Event::Kind::probed) > 0; }
  /// How many posts have ended.
  uint64_t completions() const { return completions_; }
  /// Whether any post has ended in an error.
  bool has_failed() const { return has_failed_; }
  bool idle() const { return free_.size() == operations_.size() && events_.empty(); }
  /// Calls `visit` with the path of each post but probes.
  void for_each_posting_path(auto visit) const {
    for (const Operation& each : operations_)
      if (each.posted && each.event.kind != Event::Kind::probed) visit(each.event.path);
  }
  /// These two take a path, or 0 for all, which counts probes too. A receive that has been matched cannot be cancelled,
  /// and runs its course.
  bool has_posts(PathId path) const;
  void cancel_receives(PathId path);

  /// Makes progress without taking any completion.
  void nudge() const;
  /// Turns a batch of completions into events. Returns whether there were any.
  bool reap();
  /// Drops the errors that belong to no post. The paths that they concern fall silent.
  void drop_stray_errors() const;
  void add(const Event& event) { events_.push_back(event); }
  template <class Handler>
  void dispatch(Handler handle) {
    // A handler may post, and a post that fails adds an event.
    for (size_t next = 0; next < events_.size();) handle(Event(events_[next++]));
    events_.clear();
  }

  bool closing = false;  ///< It is being emptied, and paths must post nothing.

 private:
  struct Operation {
    fi_context2 provider_scratch;
    Event event;
    bool posted;
    bool cancelled;
    bool displaced;  ///< It was cancelled by a message from this endpoint.
  };

  Operation* operation_of(void* context);
  void finish(Operation& operation, size_t length, int error);
  bool reap_error();

  Domain& domain_;
  Duty duty_;
  bool matches_in_software_ = false;
  Time asked_at_{};                    ///< When the provider was last asked who does the matching.
  std::vector<Operation> operations_;  ///< It never grows past what it has reserved, so none moves.
  std::vector<Operation*> free_;
  std::vector<Event> events_;
  PathAddress name_;
  std::map<PathAddress, fi_addr_t> peers_;
  uint64_t completions_ = 0;
  bool has_failed_ = false;
  bool frozen_ = false;
  Handles handles_;
};

}  // namespace braid::ofi
