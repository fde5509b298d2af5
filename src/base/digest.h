#pragma once

#include <string>
#include <string_view>

#include "base/format.h"

namespace braid {

/// 16 hexadecimal digits that stand for the text in every build: FNV-1a. It tells accidents apart, not forgeries.
inline std::string digest_of(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return formatted("{:016x}", hash);
}

}  // namespace braid
