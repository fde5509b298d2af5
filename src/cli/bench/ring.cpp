#include "cli/bench/ring.h"

#include <algorithm>
#include <cstring>

#include "cli/driver/outcome.h"

namespace braid::cli {
namespace {

constexpr size_t kSlotAlignment = 4096;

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

Ring::Ring(const Comm& comm, size_t size, size_t depth)
    : comm_(comm),
      size_(size),
      stride_((size + kSlotAlignment - 1) / kSlotAlignment * kSlotAlignment),
      buffer_(comm, stride_ * depth),
      requests_(depth) {}

void Ring::reset(const Batch& batch) {
  batch_ = batch;
  posted_ = completed_ = 0;
}

bool Ring::record(void* request) {
  prepared_ = request == nullptr;
  if (request) requests_[posted_++ % depth()] = request;
  return request != nullptr;
}

bool Ring::retire() {
  int size = 0;
  if (completed_ == posted_ || !comm_.test(requests_[completed_ % depth()], {&size, 1})) return false;
  if (size == 0 && batch_.count == Batch::kOpen) {
    batch_.count = completed_;
    return false;
  }
  require(static_cast<size_t>(size) == size_, "test reported {} bytes for a message of {}", size, size_);
  ++completed_;
  return true;
}

void SendRing::begin(const Batch& batch) {
  reset(batch);
  if (batch.thorough) return;
  for (uint64_t i = 0; i < std::min<uint64_t>(batch.count, depth()); ++i) fill_pattern(slot(i), seed(i));
}

bool SendRing::post() {
  if (!has_room()) return false;
  if (!prepared_ && batch_.thorough) fill_pattern(slot(posted()), seed(posted()));
  if (!prepared_ && !batch_.thorough) Ends(slot(posted())).stamp(batch_.seed + posted());
  return record(comm_.isend(next_part()));
}

bool SendRing::close() {
  Part empty = next_part();
  empty.size = 0;
  return has_room() && record(comm_.isend(empty));
}

void ReceiveRing::begin(const Batch& batch) {
  reset(batch);
  if (batch.thorough) return;
  for (uint64_t i = 0; i < std::min<uint64_t>(batch.count, depth()); ++i) poison(slot(i));
}

bool ReceiveRing::post() {
  if (!has_room()) return false;
  if (!prepared_ && batch_.thorough) poison(slot(posted()));
  const Part part = next_part();
  return record(comm_.irecv({&part, 1}));
}

bool ReceiveRing::reap() {
  const uint64_t message = completed();
  if (!retire()) return false;
  if (batch_.thorough) {
    verify(message, slot(message), 0);
  } else {
    require(Ends(slot(message)).carry(batch_.seed + message), "wrong byte at an end of message {} of {} bytes", message,
            slot(message).size());
  }
  return true;
}

void ReceiveRing::verify_last_lap() const {
  if (batch_.thorough) return;
  for (uint64_t message = completed() - std::min<uint64_t>(completed(), depth()); message < completed(); ++message) {
    const Bytes bytes = slot(message);
    const Ends ends(bytes);
    verify(message, bytes.first(bytes.size() - ends.tail.size()), ends.head.size());
  }
}

void ReceiveRing::verify(uint64_t message, Bytes bytes, size_t from) const {
  if (const std::optional<size_t> wrong = first_wrong(bytes, seed(message), from)) {
    fail("wrong byte at offset {} of message {} of {} bytes", *wrong, message, slot(message).size());
  }
}

}  // namespace braid::cli
