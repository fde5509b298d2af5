// What `braid stats` says, worked out once for all its formats.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "stats/board_reader.h"

namespace braid::cli {

// The names of stats::PeerState, RailState and Cause.
inline constexpr std::array kPeerStates{"connecting", "up", "stalled", "failed"};
inline constexpr std::array kRailStates{"idle", "connecting", "up", "held", "down"};
inline constexpr std::array kCauses{"", "stopped", "unreachable", "blocked", "gone", "closed"};

struct Flow {
  uint64_t bytes = 0;
  std::optional<double> rate;  ///< Bytes a second, if there were two looks.
};

/// Empty for none.
std::string communicator_name(uint64_t hash);

struct NicReport {
  std::string name;
  bool standby = false;
  const char* state = nullptr;
  Flow sent;
  Flow received;
  uint64_t failovers = 0;
  std::optional<bool> link;                        ///< What the kernel says of its port, if anything.
  std::optional<double> speed;                     ///< The median of its rails'.
  std::array<size_t, kRailStates.size()> rails{};  ///< How many are in each state.
};

struct RailReport {
  std::string nic;
  std::string peer_nic;
  bool standby = false;
  const char* state = nullptr;
  Flow sent;
  uint64_t failovers = 0;
  std::optional<double> silence;  ///< Seconds since its last answer, if it has given one.
  std::optional<double> speed;    ///< Bytes a second while it has chunks in flight.
  uint64_t megabits = 0;
  std::vector<Flow> paths;
};

struct Wait {
  const char* kind = nullptr;  ///< "send" or "receive".
  double seconds = 0;
  uint64_t bytes = 0;
  int tag = 0;
};

struct PeerReport {
  stats::PeerRecord record;
  const char* state = nullptr;
  Flow sent;
  Flow received;
  uint64_t failovers = 0;
  std::optional<Wait> wait;
  std::optional<double> idle;  ///< Seconds since the last post, if there was one.
  std::vector<RailReport> rails;

  const char* cause() const { return kCauses.at(static_cast<size_t>(record.cause)); }
  /// Whether anything has gone wrong with it, now or earlier.
  bool troubled() const { return record.state != stats::PeerState::up || record.failed_connections + failovers > 0; }
};

struct StationReport {
  stats::Origin origin;
  int pid = 0;
  double age = 0;  ///< Of its counters, in seconds.
  stats::Stalls stalls{};
  std::vector<NicReport> nics;
  std::vector<PeerReport> peers;

  /// The peer with the oldest open request, if any.
  const PeerReport* awaited() const;
  /// Seconds since the last post to any peer.
  std::optional<double> idle() const;
  /// All peers, or if they are more than `most`, those with trouble, the longest waits and the latest posts.
  std::vector<const PeerReport*> notable_peers(size_t most) const;
  std::string communicator() const { return communicator_name(origin.communicator); }
};

struct StatsReport {
  std::string host;
  double time = 0;  ///< In seconds since 1970.
  std::vector<StationReport> stations;
  size_t closed_processes = 0;
};

StatsReport make_stats_report(const stats::Boards& boards, const stats::Boards& before, Time now);

std::string stats_text(const StatsReport& report, bool all);
std::string stats_json(const StatsReport& report, bool one_line, bool brief);
std::string stats_metrics(const StatsReport& report, bool brief);

}  // namespace braid::cli
