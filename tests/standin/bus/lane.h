// What the bus's kernel sees of the shared memory. Each of its blocks serves one lane, one copy at a time.
#pragma once

#include <cstddef>
#include <cstdint>

namespace braid::standin::bus {

constexpr unsigned kLanes = 32;
constexpr size_t kLargestCopy = 128 << 10;
/// The kernel's widest load and store.
constexpr size_t kVectorBytes = 16;

/// An order is two words, for the target and the source, so that one read over PCIe fetches it. Each holds an address,
/// half of the length's bits, and a bit that flips with every order.
constexpr unsigned kAddressBits = 48;
constexpr unsigned kHalfLengthBits = 15;
constexpr unsigned kPhaseBit = 63;

struct LaneState {
  alignas(128) uint64_t order[2];
  alignas(128) uint64_t done_phase;
  /// Host memory is not mapped for the GPU, so its bytes pass through here.
  alignas(128) unsigned char bounce[kLargestCopy + kVectorBytes];
};

struct Lanes {
  LaneState each[kLanes];
  alignas(128) uint32_t stopping;
};

/// Starts the kernel in the default stream. It runs until `stopping` is set. `lanes` is the GPU's address of them.
void launch_kernel(Lanes* lanes);

}  // namespace braid::standin::bus
