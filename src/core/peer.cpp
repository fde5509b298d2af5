#include "core/peer.h"

#include "core/receiver.h"
#include "core/sender.h"
#include "core/station.h"

namespace braid {
namespace {

const char* name_of(Mover mover) { return mover == Mover::write ? "write" : "tagged"; }

/// What an early message costs its sender, or 0 for any other note.
size_t credit_of(NoteKind kind, Bytes note) {
  const auto eager = kind == NoteKind::eager ? take<EagerNote>(note) : std::nullopt;
  return eager && eager->buffer == EagerNote::kEarly ? Stash::blocks_for(note.size()) : 0;
}

}  // namespace

Peer::Peer(Station& station, uint64_t id, std::string host, LinkId link)
    : station_(station),
      identity_{.id = id, .host = std::move(host)},
      link_(link),
      notes_(station.tuning()),
      stash_(station.tuning().stash_blocks),
      note_path_(*this, notes_),
      outbound_(*this),
      inbound_(*this) {
  send(message::Hello{station.identity()});
}

void Peer::attach(Connection& connection) { connections_.emplace(connection.id(), &connection); }

void Peer::detach(Connection& connection) {
  working_.remove(connection);
  connections_.erase(connection.id());
}

void Peer::wake() { station_.wake(*this); }

void Peer::wake(Connection& connection) {
  working_.add(connection);
  wake();
}

// One step for each connection in turn, so that a huge message does not hold up the other connections.
bool Peer::pump(bool flush) {
  if (closed_) return false;
  for (bool advanced = !working_.empty(); std::exchange(advanced, false);) {
    working_.visit([&](Connection& connection) {
      const Connection::Step step = connection.step();
      advanced |= step == Connection::Step::advanced;
      if (notes_.worth_flushing()) note_path_.flush();
      return step != Connection::Step::idle;
    });
    if (advanced) working_.rotate();
  }
  const bool unposted = flush ? note_path_.flush() : notes_.needs_flush();
  return unposted || !working_.empty();
}

void Peer::on_notes(Bytes notes) {
  ready_ = true;
  while (!notes.empty()) {
    const auto header = take<NoteHeader>(notes);
    bool sound = header && header->length <= notes.size();
    if (sound) {
      const Bytes note = notes.first(header->length);
      notes = notes.subspan(header->length);
      // A note for a connection that has been closed here is dropped.
      Connection* connection = station_.connection_at(header->connection % kMaxConnections);
      const bool ours = connection != nullptr && connection->id() == header->connection && &connection->peer() == this;
      stashed_ = false;
      sound = !ours || connection->on_note(header->kind, note);
      if (!stashed_) notes_.return_credit(credit_of(header->kind, note));
    }
    if (sound) continue;
    // Later notes would be matched against the wrong buffers. Paths cannot be closed from inside a poll.
    const Error broken = error(Fault::remote, "a note breaks the protocol; report this as a bug");
    for_each<Connection>([&](Connection& connection) { connection.fail(broken); });
    return fail_after_draining(broken);
  }
}

bool Peer::stash_message(Stash::Queue& queue, int tag, Bytes message) {
  return stashed_ = stash_.push(queue, tag, message);
}

void Peer::send(const Message& message) {
  if (!closed_) station_.control().send(link_, message);
}

void Peer::on_message(const Message& message) {
  if (failure_) return;
  try {
    if (greeted_ == std::holds_alternative<message::Hello>(message)) throw Error(Fault::remote, "it spoke out of turn");
    std::visit([this](const auto& body) { handle(body); }, message);
  } catch (const Error& problem) {
    fail(error(problem.fault(), problem.what()));
  }
}

void Peer::handle(const message::Hello& hello) {
  const Identity& here = station_.identity();
  const Identity& there = hello.identity;
  if (there.id != identity_.id || there.chunk_bytes == 0 || there.nics.empty() || there.nics.size() > kMaxNics)
    throw Error(Fault::remote, "it described a device that cannot exist");
  identity_ = there;
  greeted_ = true;
  if (there.backend != here.backend)
    throw Error(Fault::usage, "they use the back ends {} and {}; set BRAID_BACKEND alike on all ranks", here.backend,
                there.backend);
  if (there.mover != here.mover)
    throw Error(Fault::usage, "they use the movers {} and {}; set BRAID_MOVER alike on all ranks", name_of(here.mover),
                name_of(there.mover));
  if (pair_nics(here.nics, there.nics).empty())
    throw Error(Fault::usage, "{} cannot reach {}; set NCCL_SOCKET_FAMILY alike on all ranks", to_text(here.nics[0].ip),
                to_text(there.nics[0].ip));
  note_path_.open();
}

void Peer::handle(const message::Connect& connect) {
  try {
    send(message::Accept{connect.sender, station_.admit(*this, connect).id()});
  } catch (const Error& refusal) {
    send(message::Close{connect.sender, refusal.what()});
  }
}

void Peer::handle(const message::Accept& accept) {
  auto* sender = find<Sender>(accept.sender);
  if (sender == nullptr) return send(message::Close{accept.receiver});
  sender->set_remote(accept.receiver);
  ++accepts_;
  outbound_.open();
}

void Peer::handle(const message::Close& close) {
  if (auto* connection = find<Connection>(close.connection)) connection->on_close(close);
}

bool Peer::unsettled() const { return !closed_ && (!note_path_.works() || outbound_.recovering()); }

void Peer::tick() {
  if (closed_) return;
  if (failure_) {
    if (station_.now() >= drained_by_) close();
    return;
  }
  try {
    for_each<Connection>([](Connection& connection) { connection.tick(); });
    note_path_.tick();
    inbound_.tick();
    outbound_.tick();
    check_deadline();
  } catch (const Error& problem) {
    fail(error(problem.fault(), problem.what()));
  }
}

Duration Peer::Silence::observe(bool waiting, uint64_t answers, Time now) {
  if (std::exchange(answers_, answers) != answers || !waiting) since_.reset();
  if (waiting && !since_) since_ = now;
  return since_ ? now - *since_ : Duration();
}

void Peer::check_deadline() {
  bool connecting = !note_path_.works();
  for_each<Sender>([&](const Sender& sender) { connecting |= !sender.accepted() && !sender.failed(); });
  const Time now = station_.now();
  const Duration longest = std::max({connect_silence_.observe(connecting, accepts_, now),
                                     note_silence_.observe(has_undelivered(), notes_.acknowledged(), now),
                                     chunk_silence_.observe(outbound_.waiting(), outbound_.answers(), now)});
  if (longest >= station_.tuning().peer_timeout)
    throw Error(Fault::remote,
                "no answer for {:.0f} s while {}; check that the process runs and that no firewall is between the "
                "NICs, or raise BRAID_PEER_TIMEOUT",
                seconds(longest), connecting ? "connecting" : "sending");
}

Error Peer::error(Fault fault, std::string_view problem) const {
  return {fault, "{} and {}: {}", station_.identity().name(), name(), problem};
}

void Peer::fail(const Error& error) {
  if (!failure_) failure_ = error;
  close();
}

void Peer::fail_after_draining(const Error& error) {
  if (failure_) return;
  failure_ = error;
  drained_by_ = station_.now() + (ready_ ? station_.tuning().drain_time : Duration());
}

void Peer::close() {
  if (std::exchange(closed_, true)) return;
  outbound_.close();
  inbound_.close();
  note_path_.close();
  for_each<Connection>([&](Connection& connection) { connection.fail(*failure_); });
  station_.on_peer_closed(*this);
}

}  // namespace braid
