#pragma once

#include <cstdint>

namespace braid::ofi {

/// Thins out the attempts to bring up a path to one peer, once many in a row have failed.
///
/// It is for a provider that keeps every message that follows a lost one. On EFA each takes 9 KiB, and libfabric 1.22
/// aborts the receiver at 16,384. An attempt every 2 s would get there in hours.
class Redial {
 public:
  /// Whether this attempt may send anything.
  bool allow() {
    if (skipped_ < (allowed_ / kFree) * (allowed_ / kFree)) {
      ++skipped_;
      return false;
    }
    skipped_ = 0;
    ++allowed_;
    return true;
  }
  void on_success() { *this = {}; }

 private:
  static constexpr uint64_t kFree = 32;

  uint64_t allowed_ = 0;
  uint64_t skipped_ = 0;
};

}  // namespace braid::ofi
