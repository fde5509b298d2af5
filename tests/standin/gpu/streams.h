// Streams, events and pinned memory, as both runtimes have them. A copy happens only after it has been asked about a
// few times, or is waited for. A call that would block beside a running kernel, or spoil a capture, aborts.
#pragma once

#include <cstdio>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <utility>

#include "standin/gpu/standin.h"

/// A test that copies defines this: where the bytes of GPU memory really are, or null if this is none.
STANDIN_EXPORT void* standin_contents_of(const void* address);

namespace braid::standin::gpu {

constexpr int kNotReady = 600;

inline thread_local int current_gpu = -1;
inline thread_local int capture_mode = 0;

inline void demand(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "stand-in GPU: BREACH: %s\n", rule);
  std::abort();
}

class Streams {
 public:
  static Streams& get() {
    static Streams streams;
    return streams;
  }

  int create_stream(void** out, unsigned flags) {
    const auto lock = enter();
    demand(flags == 1, "a stream would wait for the kernels of the default stream");
    *out = new Stream{current_gpu};
    return 0;
  }
  int destroy_stream(void* stream) {
    wait(stream);
    delete static_cast<Stream*>(stream);
    return 0;
  }
  int wait(void* handle) {
    const auto lock = enter();
    while (run_one(*static_cast<Stream*>(handle))) continue;
    return 0;
  }
  int copy(void* to, const void* from, size_t bytes, void* handle) {
    const auto lock = enter();
    auto& stream = *static_cast<Stream*>(handle);
    if (setting("drains", 0) != 0) STANDIN_HOOK(standin_flush_writes)();
    stream.copies.push_back({reach(to, bytes, stream), reach(from, bytes, stream), bytes});
    return 0;
  }

  int create_event(void** out) {
    const auto lock = enter();
    *out = new Event;
    return 0;
  }
  static int destroy_event(void* event) {
    delete static_cast<Event*>(event);
    return 0;
  }
  int record(void* event, void* handle) {
    const auto lock = enter();
    auto* stream = static_cast<Stream*>(handle);
    *static_cast<Event*>(event) = {stream, stream->done + stream->copies.size()};
    return 0;
  }
  int query(void* handle) {
    const auto lock = enter();
    const auto& event = *static_cast<Event*>(handle);
    if (event.stream == nullptr || event.stream->done >= event.after) return 0;
    if (++queries_ % 3 == 0) run_one(*event.stream);
    return kNotReady;
  }

  int allocate(void** out, size_t bytes) {
    const auto lock = enter();
    auto* memory = new std::byte[bytes];
    pinned_[memory] = bytes;
    *out = memory;
    return 0;
  }
  int free(void* memory) {
    const auto lock = enter();
    if (pinned_.erase(static_cast<std::byte*>(memory)) == 0) return kInvalidValue;
    delete[] static_cast<std::byte*>(memory);
    return 0;
  }

  static int exchange_capture_mode(int* mode) {
    std::swap(*mode, capture_mode);
    return 0;
  }

 private:
  struct Copy {
    void* to;
    const void* from;
    size_t bytes;
  };
  struct Stream {
    int gpu;
    std::deque<Copy> copies;
    size_t done = 0;
  };
  struct Event {
    Stream* stream = nullptr;
    size_t after = 0;
  };

  std::unique_lock<std::mutex> enter() {
    demand(current_gpu >= 0, "the thread has no context");
    demand(capture_mode == 2, "a call would spoil a graph that another thread is capturing");
    return std::unique_lock(mutex_);
  }

  void* reach(const void* address, size_t bytes, const Stream& stream) {
    demand(current_gpu == stream.gpu, "a stream is used with another GPU current");
    auto* contents_of = STANDIN_HOOK(standin_contents_of);
    if (void* contents = contents_of(address)) {
      demand(place_of(address) == stream.gpu, "a copy is on another GPU's stream");
      return contents;
    }
    auto* byte = static_cast<std::byte*>(const_cast<void*>(address));
    const auto after = pinned_.upper_bound(byte);
    demand(after != pinned_.begin() && byte + bytes <= std::prev(after)->first + std::prev(after)->second,
           "a copy with memory that is not pinned would block");
    return byte;
  }

  static bool run_one(Stream& stream) {
    if (stream.copies.empty()) return false;
    std::memcpy(stream.copies.front().to, stream.copies.front().from, stream.copies.front().bytes);
    stream.copies.pop_front();
    ++stream.done;
    return true;
  }

  std::mutex mutex_;
  std::map<std::byte*, size_t> pinned_;
  size_t queries_ = 0;
};

}  // namespace braid::standin::gpu
