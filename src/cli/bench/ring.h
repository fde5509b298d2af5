// One direction of a benchmark's traffic: a ring of registered slots, driven as NCCL's proxy drives one.
#pragma once

#include <cstdint>
#include <vector>

#include "cli/driver/placement.h"

namespace braid::cli {

/// A run of messages of one size.
struct Batch {
  /// A count for a batch that lasts until its sender closes it, with an empty message. It must be the ring's last.
  static constexpr uint64_t kOpen = UINT64_MAX;

  uint64_t count = 0;
  uint64_t seed = 0;
  /// Whether each message gets its own pattern and is compared in full. Otherwise only its two ends change and are
  /// compared, which costs next to nothing, and the rest is compared in the last lap of the ring. In GPU memory
  /// even the ends would cost a copy each, so there only the last lap is compared.
  bool thorough = false;
};

class Ring {
 public:
  /// Both ends must be in the same kind of memory.
  Ring(const Comm& comm, size_t size, size_t depth, const Placement& where);

  uint64_t posted() const { return posted_; }
  uint64_t completed() const { return completed_; }
  bool finished() const { return completed_ == batch_.count; }

 protected:
  void reset(const Batch& batch);
  size_t depth() const { return requests_.size(); }
  bool has_room() const { return posted_ < batch_.count && posted_ - completed_ < depth(); }
  Bytes slot(uint64_t message) const { return buffer_.bytes().subspan(message % depth() * stride_, size_); }
  Part next_part() const { return buffer_.part(slot(posted_)); }
  bool stamped() const { return !batch_.thorough && !buffer_.placement.on_gpu(); }
  uint64_t seed(uint64_t message) const { return batch_.seed + (batch_.thorough ? message : message % depth()); }
  /// Notes the answer of isend or irecv, and returns whether it was a request.
  bool record(void* request);
  void*& request_of(uint64_t message) { return requests_[message % depth()]; }
  /// Tests the send or receive of a message, and returns whether it is done.
  bool has_moved(uint64_t message);

  const Comm& comm_;
  Region buffer_;
  Batch batch_;
  bool prepared_ = false;  ///< The next slot is ready, and the plugin has refused it.
  uint64_t completed_ = 0;

 private:
  size_t size_;
  size_t stride_;
  std::vector<void*> requests_;
  uint64_t posted_ = 0;
};

/// post() and reap() never block, and return whether they got anywhere.
class SendRing : public Ring {
 public:
  using Ring::Ring;
  void begin(const Batch& batch);
  bool post();
  /// Ends an open batch. Once it has returned true, only reap() may be called.
  bool close();
  bool reap();

 private:
  void fill(uint64_t message) const;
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
  void clear(uint64_t message) const;
  /// Tests the oldest open receive, and starts its flush where NCCL would.
  bool take_arrival();
  void verify(uint64_t message, Bytes bytes, size_t from) const;

  uint64_t arrived_ = 0;  ///< Those beyond `completed_` are being flushed.
};

}  // namespace braid::cli
