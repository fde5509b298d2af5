#pragma once

#include "core/limits.h"
#include "stats/snapshot.h"
#include "stats/trace.h"

namespace braid {

class DeviceContext;

static_assert(kMaxNics == stats::kMostNics, "it is part of the formats of snapshots and traces");

/// What a context counts and records for those who watch it. The protocol never reads it.
struct Counters {
  std::array<stats::NicCounts, kMaxNics> nics;
  uint32_t peers = 0;  ///< There have been.
  stats::TraceQueue* trace = nullptr;
};

/// The parts that the context knows.
stats::Origin origin_of(const DeviceContext& context);
void take_snapshot(DeviceContext& context, const stats::Origin& origin, stats::Snapshot& snapshot);

}  // namespace braid
