// One rank of a large job, the hub, and its peers. Each peer is a context of its own in one of a few other processes.
// They connect in both directions, do all-to-all, rest, go on if asked, and close. Every byte is checked.
#pragma once

#include <functional>
#include <string>

#include "cli/driver/outcome.h"
#include "scale/lock_probe.h"
#include "scale/usage.h"

namespace braid::scale {

struct Job {
  std::string plugin;
  size_t peers = 64;
  size_t communicators = 1;  ///< Each has all the peers.
  size_t processes = 4;      ///< That play the peers.
  size_t bytes = 64 << 10;
  size_t rounds = 3;
  double idle_seconds = 0;
  double stream_seconds = 0;  ///< Of further rounds, soon after whose start `disturb` is called.
  bool probes_lock = false;   ///< That takes a core during set-up.
  double deadline_seconds = 300;
  std::function<void(bool hub)> prepare = [](bool) {};  ///< Is called first in each process.
  std::function<void()> disturb = [] {};                ///< Runs in a process of its own.
};

/// The hub's, beyond what it had before `init`.
struct Figures {
  double set_up_cpu_seconds = 0;  ///< From the first `listen` to the end of the first round.
  double close_cpu_seconds = 0;
  Usage usage;            ///< After the first rounds.
  double idle_share = 0;  ///< Of a core.
  double usual_round_seconds = 0;
  double longest_round_seconds = 0;
  Holds set_up_holds;
  Holds stream_holds;
  long descriptors_left = 0;
  size_t false_failovers = 0;  ///< Reported by any process before `disturb`.
  size_t failovers = 0;
};

struct Result {
  cli::Outcome outcome;
  Figures figures;
};

/// The caller must have only one thread.
Result run(const Job& job);

}  // namespace braid::scale
