#pragma once

#include <bitset>
#include <deque>

#include "core/failover/rail.h"

namespace braid {

/// The rails to one peer. Decides which carry chunks, which one carries the notes, and when standbys are needed.
class Rails final : RailEvents {
 public:
  using Set = std::bitset<kMaxRails>;

  /// What the rails need of the connections and chunk paths that run over them.
  class User {
   public:
    virtual void on_notes(Bytes notes) = 0;
    virtual uint64_t bytes_moved(const Rail& rail) const = 0;

   protected:
    ~User() = default;
  };

  /// What the watchdog knows about the peer.
  struct Liveness {
    bool waiting;    ///< This end needs something of it.
    bool answering;  ///< It has answered lately, by any way.
    /// It has just answered, and has been doing so for long enough to have seen what a working rail brought.
    bool polling;
  };

  Rails(Remote& remote, ControlChannel& channel, NoteStream& stream, User& user)
      : local_(remote.local()), remote_(remote), channel_(channel), stream_(stream), user_(user) {}

  /// Pairs the NICs once the peer has described itself, and opens the device's own rails.
  void open();
  void close();
  void on_offer(const message::RailEnd& offer);
  void resume(Time woke_at);
  void tick(const Liveness& peer);
  /// Whether a tick would have nothing to do until the peer is used again.
  bool idle() const;
  void expect_frames() {
    for (Rail* rail : open_) rail->expect_frames();
  }
  /// Posts probes and notes. Returns whether some notes are left.
  bool flush() { return (stream_.needs_flush() || probes_due_ || carrier_ == nullptr) && post(); }

  size_t size() const { return rails_.size(); }
  Rail& operator[](size_t number) { return rails_[number]; }
  const Rail& operator[](size_t number) const { return rails_[number]; }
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
  /// This may be called only while a frame is being read.
  void count_read(size_t bytes) { reading_->count_received(bytes); }
  /// The rail that carries the notes, or the first rail while none does.
  size_t carrier() const { return carrier_ != nullptr ? carrier_->number() : 0; }

 private:
  bool on_frame(Bytes frame, Rail& rail) override;
  void on_frame_sent(uint32_t cookie) override;
  void on_probe() override;
  void on_closed(const Rail& rail) override;
  bool dispensable(const Rail& rail) const override;
  std::string remedy() const override;
  uint64_t bytes_moved(const Rail& rail) const override { return user_.bytes_moved(rail); }

  Set all_own() const { return ~Set() >> (kMaxRails - own_); }
  RailPlan plan() const;
  void add_rails(const RailPlan& plan, size_t count);
  void add_unlikely_rails();
  bool post();
  bool in_use() const;
  Set choose() const;
  bool wrong_guess(const Rail& rail) const;
  void manage_standbys(bool answering);
  bool should_search() const;

  Local& local_;
  Remote& remote_;
  ControlChannel& channel_;
  NoteStream& stream_;
  User& user_;
  std::deque<Rail> rails_;  ///< The device's own, then the standbys. Both ends number them alike.
  size_t own_ = 0;
  size_t likely_ = 0;  ///< The rails beyond these exist only once they are needed.
  size_t planned_ = 0;
  int fastest_unlikely_ = 0;  ///< In megabits.
  std::vector<Rail*> open_;   ///< Those that had a path at the last tick.
  /// The rail of the notes. It changes only when its path is closed, which may read frames until then.
  Rail* carrier_ = nullptr;
  Rail* reading_ = nullptr;
  size_t copied_bytes_ = 0;  ///< Bytes of eager messages since the last flush.
  Sequence acknowledged_ = 0;
  Set chosen_;
  Time chosen_at_{};
  Time used_at_{};
  uint64_t answers_seen_ = 0;
  std::optional<Time> troubled_at_;  ///< When the device last had no good rail of its own.
  std::optional<Time> searched_at_;  ///< When the likely standbys last failed too.
  bool probes_due_ = false;
  bool reached_ = false;
};

}  // namespace braid
