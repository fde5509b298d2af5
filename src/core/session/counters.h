// A context's counters, in the records that `braid stats` reads.
#pragma once

#include "core/session/peer.h"

namespace braid {

/// The parts that the context knows.
stats::Origin origin_of(const Local& local);
/// Brings Peer::record up to date, and traces what has changed in it.
void take_record(Peer& peer);

}  // namespace braid
