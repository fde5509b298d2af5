#pragma once

#include "core/transfer/ledger.h"

namespace braid {

/// Which NICs brought the chunks of one message. A fabric may not tell a chunk's length, and the message's size may
/// come later, so bytes can be shared out only at the end.
class Shares {
 public:
  void add(size_t chunk, size_t nic) {
    ++chunks_[nic];
    if (chunk < last_chunk_) return;
    last_chunk_ = static_cast<uint8_t>(chunk);
    last_nic_ = static_cast<uint8_t>(nic);
  }

  /// Calls `credit` with NICs and their bytes, which add up to the message. What came unseen, behind a fence, goes to
  /// the NIC of the last chunk that was seen.
  template <class Credit>
  void divide(const Cut& cut, Credit credit) const {
    size_t left = cut.size();
    for (size_t nic = 0; cut.count() > 1 && nic < kMaxNics; ++nic) {
      if (nic == last_nic_ || chunks_[nic] == 0) continue;
      const size_t bytes = std::min(chunks_[nic] * cut.length(0), left);
      credit(nic, bytes);
      left -= bytes;
    }
    credit(last_nic_, left);
  }

 private:
  std::array<uint8_t, kMaxNics> chunks_{};  ///< Only the count of the last chunk's NIC can wrap, and it is not used.
  uint8_t last_chunk_ = 0;
  uint8_t last_nic_ = 0;
};

}  // namespace braid
