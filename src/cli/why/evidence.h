// What is known of a job at one moment, whether from reports or from traces.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "stats/snapshot.h"

namespace braid::cli::why {

struct Rail {
  std::string nic;
  std::string peer_nic;
  stats::RailState state = stats::RailState::idle;
  std::optional<double> silence;  ///< Seconds since its last answer.
  double speed = 0;               ///< 0 if it is not known.
  double megabits = 0;
};

/// One process, as another sees it in one communicator.
struct Peer {
  size_t process = 0;
  std::string communicator;
  stats::Cause cause = stats::Cause::none;
  bool failed = false;  ///< A request to it has.
  double wait = 0;      ///< The age of the oldest open request.
  std::optional<double> idle;
  std::vector<Rail> rails;

  bool troubled() const { return failed || cause != stats::Cause::none; }
};

struct Process {
  /// Counters are posted five times a second.
  static constexpr double kStoppedSeconds = 3;

  std::string host;
  int32_t pid = 0;  ///< As its host's report has it, if there is one.
  int32_t rank = stats::kNoRank;

  // The rest is known only if it has reported.
  bool reported = false;
  bool seen_running = false;
  bool cut_short = false;  ///< Its trace ends before the others, in the middle of a wait.
  std::string job;
  std::set<std::string> communicators;
  double age = 0;                   ///< Of its freshest counters.
  std::optional<double> idle;       ///< Seconds since its last post.
  std::optional<double> last_post;  ///< The same moment, in seconds since 1970.
  std::vector<Peer> peers;

  /// Whether its counters say what is, and not what was when it stopped.
  bool current() const { return reported && age < kStoppedSeconds; }
  std::string name() const;
  /// Takes note of a post so many seconds before `time`.
  void note_post(double time, double ago);
};

class Evidence {
 public:
  /// The index of a process, which is added if it is new. The pid is the one that it sees itself.
  size_t find(const std::string& host, int32_t pid, int32_t rank);

  std::deque<Process> processes;
  std::set<std::string> answered;                          ///< Hosts.
  std::map<std::string, std::string> excuses;              ///< What the launcher said of a host that did not answer.
  std::set<std::pair<std::string, std::string>> linkless;  ///< Hosts and their NICs.
  std::set<std::string> vague;                             ///< Names that do not tell which host is meant.
  std::vector<std::string> notes;                          ///< On flaws of the input.

 private:
  std::map<std::tuple<int32_t, int32_t, std::string>, size_t> index_;
};

}  // namespace braid::cli::why
