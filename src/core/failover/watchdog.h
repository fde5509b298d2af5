#pragma once

#include <optional>
#include <string>

#include "base/clock.h"

namespace braid {

class Peer;

/// Times what one peer owes this end: tells whether the peer is polling, reports a stall, and keeps the deadline.
class Watchdog {
 public:
  explicit Watchdog(Peer& peer) : peer_(peer) {}

  /// Throws once the peer is known to be gone, or the deadline has passed.
  void tick();
  /// Whether this end needs something of the peer.
  bool waiting() const { return waiting_; }
  /// Whether a stall has been reported, and not yet its end.
  bool stalled() const { return reported_ > Duration(); }
  /// Whether the peer has answered lately, by any way.
  bool answering() const;
  /// Whether the peer has just answered, and has been doing so for long enough to have seen what a working rail
  /// brought.
  bool polling() const;

 private:
  /// Tells how long a question has gone unanswered.
  class Silence {
   public:
    Duration observe(bool waiting, uint64_t answers, Time now);

   private:
    uint64_t answers_ = 0;
    std::optional<Time> since_;
  };

  void note_answers(Time now);
  void check_for_death();
  /// Throws if set-up stalls for want of something here.
  void report_stall(Duration silence, bool setting_up);
  std::string diagnosis() const;

  Peer& peer_;
  bool waiting_ = false;
  uint64_t answers_ = 0;
  std::optional<Time> answered_at_;
  Time answering_since_{};
  Silence stall_;
  Duration reported_{};  ///< How long the present stall had lasted when it was last reported.
  Silence rails_;
  Silence connects_;
  Silence chunks_;
  Silence notes_;
  Silence packets_;
};

}  // namespace braid
