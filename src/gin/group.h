#pragma once

#include "gin/bootstrap.h"

namespace braid::gin {

/// The ranks that can reach each other's windows: what NCCL calls a collective comm. Only its proxy changes it.
///
/// Two ranks are connected when one first has something for the other. Only neighbours in a ring are from the start, so
/// that each rank hears of any other's death.
class Group {
 public:
  Group(Listener& listener, std::vector<Handle> handles, uint32_t rank, Signals& signals,
        WorkList<RankChannel>& working);

  size_t ranks() const { return members_.size(); }
  Windows& windows() { return windows_; }

  /// Returns whether it has met its neighbours.
  bool meet();
  void add(Operation& operation);
  /// Whether `connect` has work. Unlike the rest, that allocates and may block.
  bool connecting() const { return bootstrap_ && (!wanted_.empty() || bootstrap_->busy()); }
  void connect();
  bool idle() const;
  /// Starts an orderly end, after which closing needs no fence.
  void leave();
  bool has_left() const;
  /// Looks at the next few ranks, and warns, once, of each that went away without closing. Returns whether any has.
  bool report_losses();
  /// Ends the network's access to memory, and tells the other ranks why.
  void halt(const Error& error);

 private:
  struct Member {
    std::unique_ptr<RankChannel> channel;
    OperationQueue waiting;  ///< For the channel.
    bool lost = false;
  };

  bool all_channels(bool (RankChannel::*holds)() const) const;
  void look_at(uint32_t rank);

  Local& local_;
  uint32_t rank_;
  Windows windows_;
  Signals& signals_;
  WorkList<RankChannel>& working_;
  std::vector<Member> members_;
  std::vector<uint32_t> wanted_;  ///< Ranks to call. It has room for all.
  std::vector<uint32_t> connected_;
  size_t looked_ = 0;
  Loss loss_;
  bool loss_told_ = false;
  bool bereft_ = false;
  bool leaving_ = false;
  std::optional<Bootstrap> bootstrap_;  ///< Last, so that its connections close before what they touch is freed.
};

}  // namespace braid::gin
