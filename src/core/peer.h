#pragma once

#include <map>
#include <optional>
#include <type_traits>

#include "core/connection.h"
#include "core/inbound.h"
#include "core/note_path.h"
#include "core/outbound.h"
#include "core/stash.h"

namespace braid {

class Sender;
class Station;

/// All that a station shares with one other station: the control link, the note stream and the paths. Connections in
/// both directions use them, which is why one more connection costs no descriptor.
class Peer final : public Listed {
 public:
  /// `link` is where this end sends control messages. When both ends dial at once, a second link only brings them.
  Peer(Station& station, uint64_t id, std::string host, LinkId link);

  Station& station() const { return station_; }
  const Identity& identity() const { return identity_; }
  std::string name() const { return greeted_ ? identity_.name() : identity_.host; }
  NoteStream& notes() { return notes_; }
  Stash& stash() { return stash_; }
  Outbound& outbound() { return outbound_; }
  Inbound& inbound() { return inbound_; }

  /// Whether connections to it can be handed out.
  bool ready() const { return ready_; }
  /// Why it can be used no more, if so.
  const std::optional<Error>& failure() const { return failure_; }
  /// Whether its paths are closed for good and no connection refers to it.
  bool finished() const { return closed_ && connections_.empty(); }
  /// Whether it is being set up or repaired.
  bool unsettled() const;
  /// Whether a send that was reported done may not have arrived yet.
  bool has_undelivered() const { return !failure_ && notes_.acknowledged() < notes_.end(); }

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
  bool stash_message(Stash::Queue& queue, int tag, Bytes message);

  void send(const Message& message);
  void on_message(const Message& message);
  void tick();
  /// Its connections fail with this error: at once, or after what is still on its way has had time to land.
  void fail(const Error& error);
  void fail_after_draining(const Error& error);
  /// "this end and that end: <problem>".
  Error error(Fault fault, std::string_view problem) const;

 private:
  /// Tells how long the peer has left a question unanswered.
  class Silence {
   public:
    Duration observe(bool waiting, uint64_t answers, Time now);

   private:
    uint64_t answers_ = 0;
    std::optional<Time> since_;
  };

  template <class End>
  static bool is(const Connection& connection) {
    return std::is_same_v<End, Connection> || connection.sends() == std::is_same_v<End, Sender>;
  }
  void handle(const message::Hello& hello);
  void handle(const message::Connect& connect);
  void handle(const message::Accept& accept);
  void handle(const message::Close& close);
  void handle(const message::NotePath& offer) { note_path_.on_offer(offer); }
  void handle(const message::Fence& fence) { inbound_.on_fence(fence); }
  void handle(const message::Fenced& fenced) { outbound_.on_fenced(fenced); }
  void handle(const message::Resume& resume) { inbound_.on_resume(resume); }
  void handle(const message::PathsLost& lost) { outbound_.on_lost(lost); }
  void check_deadline();
  void close();

  Station& station_;
  Identity identity_;
  LinkId link_;
  NoteStream notes_;
  Stash stash_;
  NotePath note_path_;
  Outbound outbound_;
  Inbound inbound_;
  std::map<ConnectionId, Connection*> connections_;
  WorkList<Connection> working_;
  bool stashed_ = false;  ///< The note in hand went into the stash.
  bool greeted_ = false;
  bool ready_ = false;
  bool closed_ = false;
  std::optional<Error> failure_;
  Time drained_by_{};
  Silence connect_silence_;
  Silence note_silence_;
  Silence chunk_silence_;
  uint64_t accepts_ = 0;
};

}  // namespace braid
