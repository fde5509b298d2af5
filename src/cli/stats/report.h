// What `braid stats` says, worked out once for all its formats.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "stats/board_reader.h"

namespace braid::cli {

struct Flow {
  uint64_t bytes = 0;
  std::optional<double> rate;  ///< Bytes a second, if there were two looks.
};

struct NicReport {
  std::string name;
  bool standby = false;
  const char* state = nullptr;
  Flow sent;
  Flow received;
  uint64_t failovers = 0;
};

struct RailReport {
  std::string nic;
  std::string peer_nic;
  bool standby = false;
  const char* state = nullptr;
  Flow sent;
  uint64_t failovers = 0;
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
  std::vector<RailReport> rails;
};

struct StationReport {
  stats::Origin origin;
  int pid = 0;
  double age = 0;  ///< Of its counters, in seconds.
  std::vector<NicReport> nics;
  std::vector<PeerReport> peers;

  /// The peer with the oldest open request, if any.
  const PeerReport* awaited() const;
  std::string communicator() const;
};

struct StatsReport {
  std::vector<StationReport> stations;
  size_t closed_processes = 0;
};

StatsReport make_stats_report(const stats::Boards& boards, const stats::Boards& before, Time now);

std::string stats_text(const StatsReport& report, bool all);
std::string stats_json(const StatsReport& report, bool one_line);
std::string stats_metrics(const StatsReport& report);

}  // namespace braid::cli
