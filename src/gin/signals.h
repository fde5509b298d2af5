#pragma once

#include "base/fixed_queue.h"
#include "gin/window.h"

namespace braid::gin {

/// Adds to signals, in order. No NIC does that for us, and no kernel of ours may have room to run, so a signal in GPU
/// memory is read, added to on the host and written back. Its value is never remembered: a kernel may reset it.
class Signals {
 public:
  /// Returns false if there is no room now.
  bool add(Window& window, uint64_t offset, uint64_t amount);
  /// Returns whether anything was done.
  bool step();
  bool idle() const { return queue_.empty(); }
  /// Forgets all signals, and leaves their windows in use.
  void abandon();

 private:
  struct Signal {
    Window* window;
    uint64_t* word;
    uint64_t amount;
  };

  bool read(Bridge& bridge);
  void write(Bridge& bridge);
  void pop() { --queue_.pop().window->users; }
  void end_turn();
  /// The last signal before this one in the batch that has the same word.
  std::optional<size_t> earlier(size_t index);

  FixedQueue<Signal, 256> queue_;
  Bridge* holding_ = nullptr;  ///< The bridge whose GPU the batch has locked for signals.
  size_t batch_ = 0;
  bool writing_ = false;
};

}  // namespace braid::gin
