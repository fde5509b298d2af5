#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stats/snapshot.h"

namespace braid::stats {

struct RailView : RailRecord {
  std::vector<uint64_t> paths;
};

struct PeerView : PeerRecord {
  std::vector<RailView> rails;
};

struct StationView : StationRecord {
  int pid = 0;  ///< As the reader sees it.
  std::vector<PeerView> peers;
};

/// Nothing unless every count, index and state in it is in range.
std::optional<StationView> parse_snapshot(Bytes bytes);

struct Boards {
  std::vector<StationView> stations;  ///< By process and station.
  std::vector<std::string> problems;
  size_t closed_processes = 0;  ///< Those that this user may not look into.
};

/// Of these processes, or with none, of all.
Boards read_boards(const std::vector<int>& pids);

}  // namespace braid::stats
