#pragma once

#include <algorithm>
#include <array>
#include <numeric>

#include "core/limits.h"

namespace braid {

/// Which NICs brought the chunks of one message, for the counters. A fabric may not tell a chunk's length, and a fence
/// may hide a chunk, so some bytes can be shared out only at the end.
class Shares {
 public:
  /// `length` is 0 if it is unknown.
  void add(size_t nic, size_t length) {
    measured_ += length;
    unmeasured_[nic] += length == 0 ? 1 : 0;
    last_nic_ = static_cast<uint8_t>(nic);
  }

  /// The sum of the lengths that are known.
  size_t measured() const { return measured_; }

  /// Calls `credit` with NICs and bytes that add up to the rest of the message. Chunks count as equally long, and the
  /// NIC that was seen last gets what is left.
  template <class Credit>
  void divide_rest(size_t size, Credit credit) const {
    if (size <= measured_) return;
    size_t left = size - measured_;
    const size_t each = left / std::max(std::reduce(unmeasured_.begin(), unmeasured_.end(), 0), 1);
    for (size_t nic = 0; nic < kMaxNics; ++nic) {
      credit(nic, unmeasured_[nic] * each);
      left -= unmeasured_[nic] * each;
    }
    credit(last_nic_, left);
  }

 private:
  size_t measured_ = 0;
  std::array<uint8_t, kMaxNics> unmeasured_{};  ///< Counts chunks.
  uint8_t last_nic_ = 0;
};

}  // namespace braid
