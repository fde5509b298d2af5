#include "cli/bench/ring.h"

#include <algorithm>
#include <cstring>

#include "cli/driver/outcome.h"

namespace braid::cli {
namespace {

size_t stride_of(size_t size) {
  constexpr size_t kAlignment = 4096;
  return (size + kAlignment - 1) / kAlignment * kAlignment;
}

/// The two ends of a message, which carry its number. A short one has less of a tail, or none.
struct Ends {
  explicit Ends(Bytes message)
      : head(message.first(std::min(message.size(), sizeof(uint64_t)))),
        tail(message.last(std::min(message.size() - head.size(), sizeof(uint64_t)))) {}

  void stamp(uint64_t number) const {
    for (const Bytes end : {head, tail}) std::memcpy(end.data(), &number, end.size());
  }
  bool carry(uint64_t number) const {
    return std::memcmp(head.data(), &number, head.size()) == 0 && std::memcmp(tail.data(), &number, tail.size()) == 0;
  }

  Bytes head;
  Bytes tail;
};

}  // namespace

Ring::Ring(const Comm& comm, size_t size, size_t depth, const Placement& where)
    : comm_(comm),
      buffer_(comm, stride_of(size) * depth, where),
      size_(size),
      stride_(stride_of(size)),
      requests_(depth) {}

void Ring::reset(const Batch& batch) {
  batch_ = batch;
  posted_ = completed_ = 0;
}

bool Ring::record(void* request) {
  prepared_ = request == nullptr;
  if (request) request_of(posted_++) = request;
  return request != nullptr;
}

bool Ring::has_moved(uint64_t message) {
  int size = 0;
  if (message == posted_ || message == batch_.count || !comm_.test(request_of(message), {&size, 1})) return false;
  if (size == 0 && batch_.count == Batch::kOpen) {
    batch_.count = message;
    return false;
  }
  require(static_cast<size_t>(size) == size_, "test reported {} bytes for a message of {}", size, size_);
  return true;
}

void SendRing::fill(uint64_t message) const {
  fill_pattern(slot(message), seed(message));
  buffer_.store(slot(message));
}

void SendRing::begin(const Batch& batch) {
  reset(batch);
  if (batch.thorough) return;
  for (uint64_t i = 0; i < std::min<uint64_t>(batch.count, depth()); ++i) fill(i);
}

bool SendRing::post() {
  if (!has_room()) return false;
  if (!prepared_ && batch_.thorough) fill(posted());
  if (!prepared_ && stamped()) Ends(slot(posted())).stamp(batch_.seed + posted());
  return record(comm_.isend(next_part()));
}

bool SendRing::close() {
  Part empty = next_part();
  empty.size = 0;
  return has_room() && record(comm_.isend(empty));
}

bool SendRing::reap() {
  if (!has_moved(completed_)) return false;
  ++completed_;
  return true;
}

void ReceiveRing::clear(uint64_t message) const {
  poison(slot(message));
  buffer_.store(slot(message));
}

void ReceiveRing::begin(const Batch& batch) {
  reset(batch);
  arrived_ = 0;
  if (batch.thorough) return;
  for (uint64_t i = 0; i < std::min<uint64_t>(batch.count, depth()); ++i) clear(i);
}

bool ReceiveRing::post() {
  if (!has_room()) return false;
  if (!prepared_ && batch_.thorough) clear(posted());
  const Part part = next_part();
  return record(comm_.irecv({&part, 1}));
}

bool ReceiveRing::take_arrival() {
  if (!has_moved(arrived_)) return false;
  const Part part = buffer_.part(slot(arrived_));
  request_of(arrived_++) = buffer_.placement.flushes && part.size > 0 ? comm_.iflush({&part, 1}) : nullptr;
  return true;
}

bool ReceiveRing::reap() {
  const bool arrived = take_arrival();
  const uint64_t message = completed_;
  if (message == arrived_ || (request_of(message) && !comm_.test(request_of(message), {}))) return arrived;
  ++completed_;
  if (batch_.thorough) verify(message, slot(message), 0);
  require(!stamped() || Ends(slot(message)).carry(batch_.seed + message),
          "wrong byte at an end of message {} of {} bytes", message, slot(message).size());
  return true;
}

void ReceiveRing::verify_last_lap() const {
  if (batch_.thorough) return;
  for (uint64_t message = completed() - std::min<uint64_t>(completed(), depth()); message < completed(); ++message) {
    const Bytes bytes = slot(message);
    const Ends ends(stamped() ? bytes : Bytes());
    verify(message, bytes.first(bytes.size() - ends.tail.size()), ends.head.size());
  }
}

void ReceiveRing::verify(uint64_t message, Bytes bytes, size_t from) const {
  buffer_.load(bytes);
  if (const std::optional<size_t> wrong = first_wrong(bytes, seed(message), from)) {
    fail("wrong byte at offset {} of message {} of {} bytes", *wrong, message, slot(message).size());
  }
}

}  // namespace braid::cli
