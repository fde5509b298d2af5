#pragma once

#include <memory>
#include <random>

#include "base/log_limit.h"
#include "base/work_list.h"
#include "core/config.h"
#include "core/identity.h"
#include "core/session/connection_table.h"
#include "core/session/timers.h"
#include "stats/snapshot.h"
#include "stats/trace.h"

namespace braid {

static_assert(kMaxNics == stats::kMostNics, "it is part of the formats of snapshots and traces");

class Remote;

/// Kinds of WorkList for peers: those with something to post, and those whose counters may have changed.
struct Posting;
struct Changed;

/// This end of a device context, as all its parts see it: who it is, its clocks, its transport and its budgets.
class Local : public Arrivals {
 public:
  Local(const Local&) = delete;
  Local& operator=(const Local&) = delete;

  const Identity& identity() const { return identity_; }
  const Config& config() const { return config_; }
  Transport& transport() const { return *transport_; }
  /// Takes in all of the transport's events, and starts nothing.
  void collect() { transport_->poll(*this); }

  Time now() const { return now_; }
  /// The clock for deadlines. It stands still while this process is stopped or starved, which is no fault of a peer's.
  Time awake() const { return awake_; }
  /// Never 0.
  uint64_t random_name() { return random_() | 1; }
  /// Tells the operator of a change in the network.
  void report(const std::string& line) { log_limit_.warn(line, now_); }

  /// Has the runtime of the GPU that holds `byte` make all NICs' writes visible. Returns whether that is proved.
  virtual bool flush_by_runtime(const std::byte* /*byte*/) { return false; }
  /// Notes that a NIC cannot flush. The data path may not log, so the control thread reports it, once for each kind.
  void on_flush_trouble(size_t nic, const char* cause, bool bypassed) {
    flush_troubles_[nic][bypassed ? 1 : 0].cause = cause;
  }
  /// Throws if this process is short of descriptors or memory. It is for set-up that stalls, and may be slow.
  virtual void raise_shortage() const {}

  ConnectionTable connections;
  WorkList<Remote, Posting> posting;
  Timers timers;
  size_t immediates = 0;  ///< Reserved by granted receives; see Config::immediates.
  uint64_t aborts = 0;    ///< Counts the connections that were closed with requests open.
  /// The value of `aborts` when a send was last reported done before it had arrived.
  uint64_t aborts_at_promise = 0;
  uint64_t chunk_bytes_sent = 0;

  // Only counters and traces use these.
  std::array<stats::NicCounts, kMaxNics> nic_counts;
  stats::Stalls stalls{};
  WorkList<Remote, Changed> changed;
  stats::TraceQueue* trace = nullptr;
  Time traced_waiting_at{};

 protected:
  Local(Identity identity, const Config& config, std::unique_ptr<Transport> transport);
  ~Local();
  void report_flush_troubles();

  Time now_{};
  Time awake_{};

 private:
  struct FlushTrouble {
    const char* cause = nullptr;
    bool reported = false;
  };

  void on_written(uint32_t immediate, size_t nic, size_t length) final;
  void on_received(uint32_t immediate, size_t length) final;

  Identity identity_;
  Config config_;
  std::unique_ptr<Transport> transport_;
  std::mt19937_64 random_;
  log::Limit log_limit_;
  std::array<std::array<FlushTrouble, 2>, kMaxNics> flush_troubles_{};
};

}  // namespace braid
