#pragma once

#include <array>
#include <cstring>
#include <string>
#include <string_view>

namespace braid {

/// A name, cut to fit, for a layout that is sent or stored as it lies in memory.
template <size_t Size>
struct FixedName {
  std::array<char, Size> characters{};

  static FixedName of(std::string_view name) {
    FixedName result;
    name.copy(result.characters.data(), Size);
    return result;
  }
  std::string text() const { return {characters.data(), strnlen(characters.data(), Size)}; }
};

/// What a handle has room for.
using ShortName = FixedName<28>;

}  // namespace braid
