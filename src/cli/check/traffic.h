// The two ends of a scripted run of messages, with every byte and size checked.
#pragma once

#include <chrono>
#include <deque>
#include <initializer_list>
#include <vector>

#include "cli/driver/placement.h"

namespace braid::cli {

struct Message {
  size_t size = 0;
  size_t slack = 0;  ///< How much longer its receive is.
  size_t skew = 0;   ///< How far its buffers are from alignment.
  int tag = 0;
};

/// Each element is one receive. Its messages are sent in the order given, and posted in the order of their tags.
using Script = std::vector<std::vector<Message>>;

/// One receive for each size.
Script singles(std::initializer_list<size_t> sizes, size_t slack = 0);
/// A few messages on each side of the sizes at which plugins usually change method.
Script assorted();

/// Gives each message of a script its own place in one registered buffer, between poisoned guards.
class Side {
 public:
  /// How many requests may be open. NCCL keeps 8 for one stream.
  size_t window = 8;
  bool wants_sizes = true;

  Bytes bytes() const { return buffer_.bytes(); }
  bool full() const { return open_.size() >= window; }

 protected:
  struct Placed : Message {
    Bytes region;  ///< With the guards.
    Bytes room;
    uint64_t seed;
  };

  Side(const Comm& comm, const Script& script, const Placement& where);

  const Comm& comm_;
  Region buffer_;
  std::vector<std::vector<Placed>> groups_;
  std::deque<void*> open_;
};

/// post() and reap() make one call each at most, and return whether it got anywhere.
class Sender : public Side {
 public:
  Sender(const Comm& comm, const Script& script, const Placement& where = {});
  bool post();
  /// Overwrites the source as soon as its send is done, as a GPU may.
  bool reap();
  bool started() const { return posted_ > 0; }
  bool all_posted() const { return posted_ == queue_.size(); }
  bool finished() const { return all_posted() && open_.empty(); }

 private:
  std::vector<Placed> queue_;
  size_t posted_ = 0;
};

class Receiver : public Side {
 public:
  Receiver(const Comm& comm, const Script& script, const Placement& where = {});
  bool post();
  /// Posts, with no other call, until the window is full.
  void fill(const char* step);
  bool reap();
  bool all_posted() const { return posted_ == groups_.size(); }
  bool finished() const { return all_posted() && open_.empty(); }

 private:
  /// Flushes a group that has arrived in GPU memory, and copies it to where it can be compared.
  void fetch(const std::vector<Placed>& group) const;

  size_t posted_ = 0;
};

/// One pass over some Senders and Receivers. Returns whether any got anywhere.
template <typename... Sides>
bool step(Sides&... sides) {
  bool moved = false;
  ((moved |= sides.post(), moved |= sides.reap()), ...);
  return moved;
}

/// Drives Senders and Receivers from this thread until they have finished.
template <typename... Sides>
void finish(Sides&... sides) {
  poll_until("moving messages", [&] {
    while (step(sides...)) continue;
    return (sides.finished() && ...);
  });
}

/// Runs a script from the pair's send comm to its receive comm, or to and from a peer that does the same.
void transfer(const CommPair& pair, const Script& script);

/// Polls for long enough that whatever a plugin was going to do unasked has happened. On a busy machine time
/// alone could pass with hardly a poll.
template <typename Poll>
void linger(Poll poll) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(50);
  int polls = 0;
  poll_until("waiting", [&] {
    poll();
    return ++polls >= 20 && std::chrono::steady_clock::now() >= end;
  });
}

}  // namespace braid::cli
