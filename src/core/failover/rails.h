#pragma once

#include <bitset>
#include <deque>

#include "core/failover/rail.h"
#include "core/failover/watchdog.h"
#include "core/transfer/note_stream.h"

namespace braid {

/// The rails to one peer. Decides which carry chunks, which one carries the notes, and when standbys are needed.
class Rails {
 public:
  using Set = std::bitset<kMaxRails>;

  Rails(Peer& peer, NoteStream& stream) : peer_(peer), stream_(stream) {}

  /// Pairs the NICs once the peer has described itself, and opens the device's own rails.
  void open();
  void close();
  void on_offer(const message::RailEnd& offer);
  void tick(const Watchdog& watchdog);
  /// Posts probes and notes. Returns whether some notes are left.
  bool flush();

  size_t size() const { return rails_.size(); }
  Rail& operator[](size_t number) { return rails_[number]; }
  /// The rails that should carry chunks.
  Set chosen() const { return chosen_; }
  /// Whether the choice is unlikely to change in a moment. Each change costs a fence.
  bool settled() const;
  /// Whether the peer has ever been heard on one.
  bool reached() const { return reached_; }
  uint64_t answers() const;
  /// The addresses of the device's own rails, for errors.
  std::string describe() const;

  // Eager messages count for the rail that carries the notes.
  void count_copied(size_t bytes) { copied_bytes_ += bytes; }
  /// Only while a frame is being read.
  void count_read(size_t bytes) { reading_->count_received(bytes); }
  /// Or the first, while there is none.
  size_t carrier() const { return carrier_ != nullptr ? carrier_->number() : 0; }

  // For a rail.
  /// Returns false if frames were lost.
  bool on_frame(Bytes frame, Rail& rail);
  void on_frame_sent(uint32_t cookie);
  void on_probe();
  void on_closed(const Rail& rail);
  /// What happens to the traffic of a rail that is down, in words.
  std::string remedy() const;

 private:
  Set choose() const;
  void manage_standbys(bool answering);

  Peer& peer_;
  NoteStream& stream_;
  std::deque<Rail> rails_;  ///< The device's own, then the standbys. Both ends number them alike.
  size_t own_ = 0;
  Rail* carrier_ =
      nullptr;  ///< Of the notes. It changes only when its path is closed, which may read frames till then.
  Rail* reading_ = nullptr;
  size_t copied_bytes_ = 0;  ///< Since the last flush.
  Sequence acknowledged_ = 0;
  Set chosen_;
  Time chosen_at_{};
  Time used_at_{};
  uint64_t answers_seen_ = 0;
  std::optional<Time> troubled_at_;  ///< When the device last had no good rail of its own.
  bool probes_due_ = false;
  bool reached_ = false;
};

}  // namespace braid
