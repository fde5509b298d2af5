// NCCL's protocols. With LL and LL128 the GPU reads a buffer before `test` says that it is full.
#pragma once

#include <cstdint>

namespace braid {

/// A bit for each protocol.
using Protocols = uint32_t;

constexpr Protocols kSimple = 1;
constexpr Protocols kLl = 2;     ///< Needs each aligned 8 bytes to land whole, and only once.
constexpr Protocols kLl128 = 4;  ///< Needs the same of each aligned 128.
constexpr Protocols kAllProtocols = kSimple | kLl | kLl128;

/// As NCCL_PROTO takes it.
constexpr const char* name_of(Protocols set) {
  constexpr const char* kNames[] = {"none",  "Simple",       "LL",       "LL,Simple",
                                    "LL128", "LL128,Simple", "LL,LL128", "LL,LL128,Simple"};
  return kNames[set & kAllProtocols];
}

}  // namespace braid
