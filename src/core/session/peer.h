#pragma once

#include <list>

#include "core/failover/inbound.h"
#include "core/failover/watchdog.h"
#include "core/transfer/unexpected_queue.h"
#include "stats/history.h"

namespace braid {

class Peer;
class Receiver;

/// What a peer asks of its context, and tells it.
class PeerEvents {
 public:
  /// Makes the receiving end for a listener, or throws the reason to refuse.
  virtual Receiver& admit(Peer& peer, const message::Connect& connect) = 0;
  virtual void on_peer_closed(Peer& peer) = 0;

 protected:
  ~PeerEvents() = default;
};

/// All that a context shares with one other context: the control channel, the rails, the note stream and the paths.
/// Connections in both directions use them, which is why one more connection costs no descriptor.
///
/// It owns those parts and passes events between them. None of them knows it.
class Peer final : public Remote, Rails::User {
 public:
  Peer(Local& local, ControlLinks& links, PeerEvents& events, const Handshake& from, uint32_t number);

  ControlChannel& channel() { return channel_; }
  Inbound& inbound() { return inbound_; }
  const Rails& rails() const { return rails_; }
  const Connections& connections() const { return connections_; }
  /// The wire version that it speaks.
  uint32_t version() const { return version_; }

  /// Whether connections to it can be handed out.
  bool ready() const { return rails_.reached(); }
  bool stalled() const { return watchdog_.stalled(); }
  bool answering() const { return watchdog_.liveness().answering; }
  /// Whether its paths are closed for good and no connection refers to it.
  bool finished() const { return closed_ && connections_.empty(); }
  /// Whether a send that was reported done may not have arrived yet.
  bool has_undelivered() const { return !failure_ && notes_.has_undelivered(); }
  /// Whether the peer, if it is still there, has yet to acknowledge a control message.
  bool awaits_receipt() const { return !failure_ && (ready() || parted_) && channel_.waiting() && !channel_.refused(); }

  /// These add to the context's table, and throw if that is full.
  Sender& add_sender();
  Receiver& add_receiver(ConnectionId sender);
  void close(Connection& connection);

  void expect_frames() { rails_.expect_frames(); }
  /// A request waits for this peer.
  void expect() {
    expect_frames();
    inbound_.expect_chunks();
  }
  /// Does the work that connections owe. Returns whether some is left.
  bool pump(bool flush);

  void on_packet(LinkId link, const ControlPacket& packet);
  void on_link_closed(LinkId link, const std::string& cause, LinkEnd how);
  /// Runs the peer's probes, repairs and deadlines. Returns how soon it needs the next tick.
  Timers::Pace tick();
  /// Closes its paths for good, and has the other end do the same.
  void leave();
  /// Closes its paths, and fails its connections with this error.
  void fail(const Error& error);

  uint64_t listener_token = 0;      ///< Names the listener that the peer connected to first, if any.
  std::list<Peer>::iterator place;  ///< Its position in the context's list of peers.
  stats::Snapshot record;           ///< Its counters, as last taken.
  stats::PeerHistory history;
  Time posted_at{};  ///< When NCCL last posted a send or a receive. Only counters use it.

 private:
  void on_notes(Bytes notes) override;
  uint64_t bytes_moved(const Rail& rail) const override;

  void handle(const message::Hello& hello);
  void handle(const message::Connect& connect);
  void handle(const message::Accept& accept);
  void handle(const message::Close& close);
  void handle(const message::RailEnd& offer) {
    if (!parted_) rails_.on_offer(offer);
  }
  void handle(const message::Fence& fence) {
    if (!parted_) inbound_.on_fence(fence);
  }
  void handle(const message::Fenced& fenced) { outbound_.on_fenced(fenced); }
  void handle(const message::Resume& resume) { inbound_.on_resume(resume); }
  void handle(const message::PathsLost& lost) { outbound_.on_lost(lost); }
  void handle(const message::Ping& /*ping*/) {}
  void handle(const message::Leave& /*leave*/) { part(); }

  template <class End, class Parts, class... Args>
  End& add(const Parts& parts, Args... args);
  Connection::Parts shared_parts() { return {*this, channel_, notes_, working_}; }
  Timers::Pace tick_parts();
  void part();
  void close();

  PeerEvents& events_;
  uint32_t version_;
  Connections connections_;
  WorkList<Connection> working_;
  ControlChannel channel_;
  NoteStream notes_;
  UnexpectedQueue unexpected_;
  Rails rails_;
  Outbound outbound_;
  Inbound inbound_;
  Watchdog watchdog_;
  bool parted_ = false;  ///< Its paths are closed for good. Its connections and its channel may not be.
  bool closed_ = false;
  Time drained_by_{};  ///< A peer that breaks the protocol is closed only then.
};

}  // namespace braid
