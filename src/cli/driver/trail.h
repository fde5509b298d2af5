// What a process is doing, kept where its parent can read it after a crash or during a hang.
#pragma once

#include <atomic>
#include <cstdint>

namespace braid::cli {

/// The strings are literals, which a forked child and its parent see at the same address.
struct Trail {
  std::atomic<const char*> step{"starting"};
  std::atomic<const char*> call{nullptr};  ///< The plugin function now running.
  std::atomic<uint64_t> calls{0};
  std::atomic<uint64_t> advances{0};
};

inline Trail unwatched_trail;
inline Trail* trail = &unwatched_trail;

/// Not an atomic add, which would cost time in a benchmark. The reader only asks whether the value changed.
inline void bump(std::atomic<uint64_t>& counter) {
  counter.store(counter.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

/// Puts the deadline back.
inline void note_progress() { bump(trail->advances); }

/// `step` completes the sentence "it hung while ...".
inline void note_step(const char* step) {
  trail->step.store(step, std::memory_order_relaxed);
  note_progress();
}

/// Marks the time spent inside a plugin's code.
class InCall {
 public:
  explicit InCall(const char* name) {
    trail->call.store(name, std::memory_order_relaxed);
    bump(trail->calls);
  }
  ~InCall() { trail->call.store(nullptr, std::memory_order_relaxed); }
  InCall(const InCall&) = delete;
  InCall& operator=(const InCall&) = delete;
};

}  // namespace braid::cli
