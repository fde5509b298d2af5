#pragma once

#include <deque>
#include <memory>
#include <utility>

#include "core/failover/rails.h"
#include "core/session/connection.h"
#include "core/transfer/scheduler.h"

namespace braid {

/// The paths on which chunks go to one peer. They follow the choice of rails, which is all there is to failing over.
///
/// They share an epoch and are fenced together. Only then is the receiver's ledger final, with no completion still on
/// its way that could later be taken for a chunk of the next message in the same buffer.
class Outbound {
 public:
  Outbound(Remote& remote, ControlChannel& channel, Rails& rails, const Connections& connections);

  /// Given how many earlier peers the busier of the two ends has.
  void choose_width(uint32_t earlier_peers) { wide_ = earlier_peers < local_.config().wide_peers; }
  /// Has the paths built, if they are not there yet.
  void open();
  /// The size of the chunks into which to cut a written message.
  size_t chunk_bytes_for(size_t size) const {
    if (local_.transport().serial) return local_.config().serial.chunk_bytes;
    return scheduler_.chunk_bytes_for(size, local_.identity().chunk_bytes, local_.config().stripe_bytes);
  }
  /// The path for a written chunk, or none for now.
  std::optional<size_t> pick(size_t length);
  /// The path that a tagged grant names, or none for now.
  std::optional<size_t> named(Epoch epoch, size_t path) const;
  const Rail& rail_of(size_t path) const { return ends_[path].rail; }
  bool post(size_t path, const Chunk& chunk);

  /// Closes the paths at this end. The next tick asks for a fence and builds new ones.
  void retire(const char* cause);
  void close();
  void on_fenced(const message::Fenced& fenced);
  void on_lost(const message::PathsLost& lost);
  void resume(Time woke_at) { ticked_ = woke_at; }
  void tick();
  /// Whether a tick would have nothing to do.
  bool idle() const {
    return state_ == State::closed || state_ == State::dormant || (!waiting() && !look_again_at_ && !draining_);
  }

  Epoch epoch() const { return epoch_; }
  /// The measured speed of a path's rail, as Scheduler::pace gives it, if there are several rails and the receiver has
  /// not been told lately.
  std::optional<uint64_t> take_pace(size_t path);

  /// Whether the peer has owed an answer since the last tick, and how many it has given.
  bool waiting() const;
  uint64_t bytes_moved(const Rail& rail) const;
  uint64_t answers() const { return answers_; }
  /// What a path has reported since the last delivery, if anything.
  const char* last_error() const { return last_error_; }

 private:
  enum class State {
    closed,
    fencing,
    up,
    failed,
    dormant,  ///< Lost while unused. The next chunk has them built again.
  };

  struct End final : PathEvents {
    End(Outbound& outbound, size_t position, Rail& on, size_t place_on_rail);
    void on_sent(uint32_t cookie) override;
    void on_error(const char* cause) override;
    void trace(stats::TraceEvent::Kind kind, uint32_t cookie, size_t length) const;

    Outbound& owner;
    size_t index;
    Rail& rail;
    size_t place;  ///< Its position among the paths of its rail.
    Epoch rail_epoch;
    std::optional<uint64_t> moved;  ///< Path::bytes_moved at the last check during this silence.
    const char* error = nullptr;
    Time tell_at{};
    bool suspect = false;
    bool refused = false;  ///< The path has refused a post since the last tick.
    Duration silence{};    ///< How long it has owed a completion while its rail worked.
    std::unique_ptr<Path> path;
  };

  void give_up_chunks();
  void watch_paths();
  void reroute_laggard();
  void measure_share();
  void follow_threads();
  size_t paths_for(size_t rails) const;
  bool outdated() const;
  void rebuild();

  Local& local_;
  Remote& remote_;
  ControlChannel& channel_;
  Rails& rails_;
  const Connections& connections_;
  State state_ = State::closed;
  bool draining_ = false;  ///< Paths that cannot be fenced are replaced only once they are empty.
  Epoch epoch_;
  const char* cause_ = nullptr;
  const char* last_error_ = nullptr;
  std::vector<uint32_t> routes_;  ///< By a path's position. One that has served well outlives a rebuild.
  uint32_t next_route_;
  Duration tolerance_;  ///< How long a path may lag. It grows after each reroute, as all routes may be slow.
  Time rerouted_at_{};
  std::deque<End> ends_;
  Scheduler scheduler_;
  size_t in_flight_ = 0;
  uint64_t posted_ = 0;
  uint64_t posted_before_ = 0;  ///< On the paths of earlier epochs.
  uint64_t answers_ = 0;
  Rails::Set used_rails_;
  bool wide_ = false;  ///< Whether it gets all paths; see Config::wide_peers.
  size_t paths_per_rail_ = 0;
  uint64_t sent_bytes_ = 0;     ///< Sent to this peer since its share of the traffic was last measured.
  uint64_t context_bytes_ = 0;  ///< What the whole context had sent then.
  Time ticked_{};
  Duration patience_;   ///< How long a path may stay silent while its rail works.
  Duration backoff_{};  ///< Grows with each rebuild after which nothing is delivered.
  Time retry_at_{};
  std::optional<Time> look_again_at_;  ///< When to fetch again a ledger that was not final and lacked a chunk.
};

}  // namespace braid
