#pragma once

#include <map>
#include <optional>
#include <type_traits>

#include "core/failover/inbound.h"
#include "core/failover/outbound.h"
#include "core/failover/rails.h"
#include "core/failover/watchdog.h"
#include "core/session/connection.h"
#include "core/session/control_channel.h"
#include "core/transfer/unexpected_queue.h"
#include "stats/snapshot.h"

namespace braid {

class Sender;
class DeviceContext;

/// All that a context shares with one other context: the control link, the rails, the note stream and the paths.
/// Connections in both directions use them, which is why one more connection costs no descriptor.
class Peer final : public Listed {
 public:
  Peer(DeviceContext& context, uint64_t id, std::string host);

  DeviceContext& context() const { return context_; }
  const Identity& identity() const { return identity_; }
  std::string name() const { return greeted_ ? identity_.name() : identity_.host; }
  /// Where the two ends must act differently, this tells them apart.
  bool leads() const;
  ControlChannel& channel() { return channel_; }
  Rails& rails() { return rails_; }
  NoteStream& notes() { return notes_; }
  UnexpectedQueue& unexpected() { return unexpected_queue_; }
  Outbound& outbound() { return outbound_; }
  Inbound& inbound() { return inbound_; }
  const Watchdog& watchdog() const { return watchdog_; }

  // For those who watch.
  uint32_t number() const { return number_; }
  stats::Traffic& traffic() { return traffic_; }
  bool traced() const { return trace_ != nullptr; }
  /// Adds the time and the peer.
  void trace(stats::TraceEvent event) const;
  /// Of the connections that have not failed.
  std::optional<Pending> oldest_request() const;

  /// Whether connections to it can be handed out.
  bool ready() const { return rails_.reached(); }
  /// Whether it has described itself.
  bool greeted() const { return greeted_; }
  /// How many connections it has accepted.
  uint64_t accepts() const { return accepts_; }
  /// Why it can be used no more, if so.
  const std::optional<Error>& failure() const { return failure_; }
  /// Whether its paths are closed for good and no connection refers to it.
  bool finished() const { return closed_ && connections_.empty(); }
  /// Whether it is being set up or repaired.
  bool unsettled() const;
  bool has_unacknowledged_notes() const { return !failure_ && notes_.acknowledged() < notes_.end(); }
  /// Notes that sends will be reported done on the strength of the frames so far, and returns their end.
  Sequence promise_notes();
  /// Whether a send that was reported done may not have arrived yet.
  bool has_undelivered() const { return !failure_ && std::max(notes_.acknowledged(), confirmed_) < promised_; }
  /// Whether a connection of the context has been aborted since the last of them.
  bool forsaken() const;
  /// Warns that they are dropped. `cause` ends with the next step.
  void report_undelivered(std::string_view cause) const;
  /// Whether the peer, if it is still there, has yet to acknowledge a control message.
  bool awaits_receipt() const { return !failure_ && ready() && channel_.waiting() && !channel_.refused(); }

  void attach(Connection& connection);
  void detach(Connection& connection);
  template <class End>
  End* find(ConnectionId id) const {
    const auto found = connections_.find(id);
    return found != connections_.end() && is<End>(*found->second) ? static_cast<End*>(found->second) : nullptr;
  }
  template <class End, class Visitor>
  void for_each(Visitor visit) {
    for (const auto& [id, connection] : connections_)
      if (is<End>(*connection)) visit(static_cast<End&>(*connection));
  }

  /// Has the next pump look at this peer, and at the connection.
  void wake();
  void wake(Connection& connection);
  /// Does the work that connections owe. Returns whether some is left.
  bool pump(bool flush);
  void on_notes(Bytes notes);
  /// Keeps an early message for later. Its credit goes back to the sender when it is taken out.
  bool keep_unexpected(UnexpectedQueue::Queue& queue, int tag, Bytes message);

  void send(const Message& message);
  void on_packet(LinkId link, const ControlPacket& packet);
  void on_link_closed(LinkId link, const std::string& cause, bool refused);
  void tick();
  /// Its connections fail with this error: at once, or after what is still on its way has had time to land.
  void fail(const Error& error);
  void fail_after_draining(const Error& error);
  /// "this end and that end: <problem>".
  Error error(Fault fault, std::string_view problem) const;

 private:
  template <class End>
  static bool is(const Connection& connection) {
    return std::is_same_v<End, Connection> || connection.sends() == std::is_same_v<End, Sender>;
  }
  void handle(const message::Hello& hello);
  void handle(const message::Connect& connect);
  void handle(const message::Accept& accept);
  void handle(const message::Close& close);
  void handle(const message::RailEnd& offer) { rails_.on_offer(offer); }
  void handle(const message::Fence& fence) { inbound_.on_fence(fence); }
  void handle(const message::Fenced& fenced) { outbound_.on_fenced(fenced); }
  void handle(const message::Resume& resume) { inbound_.on_resume(resume); }
  void handle(const message::PathsLost& lost) { outbound_.on_lost(lost); }
  void handle(const message::Ping& /*ping*/) {}
  void hurry(const Message& message);
  void close();

  DeviceContext& context_;
  Identity identity_;
  uint32_t number_;
  stats::Traffic traffic_;
  stats::TraceQueue* trace_;
  ControlChannel channel_;
  NoteStream notes_;
  UnexpectedQueue unexpected_queue_;
  Rails rails_;
  Outbound outbound_;
  Inbound inbound_;
  Watchdog watchdog_;
  std::map<ConnectionId, Connection*> connections_;
  WorkList<Connection> working_;
  bool unexpected_ = false;  ///< The note in hand went into the unexpected queue.
  bool greeted_ = false;
  bool closed_ = false;
  std::optional<Error> failure_;
  Time drained_by_{};
  Time hurry_until_{};
  Time ticked_{};
  bool stirred_ = false;  ///< The control link has brought something since the last tick.
  uint64_t accepts_ = 0;
  Sequence promised_ = 0;
  uint64_t aborts_at_promise_ = 0;
  Sequence confirmed_ = 0;  ///< The frames that the peer had received by its last Close.
};

}  // namespace braid
