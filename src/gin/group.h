#pragma once

#include <deque>

#include "gin/meeting.h"

namespace braid::gin {

/// The ranks that can reach each other's windows: what NCCL calls a collective comm. Only its hub changes it.
class Group {
 public:
  /// Four connections to each, and NCCL makes four groups.
  static constexpr size_t kMaxRanks = kMaxConnections / 16;

  Group(Listener& listener, std::vector<Handle> handles, uint32_t rank, Signals& signals, WorkList<Link>& working);

  size_t ranks() const { return sent_.of.size(); }
  Windows& windows() { return windows_; }

  /// Returns whether it has met all ranks.
  bool meet();
  void add(Operation& operation) { links_[operation.rank].add(operation); }
  bool idle() const;
  /// Starts an orderly end, after which closing needs no fence.
  void leave();
  bool has_left() const;
  /// Warns, once, of each rank that went away without closing. Returns whether there was one.
  bool report_losses();
  /// Ends the network's access to memory, and tells the other ranks why.
  void halt(const Error& error);

 private:
  Registered<Sent> sent_;
  Registered<Received> received_;
  Windows windows_;
  Signals& signals_;
  WorkList<Link>& working_;
  std::deque<Link> links_;
  std::vector<bool> lost_;
  std::optional<Meeting> meeting_;  ///< Last, so that its connections close before what they touch is freed.
};

}  // namespace braid::gin
