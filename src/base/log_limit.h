#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include "base/clock.h"
#include "base/log.h"

namespace braid::log {

/// Lets a burst of warnings through, and then one now and again. One dead NIC fails the paths to every peer.
class Limit {
 public:
  void warn(const std::string& line, Time now) {
    if (paid_until_ > now + (kBurst - 1) * kPeriod) {
      ++dropped_;
      return;
    }
    paid_until_ = std::max(paid_until_, now) + kPeriod;
    const size_t dropped = std::exchange(dropped_, 0);
    write(Level::warning, dropped == 0 ? line : formatted("{} ({} earlier lines were left out)", line, dropped));
  }

 private:
  static constexpr int kBurst = 10;
  static constexpr Duration kPeriod = std::chrono::seconds(10);

  Time paid_until_{};
  size_t dropped_ = 0;
};

}  // namespace braid::log
