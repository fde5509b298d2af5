#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

namespace braid::cli {

/// Marks memory that a plugin has not written.
constexpr std::byte kPoison{0xEE};

/// An out argument with room behind it, so that a plugin that writes too much is caught and harms nothing.
template <typename T>
struct Guarded {
  Guarded() { guard.fill(kPoison); }
  bool intact() const {
    return std::all_of(guard.begin(), guard.end(), [](std::byte byte) { return byte == kPoison; });
  }

  T value{};
  std::array<std::byte, 256> guard;
};

}  // namespace braid::cli
