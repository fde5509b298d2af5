// Each NCCL operation: how to call it, and what it must produce.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "harness/gpu.h"
#include "harness/pattern.h"

namespace harness {

struct Call {
  ncclComm_t comm;
  int rank;
  int ranks;
  cudaStream_t stream;
  const std::byte* input;
  std::byte* output;
  ElementType type;
  /// Elements in the larger of the two buffers. An operation that divides them among the ranks rounds each share up.
  size_t count;
  /// Picks roots and uneven sizes. The same on every rank.
  uint64_t seed;
};

/// The input holds the start of this rank's sequence.
struct Plan {
  size_t input_count;
  std::vector<Stretch> output;
  std::function<void()> enqueue;
};

const std::map<std::string, Plan (*)(const Call&)>& operations();

}  // namespace harness
