#pragma once

#include <optional>

#include "base/progress_lock.h"
#include "core/session/counters.h"
#include "core/session/device_context.h"
#include "host/machine.h"
#include "stats/board.h"
#include "stats/trace_writer.h"

namespace braid::abi {

/// How a context is to be watched.
struct Observation {
  host::Launch launch;
  bool stats = false;
  stats::TracePlace trace;
  uint32_t station = 0;
  uint64_t communicator = 0;
  braid_nccl_profiler profiler = nullptr;
};

/// NCCL hands over its callback whether or not it has a profiler, and making events adds a twentieth to a small
/// message's instructions. It loads a profiler before it connects.
bool profiler_may_listen();

/// What shows a context to the outside: its board for `braid stats`, and its trace.
class Observers {
 public:
  Observers(DeviceContext& context, ProgressLock& lock, const Observation& observation);

  /// Posts a snapshot if one is due. It needs both levels of the context's lock.
  void look();
  void close_board() { board_.reset(); }
  void flush_trace();

 private:
  DeviceContext& context_;
  ProgressLock& lock_;
  stats::Origin origin_;
  std::optional<stats::Board> board_;
  stats::Snapshot snapshot_;
  Time look_at_{};
  std::optional<uint64_t> peer_changes_;  ///< DeviceContext's count at the last snapshot.
  std::optional<stats::TraceWriter> trace_;
};

}  // namespace braid::abi
