#pragma once

#include <string_view>

#include "base/descriptor.h"
#include "stats/snapshot.h"

namespace braid::stats {

/// Where a station posts its snapshots: shared memory with no name in any folder. Readers reach it through /proc, which
/// lets in only the same user and root, and it goes with the process however that ends.
///
/// A forked child inherits the descriptor but not the lock on it, so the lock tells readers whose it is.
class Board {
 public:
  static constexpr std::string_view kName = "braid-stats";
  static constexpr uint32_t kVersion = 1;

  struct Header {
    uint32_t version = kVersion;
    uint32_t length = 0;
    uint64_t checksum = 0;  ///< A reader that meets a write tries again. The writer never waits.
  };

  Board();
  /// Call it on a thread that blocks signals: `ulimit -f` applies. A failure leaves the last snapshot to grow old.
  void post(const Snapshot& snapshot) const;

 private:
  Descriptor memory_;
};

}  // namespace braid::stats
