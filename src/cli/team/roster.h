// Who takes part in a run on several hosts, from the options or from the launcher's variables.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/environment.h"
#include "cli/team/sockets.h"

namespace braid::cli {

struct RosterOptions {
  static constexpr uint16_t kUsualPort = 18517;

  std::string hosts;
  std::string host_file;
  std::string rendezvous;
  std::optional<uint16_t> port;
  std::optional<int> rank;
  std::optional<int> ranks;
  double wait_seconds = 120;

  bool any_given() const {
    return !hosts.empty() || !host_file.empty() || !rendezvous.empty() || port || rank || ranks;
  }
};

struct Roster {
  /// Its host if that is known, and otherwise its number.
  std::string name_of(int other) const;

  int rank = 0;
  int ranks = 0;
  Endpoint leader;                 ///< Where rank 0 listens.
  std::vector<std::string> hosts;  ///< By rank, or empty.
  std::string job;                 ///< Keeps the ranks of two jobs apart.
  Seconds wait{};
};

/// Whether the innermost launcher has set this process up for MPI.
bool launched_for_mpi(const Environment& environment);
/// Nothing if neither the options nor a launcher say anything. Throws BadInput if they do not say enough.
std::optional<Roster> find_roster(const RosterOptions& options, const Environment& environment);

}  // namespace braid::cli
