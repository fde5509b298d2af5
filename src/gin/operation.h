#pragma once

#include <atomic>
#include <utility>

#include "gin/window.h"

namespace braid::gin {

class SubmitQueue;

/// A put or a get, or the answer to a peer's get.
struct Operation {
  /// A put's source may be reused, or a get's bytes are in place. The caller's thread may ask without any lock.
  bool done() { return std::atomic_ref(finished).load(std::memory_order_acquire); }
  void finish() {
    if (local != nullptr) --local->users;
    std::atomic_ref(finished).store(true, std::memory_order_release);
  }

  Command::Kind kind = Command::Kind::put;
  bool finished = false;
  uint32_t rank = 0;
  Window* local = nullptr;  ///< Null if the size is 0.
  uint64_t offset = 0;
  uint64_t size = 0;
  Place remote;
  Place signal;
  uint64_t add = 0;
  uint64_t launched = 0;  ///< The bytes that have been posted.
  SubmitQueue* submitter = nullptr;
  Operation* next = nullptr;  ///< In whichever queue holds it.
};

/// Operations in the order in which they were posted.
class OperationQueue {
 public:
  Operation* front() const { return first_; }
  void push(Operation& operation) {
    operation.next = nullptr;
    (first_ == nullptr ? first_ : last_->next) = &operation;
    last_ = &operation;
  }
  Operation& pop() { return *std::exchange(first_, first_->next); }

 private:
  Operation* first_ = nullptr;
  Operation* last_ = nullptr;
};

}  // namespace braid::gin
