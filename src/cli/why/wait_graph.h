#pragma once

#include "cli/why/evidence.h"

namespace braid::cli::why {

/// Who waits for whom, among the processes that a long wait leads to. A wait for a peer in trouble leads no further.
class WaitGraph {
 public:
  struct Wait {
    size_t waiter;
    const Peer* peer;
  };

  WaitGraph(const Evidence& evidence, double patience);

  const std::vector<Wait>& waits_of(size_t process) const { return of_[process]; }
  const std::vector<Wait>& waits_for(size_t process) const { return for_[process]; }
  /// The largest groups of two or more in which each waits, through others, for every other.
  std::vector<std::vector<size_t>> circles() const;

 private:
  std::vector<std::vector<Wait>> of_;
  std::vector<std::vector<Wait>> for_;
};

}  // namespace braid::cli::why
