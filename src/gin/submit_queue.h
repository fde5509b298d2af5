#pragma once

#include <algorithm>

#include "gin/proxy.h"

namespace braid::gin {

/// A window and an offset in it. The window may be null where no byte is moved.
struct Spot {
  Window* window = nullptr;
  uint64_t offset = 0;
};

/// What one thread of the caller posts through. It takes no lock and allocates nothing, so it never refuses a put.
class SubmitQueue {
 public:
  /// NCCL keeps up to 32 times this many operations open for each peer and queue.
  static constexpr int kDepth = 4;

  SubmitQueue(Proxy& proxy, Group& group, size_t queues);

  Group& group() const { return group_; }

  Operation& put(uint32_t rank, Spot from, Spot to, size_t size, Spot signal = {}, uint64_t add = 0);
  Operation& get(uint32_t rank, Spot from, Spot to, size_t size);
  /// Is done once all earlier puts to that rank have landed, and all earlier gets from it.
  Operation& flush(uint32_t rank) { return get(rank, {}, {}, 0); }
  /// If the operation is done, frees it and returns true.
  static bool finish(Operation& operation);
  /// Whether the proxy holds none of its operations.
  bool idle() { return std::ranges::all_of(operations_, &Operation::done); }

 private:
  Operation describe(Command::Kind kind, uint32_t rank, Spot local, Spot remote, size_t size) const;
  Operation& post(const Operation& wanted);

  Proxy& proxy_;
  Group& group_;
  std::vector<Operation> operations_;  ///< Never beyond its first capacity, of which little is usually touched.
  Operation* free_ = nullptr;
};

}  // namespace braid::gin
