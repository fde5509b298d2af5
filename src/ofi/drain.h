#pragma once

#include "ofi/nic_endpoints.h"

namespace braid::ofi {

/// Waits for the posts of an endpoint to end, while data calls go on.
class Drain {
 public:
  /// `nics` are all of the transport's.
  Drain(const std::vector<std::shared_ptr<NicEndpoints>>& nics, const Profile& profile, const Config& config,
        ProgressLock& lock);

  /// Cancels the receives of a path, or with 0 of all, and waits a moment for its posts to end. Returns whether they
  /// did.
  bool run(Endpoint& endpoint, PathId path);

  /// How long a drain waits for any sign of progress.
  Duration quiet_time() const { return quiet_time_; }
  /// How long a close that may never end can hold up a call.
  Duration longest_close() const { return 5 * quiet_time_; }
  ProgressLock& lock() const { return lock_; }

 private:
  const std::vector<std::shared_ptr<NicEndpoints>>& nics_;
  ProgressLock& lock_;
  Duration quiet_time_;
  Duration fill_time_;  ///< How long it waits for a receive that closing its endpoint would not stop.
  Time gave_up_at_{};
  Time fill_gave_up_at_{};
};

}  // namespace braid::ofi
