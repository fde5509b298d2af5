// An all-to-all whose transfers start inside a kernel, through NCCL's device API.
#pragma once

#include <memory>
#include <span>

#include "harness/communicator.h"

namespace harness {

class Exchange {
 public:
  /// What this rank sends to one peer: offsets in its own input and in the peer's output.
  struct Block {
    size_t from;
    size_t to;
    size_t bytes;
  };

  /// Allocates and registers both buffers. All ranks call it.
  static std::unique_ptr<Exchange> make(const Communicator& communicator, size_t buffer_bytes);
  virtual ~Exchange() = default;

  virtual std::byte* input() const = 0;
  virtual std::byte* output() const = 0;
  /// Without `put_to_self`, the kernel copies its own block, as NCCL's all-to-all does.
  virtual void enqueue(std::span<const Block> blocks, bool put_to_self, cudaStream_t stream) const = 0;
};

}  // namespace harness
