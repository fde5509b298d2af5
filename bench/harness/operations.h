// Each NCCL operation: how to call it, and what it must produce.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "harness/exchange.h"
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
  const Exchange* exchange;  ///< Which owns the buffers, for an operation that needs it.
};

/// The input holds the start of this rank's sequence.
struct Plan {
  size_t input_count;
  std::vector<Stretch> output;
  std::function<void()> enqueue;
};

const std::map<std::string, Plan (*)(const Call&)>& operations();

/// Whether its transfers start inside a kernel of ours.
inline bool needs_exchange(std::string_view operation) { return operation.starts_with("device-"); }

}  // namespace harness
