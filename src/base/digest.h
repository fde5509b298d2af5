#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/format.h"

namespace braid {

/// FNV-1a of 32 or 64 bits, the same in every build. It tells accidents apart, not forgeries.
template <class Hash>
Hash fnv1a(std::span<const std::byte> bytes) {
  constexpr bool kWide = sizeof(Hash) == 8;
  constexpr Hash kPrime = kWide ? 0x100000001b3 : 0x1000193;
  Hash hash = kWide ? 0xcbf29ce484222325 : 0x811c9dc5;
  for (const std::byte byte : bytes) hash = (hash ^ std::to_integer<Hash>(byte)) * kPrime;
  return hash;
}

/// 16 hexadecimal digits that stand for the text.
inline std::string digest_of(std::string_view text) {
  return formatted("{:016x}", fnv1a<uint64_t>(std::as_bytes(std::span(text))));
}

}  // namespace braid
