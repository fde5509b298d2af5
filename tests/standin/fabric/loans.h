#pragma once

#include <iterator>
#include <map>

#include "core/backend.h"

namespace braid::sim {

/// The memory that callers have posted and not yet got back. The fabric may touch no other.
class Loans {
 public:
  void lend(Bytes memory) {
    if (!memory.empty()) ends_[memory.data()] = memory.data() + memory.size();
  }
  void reclaim(Bytes memory) {
    if (!memory.empty()) ends_.erase(memory.data());
  }
  bool covers(Bytes bytes) const {
    const auto after = ends_.upper_bound(bytes.data());
    return bytes.empty() || (after != ends_.begin() && bytes.data() + bytes.size() <= std::prev(after)->second);
  }

 private:
  std::map<const std::byte*, const std::byte*> ends_;
};

}  // namespace braid::sim
