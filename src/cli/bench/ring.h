// One direction of a benchmark's traffic: a ring of registered slots, driven as NCCL's proxy drives one.
#pragma once

#include <cstdint>
#include <vector>

#include "cli/driver/comm.h"

namespace braid::cli {

/// A run of messages of one size.
struct Batch {
  /// A count for a batch that lasts until its sender closes it, with an empty message. It must be the ring's last.
  static constexpr uint64_t kOpen = UINT64_MAX;

  uint64_t count = 0;
  uint64_t seed = 0;
  /// Whether each message gets its own pattern and is compared in full. Otherwise only its two ends change and are
  /// compared, which costs next to nothing, and the rest is compared in the last lap of the ring.
  bool thorough = false;
};

class Ring {
 public:
  Ring(const Comm& comm, size_t size, size_t depth);

  uint64_t posted() const { return posted_; }
  uint64_t completed() const { return completed_; }
  bool finished() const { return completed_ == batch_.count; }

 protected:
  void reset(const Batch& batch);
  size_t depth() const { return requests_.size(); }
  bool has_room() const { return posted_ < batch_.count && posted_ - completed_ < depth(); }
  Bytes slot(uint64_t message) const { return buffer_.bytes().subspan(message % depth() * stride_, size_); }
  Part next_part() const { return buffer_.registration.part(slot(posted_)); }
  uint64_t seed(uint64_t message) const { return batch_.seed + (batch_.thorough ? message : message % depth()); }
  /// Notes the answer of isend or irecv, and returns whether it was a request.
  bool record(void* request);
  /// Tests the oldest request, and returns whether it is done.
  bool retire();

  const Comm& comm_;
  Batch batch_;
  bool prepared_ = false;  ///< The next slot is ready, and the plugin has refused it.

 private:
  size_t size_;
  size_t stride_;
  Buffer buffer_;
  std::vector<void*> requests_;
  uint64_t posted_ = 0;
  uint64_t completed_ = 0;
};

/// post() and reap() never block, and return whether they got anywhere.
class SendRing : public Ring {
 public:
  using Ring::Ring;
  void begin(const Batch& batch);
  bool post();
  /// Ends an open batch. Once it has returned true, only reap() may be called.
  bool close();
  bool reap() { return retire(); }
};

class ReceiveRing : public Ring {
 public:
  using Ring::Ring;
  void begin(const Batch& batch);
  bool post();
  bool reap();
  /// Compares the messages that are still in the ring, in full.
  void verify_last_lap() const;

 private:
  void verify(uint64_t message, Bytes bytes, size_t from) const;
};

}  // namespace braid::cli
