// How the two hosts of a benchmark find each other.
#pragma once

#include <optional>

#include "cli/bench/bench.h"
#include "cli/driver/channel.h"

namespace braid::cli {

/// Listens or connects, if the options say to. The side that listens takes over the plan of the one that connects.
std::optional<Channel> meet_other_host(BenchOptions& options);

}  // namespace braid::cli
