// A station's counters at one moment, as they lie in shared memory: a StationRecord, and a PeerRecord for each peer.
// Each of those is followed by its RailRecords, and each of these by the bytes sent on each of its paths.
//
// Bytes are payload only. They count when they are known to be in the receiver's memory, or for an eager message, when
// it is handed to its path.
#pragma once

#include <type_traits>
#include <vector>

#include "base/bytes.h"
#include "stats/origin.h"

namespace braid::stats {

struct NicCounts {
  uint64_t sent_bytes = 0;
  uint64_t received_bytes = 0;
  uint64_t failovers = 0;
};

/// Of messages that `test` has reported done.
struct Traffic {
  uint64_t sent_bytes = 0;
  uint64_t received_bytes = 0;
  uint64_t sent_messages = 0;
  uint64_t received_messages = 0;
};

/// Why a peer is stalled, or why requests to it have failed. Traces store these numbers.
enum class Cause : uint8_t {
  none,
  stopped,      ///< Its host answers, and its process does not.
  unreachable,  ///< Nothing answers.
  blocked,      ///< Its process answers, and data does not get through.
  gone,         ///< It has ended, or given this end up, without closing its connections.
  closed,       ///< It has closed a connection that this end still used.
};

/// How many stalls began with each cause.
using Stalls = std::array<uint64_t, static_cast<size_t>(Cause::blocked) + 1>;

struct StationRecord {
  Origin origin;
  int64_t taken_ns = 0;  ///< On the monotonic clock, like all times here.
  std::array<NicCounts, kMostNics> nics;
  Stalls stalls{};
};

enum class PeerState : uint8_t { connecting, up, stalled, failed };
enum class RequestKind : uint8_t { none, send, receive };

struct OpenRequest {
  int64_t posted_ns = 0;
  uint64_t bytes = 0;
  int32_t tag = 0;
  RequestKind kind = RequestKind::none;
  std::array<uint8_t, 3> unused{};
};

struct PeerRecord {
  Who who;
  Traffic traffic;
  OpenRequest oldest;
  int64_t last_post_ns = 0;  ///< Of a send or a receive. 0 before the first.
  uint32_t number = 0;       ///< Counts the peers of the station.
  uint16_t connections = 0;
  uint8_t rail_count = 0;
  PeerState state = PeerState::connecting;
  uint32_t failed_connections = 0;  ///< Those that cost the job a request.
  Cause cause = Cause::none;
  std::array<uint8_t, 3> unused{};
};

/// Traces store these numbers.
enum class RailState : uint8_t { idle, connecting, up, held, down };

struct RailRecord {
  Name remote_nic;
  uint64_t sent_bytes = 0;
  int64_t heard_ns = 0;   ///< Its last answer, or 0.
  uint64_t speed = 0;     ///< See SpeedMeter.
  uint64_t megabits = 0;  ///< What the slower of its NICs claims.
  uint32_t failovers = 0;
  uint8_t nic = 0;
  uint8_t path_count = 0;
  uint8_t standby = 0;
  RailState state = RailState::idle;
};

/// Keeps its memory from one snapshot to the next.
class Snapshot {
 public:
  void clear() { bytes_.clear(); }
  template <class Record>
  void add(const Record& record) {
    static_assert(std::has_unique_object_representations_v<Record> && sizeof(Record) % sizeof(uint64_t) == 0);
    bytes_.resize(bytes_.size() + sizeof record);
    put(&bytes_[bytes_.size() - sizeof record], record);
  }
  void append(const Snapshot& part) { bytes_.insert(bytes_.end(), part.bytes_.begin(), part.bytes_.end()); }
  Bytes bytes() const { return bytes_; }

 private:
  std::vector<std::byte> bytes_;
};

}  // namespace braid::stats
