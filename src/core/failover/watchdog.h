#pragma once

#include <optional>
#include <string>

#include "core/failover/outbound.h"

namespace braid {

/// Times what one peer owes this end: tells whether the peer is polling, reports a stall, and keeps the deadline.
class Watchdog {
 public:
  Watchdog(Remote& remote, ControlChannel& channel, const NoteStream& notes, const Rails& rails,
           const Outbound& outbound, const Connections& connections)
      : local_(remote.local()),
        remote_(remote),
        channel_(channel),
        notes_(notes),
        rails_(rails),
        outbound_(outbound),
        connections_(connections) {}

  /// Throws once the peer is known to be gone, or the deadline has passed.
  void tick();
  /// The peer has accepted a connection.
  void on_accept() { ++accepts_; }
  Rails::Liveness liveness() const { return {waiting_, answering(), polling()}; }
  /// Whether this end needs something of the peer.
  bool waiting() const { return waiting_; }
  /// Whether a stall has been reported, and not yet its end.
  bool stalled() const { return reported_ > Duration(); }

 private:
  /// Tells how long a question has gone unanswered.
  class Silence {
   public:
    Duration observe(bool waiting, uint64_t answers, Time now);

   private:
    uint64_t answers_ = 0;
    std::optional<Time> since_;
  };

  bool answering() const;
  bool polling() const;
  void note_answers(Time now);
  void check_for_death();
  /// Throws if set-up has stalled because this process lacks descriptors or memory.
  void report_stall(Duration silence, bool setting_up);
  std::string diagnosis() const;

  Local& local_;
  const Remote& remote_;
  ControlChannel& channel_;
  const NoteStream& notes_;
  const Rails& rails_;
  const Outbound& outbound_;
  const Connections& connections_;
  bool waiting_ = false;
  uint64_t accepts_ = 0;
  uint64_t answers_ = 0;
  std::optional<Time> answered_at_;
  Time answering_since_{};
  Silence stall_;
  Duration reported_{};  ///< How long the present stall had lasted when it was last reported.
  Silence on_rails_;
  Silence on_connects_;
  Silence on_chunks_;
  Silence on_notes_;
  Silence on_packets_;
};

}  // namespace braid
