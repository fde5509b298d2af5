#pragma once

#include <cstdint>
#include <optional>
#include <utility>

namespace braid {

/// Remembers `value` in `seen`, and says whether it differs from what was there.
template <class T>
bool changed(T& seen, const T& value) {
  return std::exchange(seen, value) != value;
}

/// The same for a count, whose first reading says nothing.
inline bool grew(std::optional<uint64_t>& seen, uint64_t count) {
  return std::exchange(seen, count).value_or(count) < count;
}

}  // namespace braid
