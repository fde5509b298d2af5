#pragma once

#include <memory>
#include <optional>

#include "core/failover/pairing.h"
#include "core/session/control_channel.h"
#include "core/transfer/note_stream.h"

namespace braid {

class Rail;

/// What a rail reports to the set that it belongs to, and asks of it.
class RailEvents {
 public:
  /// Returns false if frames were lost.
  virtual bool on_frame(Bytes frame, Rail& rail) = 0;
  virtual void on_frame_sent(uint32_t cookie) = 0;
  virtual void on_probe() = 0;
  virtual void on_closed(const Rail& rail) = 0;
  /// Whether a rail that has never worked was only a guess, and nothing is lost by it.
  virtual bool dispensable(const Rail& rail) const = 0;
  /// What happens to the traffic of a rail that is down, in words.
  virtual std::string remedy() const = 0;
  /// Changes while chunks cross the rail, even in part.
  virtual uint64_t bytes_moved(const Rail& rail) const = 0;

 protected:
  ~RailEvents() = default;
};

/// A pair of NICs, one here and one at the peer, and its health.
///
/// It keeps one path for frames in both directions. That carries probes, and the note stream if this rail is chosen for
/// it, but never chunks. Only round trips count as answers, so a loss in one direction is seen at both ends.
/// It is up only once a packet of full size has passed each way.
class Rail final : PathEvents {
 public:
  /// What is known about the peer at a tick.
  struct PeerStatus {
    bool waiting;    ///< This end needs something of it.
    bool polling;    ///< It has been answering by other ways, so silence here is this rail's fault.
    bool reached;    ///< It has been heard on some rail.
    bool may_retry;  ///< A new path is worth offering.
  };

  /// Only counters use these.
  struct Counts {
    uint64_t sent_bytes = 0;
    uint32_t failovers = 0;
    std::vector<uint64_t> paths;  ///< The bytes of chunks, by the path's place on the rail. They outlive a rebuild.
    size_t chunks = 0;            ///< In flight.
    Duration busy{};              ///< The time with chunks in flight, less the start of the present stretch.

    void begin_chunk(Time now) {
      if (chunks++ == 0) busy -= now.time_since_epoch();
    }
    void end_chunk(Time now) {
      if (--chunks == 0) busy += now.time_since_epoch();
    }
    void drop_chunks(Time now) {
      busy = busy_by(now);
      chunks = 0;
    }
    Duration busy_by(Time now) const { return chunks > 0 ? busy + now.time_since_epoch() : busy; }
  };

  Rail(Remote& remote, ControlChannel& channel, RailEvents& events, size_t number, NicPair nics, bool standby);

  size_t number() const { return number_; }
  NicPair nics() const { return nics_; }
  const Nic& here() const { return local_.identity().nics[nics_.local]; }
  const Nic& there() const { return remote_.identity().nics[nics_.remote]; }
  int megabits() const { return megabits_of(here(), there()); }
  bool standby() const { return standby_; }
  /// Whether an end started with no link, and the rail has not worked since.
  bool unplugged() const { return !has_worked() && (here().unplugged || there().unplugged); }
  /// Whether it joins two subnets, has never worked, and would have by now if there were a route.
  bool seems_unrouted() const;
  bool is_open() const { return path_ != nullptr; }
  bool wanted() const { return wanted_; }
  Epoch epoch() const { return epoch_; }
  /// Whether a probe has been answered on its present path.
  bool up() const { return up_; }
  /// Whether it has fallen too often to be trusted yet.
  bool held() const;
  /// Whether it has been reported down, and not yet back.
  bool reported() const { return reported_; }
  Duration silence() const;
  uint64_t answers() const { return answers_; }
  uint32_t frames_received() const { return frames_received_; }
  /// Why it last fell, or could not be opened.
  std::string cause() const;
  /// "here/NIC -> there/NIC".
  std::string name() const;
  Counts& counts() { return counts_; }
  const Counts& counts() const { return counts_; }
  void count_sent(size_t bytes) {
    counts_.sent_bytes += bytes;
    nic_counts_.sent_bytes += bytes;
  }
  void count_received(size_t bytes) { nic_counts_.received_bytes += bytes; }
  /// Records a trace event, with this rail's NICs filled in.
  void trace(stats::TraceEvent event) const;

  /// Null while the NIC cannot be used. If the path `can_wait`, an error is reported and not thrown: a passing lack of
  /// descriptors or memory must not cost what works.
  std::unique_ptr<Path> open_path(Path::Role role, size_t index, PathEvents& events, bool can_wait);
  /// Says whether this end should keep the rail up.
  void want(bool wanted);
  /// Something that went this way has been acknowledged.
  void confirm() { ++answers_; }
  /// Chunks do not pass. If that is for their size, the rail falls.
  void doubt() { padding_due_ |= up_ && padding_bytes() > 0; }
  void on_offer(const message::RailEnd& offer);
  /// The peer was idle until this time, so its silence before that means nothing.
  void resume(Time woke_at);
  void tick(const PeerStatus& status);
  /// Whether it owes the peer nothing, and has no failure to act on.
  bool quiet() const { return failure_ == nullptr && !answer_due_; }
  /// A request waits for frames.
  void expect_frames() {
    if (peer_ready_ && failure_ == nullptr) path_->expect();
  }
  void post_probes();
  /// Posts what the stream has waiting. Returns false if the path has failed.
  bool carry(NoteStream& stream);
  void close();

 private:
  struct Probe {
    uint64_t session;  ///< The reader's session. It rejects probes from another process at the same address.
    uint16_t is_answer;
    uint16_t after_padding;  ///< It follows a frame that fills a packet, or needs none.
    /// Frames posted earlier on this path, modulo 2^32. A gap shows that the provider has silently reconnected.
    uint32_t frames;
  };

  bool has_worked() const { return answers_ > 0; }
  void open(Epoch epoch);
  size_t padding_bytes() const;
  void offer();
  void report_down();
  void watch_packet_size(bool polling);
  bool setting_up() const;
  bool crawls();
  bool retry_due() const;
  void fall(const char* cause);
  void on_sent(uint32_t cookie) override;
  void on_frame(Bytes frame) override;
  void on_error(const char* cause) override;

  Local& local_;
  Remote& remote_;
  ControlChannel& channel_;
  RailEvents& events_;
  size_t number_;
  NicPair nics_;
  stats::NicCounts& nic_counts_;
  Counts counts_;
  bool standby_;
  bool wanted_ = false;
  Epoch epoch_;
  Probe question_;  ///< At most one of each is on its way.
  Probe answer_;

  std::unique_ptr<Path> path_;
  const char* failure_ = nullptr;
  uint32_t frames_posted_ = 0;
  uint32_t frames_received_ = 0;
  bool connected_ = false;
  bool offered_ready_ = false;
  bool peer_ready_ = false;
  bool heard_ = false;
  bool up_ = false;
  bool question_due_ = false;
  bool answer_due_ = false;
  bool asked_ = false;
  bool padding_due_ = false;
  bool answered_ = false;          ///< This end has posted an answer on this path.
  std::optional<Time> echoed_at_;  ///< When a probe first came back on it.
  bool narrow_ = false;            ///< Small packets pass both ways, and large ones do not.

  uint64_t answers_ = 0;
  uint64_t answers_seen_ = 0;
  Time silent_since_{};
  std::optional<uint64_t> moved_;    ///< Its chunk paths' bytes_moved at the last check during this silence.
  std::string cause_ = "no answer";  ///< Why it last went down.
  bool reported_ = false;
  Time reported_at_{};
  Time opened_at_{};
  Time retry_at_{};
  Duration backoff_{};
  size_t attempts_ = 0;  ///< Paths opened since the rail was last wanted.
  Time wanted_at_{};
  bool may_wait_ = false;  ///< Whether the peer can do without it for a while.
  Time up_since_{};
  int falls_ = 0;  ///< Failures in a row, each soon after the rail came back.
};

}  // namespace braid
