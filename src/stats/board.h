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
  static constexpr uint32_t kVersion = 3;

  struct Header {
    uint32_t version = kVersion;
    uint32_t length = 0;
    uint64_t checksum = 0;  ///< A reader that meets a write tries again. The writer never waits.
    int64_t valid_ns = 0;   ///< The counters still held at this time.
  };

  Board();
  /// Call it on a thread that blocks signals: `ulimit -f` applies. A failure leaves the last snapshot to grow old.
  void post(const Snapshot& snapshot, int64_t now_ns) const;
  /// Says that nothing has changed since the last post.
  void renew(int64_t now_ns) const;
  /// It takes a word at a time, as a snapshot of thousands of peers has megabytes.
  static uint64_t checksum_of(Bytes bytes) {
    uint64_t sum = bytes.size();
    while (const auto word = take<uint64_t>(bytes)) sum = std::rotl((sum ^ *word) * 0x9e3779b97f4a7c15, 29);
    return sum;
  }

 private:
  Descriptor memory_;
};

}  // namespace braid::stats
