// The format of a trace file, and the queue through which events reach it. A file is a TraceHeader and a ring of
// TraceEvents. Every later release must read it.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <type_traits>

#include "base/clock.h"
#include "stats/origin.h"

namespace braid::stats {

constexpr std::string_view kTraceSuffix = ".braidtrace";
/// A wait is traced once it is this long, and a busy rail's state this often.
constexpr Duration kTracePeriod = std::chrono::seconds(1);

struct TraceEvent {
  enum class Kind : uint8_t {
    send = 1,
    receive,
    chunk_posted,
    chunk_delivered,
    paths_closed,  ///< Chunks to that peer that are still open will not be delivered.
    rail_down,
    rail_back,
    // Format 2 adds these, from which `braid why` rebuilds the counters of any moment.
    peer_state,     ///< `state` is a Cause and `chunk` a RequestKind. It, `bytes`, `tag` and `began_ns` are the wait's.
    rail_state,     ///< `state` is a RailState, `began_ns` its last answer, `bytes` its kB/s and `tag` its megabits.
    still_waiting,  ///< The station runs, and waits for some peer.
    request_failed,     ///< `state` is a Cause.
    request_abandoned,  ///< This end has aborted.
  };

  int64_t began_ns = 0;  ///< When a message was posted, or a rail fell silent.
  int64_t at_ns = 0;
  uint32_t peer = 0;  ///< Its Origin::alias.
  int32_t peer_rank = kNoRank;
  uint32_t bytes = 0;
  int32_t tag = 0;  ///< For a chunk, what tells it from others in flight.
  uint16_t connection = 0;
  Kind kind{};
  uint8_t nic = 0;
  uint8_t remote_nic = 0;
  uint8_t path = 0;
  uint8_t chunk = 0;
  uint8_t state = 0;
};

struct TraceHeader {
  static constexpr std::array<char, 12> kMagic{"braid trace"};
  static constexpr uint32_t kVersion = 2;

  std::array<char, 12> magic = kMagic;
  uint32_t version = kVersion;
  Origin origin;
  int64_t epoch_ns = 0;   ///< Added to an event's time, it gives the time since 1970.
  uint64_t capacity = 0;  ///< Of the ring. The nth event is at n modulo this.
  uint64_t written = 0;
  uint64_t dropped = 0;  ///< For want of room in the queue, or on the disk.
};

static_assert(sizeof(TraceEvent) == 40 && std::has_unique_object_representations_v<TraceEvent>);
static_assert(sizeof(TraceHeader) == 864 && std::has_unique_object_representations_v<TraceHeader>);

/// From whoever holds the station's lock to the thread that writes the file. A full queue drops the event.
class TraceQueue {
 public:
  static constexpr size_t kCapacity = 1 << 16;

  void push(const TraceEvent& event) {
    const uint64_t end = end_.load(std::memory_order_relaxed);
    if (end - first_.load(std::memory_order_acquire) == kCapacity) {
      dropped_.fetch_add(1, std::memory_order_relaxed);
      return;
    }
    events_[end % kCapacity] = event;
    end_.store(end + 1, std::memory_order_release);
  }

  /// The oldest events, as far as they lie in a row.
  std::span<const TraceEvent> front() const {
    const uint64_t first = first_.load(std::memory_order_relaxed);
    const size_t place = first % kCapacity;
    return {&events_[place], std::min<size_t>(end_.load(std::memory_order_acquire) - first, kCapacity - place)};
  }
  void pop(size_t count) { first_.fetch_add(count, std::memory_order_release); }
  uint64_t dropped() const { return dropped_.load(std::memory_order_relaxed); }

 private:
  std::unique_ptr<TraceEvent[]> events_ = std::make_unique<TraceEvent[]>(kCapacity);
  std::atomic<uint64_t> first_ = 0;
  std::atomic<uint64_t> end_ = 0;
  std::atomic<uint64_t> dropped_ = 0;
};

}  // namespace braid::stats
