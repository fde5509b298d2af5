#pragma once

#include <optional>

#include "base/error.h"
#include "core/local.h"

namespace braid {

/// The other end, as the parts of a peer see it: who it is, whether it has failed, and how to get its work scheduled.
class Remote : public Listed<Posting>, public Listed<Changed>, public Timer {
 public:
  Local& local() const { return local_; }
  const Identity& identity() const { return identity_; }
  std::string name() const { return greeted_ ? identity_.name() : identity_.host; }
  /// How many peers the context had before this one.
  uint32_t number() const { return number_; }
  /// Where the two ends must act differently, this tells them apart.
  bool leads() const { return local_.identity().id <= identity_.id; }
  /// Whether it has described itself.
  bool greeted() const { return greeted_; }
  /// Why it can be used no more, if so.
  const std::optional<Error>& failure() const { return failure_; }
  /// "this end and that end: <problem>".
  Error error(Fault fault, std::string_view problem) const {
    return {fault, "{} and {}: {}", local_.identity().name(), name(), problem};
  }

  /// Starts its ticks if it was idle. They go on until it is idle again.
  void arm() { local_.timers.arm(*this, local_.awake()); }
  /// Has the control thread give it a tick at its next visit.
  void alert() { local_.timers.alert(*this, local_.awake()); }
  /// Has its waiting notes and chunks posted.
  void wake() {
    local_.posting.add(*this);
    arm();
  }

  /// Notes that a send will be reported done before it has arrived.
  void on_promise() { aborts_at_promise_ = local_.aborts_at_promise = local_.aborts; }
  /// Whether a connection of the context has been aborted since then.
  bool aborted_since_promise() const { return aborts_at_promise_ != local_.aborts; }
  /// Warns that such sends are dropped. `cause` ends with the next step.
  void report_undelivered(std::string_view cause) const {
    local_.report(formatted("{} -> {}: messages that were reported sent may not have arrived, as {}",
                            local_.identity().name(), name(), cause));
  }

  bool traced() const { return local_.trace != nullptr; }
  /// Records a trace event, with the time and the peer filled in.
  void trace(stats::TraceEvent event) const {
    if (!traced()) return;
    event.at_ns = local_.now().time_since_epoch().count();
    event.peer = identity_.alias;
    event.peer_rank = identity_.rank;
    local_.trace->push(event);
  }

  stats::Traffic traffic;

 protected:
  Remote(Local& local, uint64_t id, std::string host, uint32_t number)
      : local_(local), identity_{.id = id, .host = std::move(host)}, number_(number) {}
  ~Remote() = default;

  Local& local_;
  Identity identity_;
  bool greeted_ = false;
  std::optional<Error> failure_;

 private:
  uint32_t number_;
  uint64_t aborts_at_promise_ = 0;
};

}  // namespace braid
