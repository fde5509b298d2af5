#pragma once

#include <cstddef>
#include <new>

namespace braid {

/// The one T of this library. It is never destroyed, because NCCL's threads may still call while the process exits.
template <class T>
T& lasting() {
  alignas(T) static std::byte storage[sizeof(T)];
  static T* const made = new (storage) T;
  return *made;
}

}  // namespace braid
