#pragma once

#include <optional>
#include <vector>

#include "base/clock.h"

namespace braid {

/// Gives each chunk to the path that would finish it first, judged by bytes queued and measured rate.
class Scheduler {
 public:
  Scheduler(size_t paths, size_t queue_limit) : loads_(paths), queue_limit_(queue_limit) {}

  /// Returns no path while the best one is full: a chunk is better off waiting than on a slower path.
  std::optional<size_t> pick(size_t length, Time now) const;
  bool has_room(size_t path, size_t length) const;
  bool idle(size_t path) const { return loads_[path].chunks == 0; }
  void on_posted(size_t path, size_t length, Time now);
  void on_sent(size_t path, size_t length, Time now);

 private:
  struct Load {
    size_t chunks = 0;
    size_t queued = 0;
    Time since{};  ///< The last completion, or when the path got busy.
    Time measured{};
    double bytes = 0;  ///< Moved in `busy` nanoseconds. Both fade with age.
    double busy = 0;
  };

  std::vector<Load> loads_;
  size_t queue_limit_;
};

}  // namespace braid
