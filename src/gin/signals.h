#pragma once

#include "base/fixed_queue.h"
#include "gin/window.h"

namespace braid::gin {

/// Adds to signals, in order. No NIC does that for us, and no kernel of ours may have room to run, so a signal in GPU
/// memory is read, added to on the host and written back. Unless its window remembers values, it is read each time,
/// as a kernel may have reset it.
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
    std::optional<uint64_t>* remembered;  ///< Null if its window keeps no values.
  };

  bool begin_batch(Bridge& bridge);
  void write(Bridge& bridge);
  void pop() { --queue_.pop().window->users; }
  void end_batch();
  /// The last signal before this one in the batch that has the same word.
  std::optional<size_t> earlier(size_t index);

  FixedQueue<Signal, 256> queue_;
  Bridge* holding_ = nullptr;  ///< The bridge whose GPU the batch has locked for signals, if it must.
  size_t batch_ = 0;
  bool writing_ = false;
};

}  // namespace braid::gin
