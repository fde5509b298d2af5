#pragma once

#include <deque>

#include "gin/bootstrap.h"

namespace braid::gin {

/// The ranks that can reach each other's windows: what NCCL calls a collective comm. Only its proxy changes it.
class Group {
 public:
  /// Four connections to each, and NCCL makes four groups.
  static constexpr size_t kMaxRanks = 2048;
  static_assert(kMaxRanks * 16 <= kMaxConnections);

  Group(Listener& listener, std::vector<Handle> handles, uint32_t rank, Signals& signals,
        WorkList<RankChannel>& working);

  size_t ranks() const { return sent_.of.size(); }
  Windows& windows() { return windows_; }

  /// Returns whether it has met all ranks.
  bool meet();
  void add(Operation& operation) { channels_[operation.rank].add(operation); }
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
  WorkList<RankChannel>& working_;
  std::deque<RankChannel> channels_;
  std::vector<bool> lost_;
  std::optional<Bootstrap> bootstrap_;  ///< Last, so that its connections close before what they touch is freed.
};

}  // namespace braid::gin
