#pragma once

#include <cstddef>
#include <cstdint>

/// Copies as a NIC does: in rising order, and unseen by TSan, since the destination may be polled while it fills.
__attribute__((no_sanitize("thread"))) inline void dma(std::byte* to, const std::byte* from, size_t size) {
  using Word __attribute__((aligned(1), may_alias)) = uint64_t;
  size_t done = 0;
  for (; done + sizeof(Word) <= size; done += sizeof(Word))
    *reinterpret_cast<volatile Word*>(to + done) = *reinterpret_cast<const volatile Word*>(from + done);
  for (; done < size; ++done) *static_cast<volatile std::byte*>(to + done) = from[done];
}
