#pragma once

#include <utility>

namespace braid {

/// Remembers `value` in `seen`, and says whether it differs from what was there.
template <class T>
bool changed(T& seen, const T& value) {
  return std::exchange(seen, value) != value;
}

}  // namespace braid
