// Values in a run of bytes, as they lie in memory.
#pragma once

#include <bit>
#include <cstring>
#include <optional>
#include <span>

namespace braid {

static_assert(std::endian::native == std::endian::little, "notes and traces are sent and stored as they lie in memory");

using Bytes = std::span<const std::byte>;

/// Takes a T from the front of `bytes`, if there is one.
template <class T>
std::optional<T> take(Bytes& bytes) {
  if (bytes.size() < sizeof(T)) return {};
  T value;
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes = bytes.subspan(sizeof value);
  return value;
}

/// Stores a T and returns the place after it.
template <class T>
std::byte* put(std::byte* at, const T& value) {
  std::memcpy(at, &value, sizeof value);
  return at + sizeof value;
}

}  // namespace braid
