// Measures one message size between two connected processes.
#pragma once

#include "cli/bench/bench.h"
#include "cli/driver/channel.h"

namespace braid::cli {

struct Placement;

struct Sample {
  double latency_seconds = 0;  ///< Half of a round trip.
  double messages_per_second = 0;
};

/// Both sides call this, and both get the figures of the one that leads.
Sample measure(const CommPair& comms, const Channel& peer, bool leads, const Placement& where, const Plan& plan,
               size_t size);

}  // namespace braid::cli
