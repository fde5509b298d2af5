#include "core/session/peer.h"

#include "core/transfer/tagged_protocol.h"
#include "core/transfer/write_protocol.h"

namespace braid {

Peer::Peer(Local& local, ControlLinks& links, PeerEvents& events, const Handshake& from, uint32_t number)
    : Remote(local, from.from_context, from.host.text(), number),
      events_(events),
      version_(from.version),
      channel_(*this, links),
      notes_(local.config()),
      unexpected_(local.config().unexpected_blocks),
      rails_(*this, channel_, notes_, *this),
      outbound_(*this, channel_, rails_, connections_),
      inbound_(*this, channel_, rails_, connections_),
      watchdog_(*this, channel_, notes_, rails_, outbound_, connections_) {
  channel_.send(message::Hello{local.identity(), links.control->addresses(), number});
}

template <class End, class Parts, class... Args>
End& Peer::add(const Parts& parts, Args... args) {
  ConnectionTable& table = local_.connections;
  if (table.full())
    throw Error(Fault::system, "{} has {} connections open, which is the limit; use fewer channels",
                local_.identity().name(), kMaxConnections);
  auto connection = std::make_unique<End>(parts, table.next_id(), args...);
  End& added = *connection;
  connections_.add(added);
  table.add(std::move(connection));
  return added;
}

Sender& Peer::add_sender() {
  const Sender::Parts parts{shared_parts(), rails_, outbound_};
  if (local_.identity().mover == Mover::write) return add<WriteSender>(parts);
  return add<TaggedSender>(parts);
}

Receiver& Peer::add_receiver(ConnectionId sender) {
  const Receiver::Parts parts{shared_parts(), rails_, inbound_, unexpected_};
  if (local_.identity().mover == Mover::write) return add<WriteReceiver>(parts, sender);
  return add<TaggedReceiver>(parts, sender);
}

void Peer::close(Connection& connection) {
  connection.close();
  connections_.remove(connection);
  local_.connections.destroy(connection);
  arm();
}

// One step for each connection in turn, so that a huge message does not hold up the other connections.
bool Peer::pump(bool flush) {
  if (closed_) return false;
  for (const Connection* blocked = nullptr; !working_.empty() && &working_.front() != blocked;) {
    Connection& connection = working_.pop();
    const Connection::Step step = connection.step();
    if (step != Connection::Step::idle) working_.add(connection);
    if (step == Connection::Step::advanced) blocked = nullptr;
    if (step == Connection::Step::blocked && blocked == nullptr) blocked = &connection;
    if (notes_.worth_flushing()) rails_.flush();
  }
  const bool unposted = flush ? rails_.flush() : notes_.needs_flush();
  return unposted || !working_.empty();
}

void Peer::on_notes(Bytes notes) {
  while (!notes.empty()) {
    const auto header = take<NoteHeader>(notes);
    bool sound = header && header->length <= notes.size();
    if (sound) {
      const Bytes note = notes.first(header->length);
      notes = notes.subspan(header->length);
      // A note for a connection that has been closed here is dropped.
      Connection* connection = local_.connections.at(header->connection % kMaxConnections);
      const bool ours =
          connection != nullptr && connection->id() == header->connection && &connection->remote() == this;
      const size_t room = unexpected_.free_blocks();
      sound = !ours || connection->on_note(header->kind, note);
      if (unexpected_.free_blocks() == room) notes_.return_credit(credit_of(header->kind, note));
    }
    if (sound) continue;
    // Later notes would be matched against the wrong buffers. Paths cannot be closed from inside a poll.
    const Error broken = error(Fault::remote, "a note breaks the protocol; report this as a bug");
    connections_.for_each<Connection>([&](Connection& connection) { connection.fail(broken); });
    if (failure_) return;
    failure_ = broken;
    drained_by_ = local_.now() + (ready() ? local_.config().drain_time : Duration());
    return;
  }
}

uint64_t Peer::bytes_moved(const Rail& rail) const { return outbound_.bytes_moved(rail) + inbound_.bytes_moved(rail); }

void Peer::on_packet(LinkId link, const ControlPacket& packet) {
  if (failure_) return;
  alert();
  try {
    if (!channel_.on_packet(link, packet)) return;
    const Message& message = *packet.message;
    if (greeted_ == std::holds_alternative<message::Hello>(message)) throw Error(Fault::remote, "it spoke out of turn");
    std::visit([this](const auto& body) { handle(body); }, message);
  } catch (const Error& problem) {
    fail(error(problem.fault(), problem.what()));
  }
}

void Peer::on_link_closed(LinkId link, const std::string& cause, LinkEnd how) {
  alert();
  try {
    channel_.on_closed(link, cause, how);
  } catch (const Error& problem) {
    fail(error(problem.fault(), problem.what()));
  }
}

void Peer::handle(const message::Hello& hello) {
  const Identity& here = local_.identity();
  const Identity& there = hello.identity;
  if (there.id != identity_.id || there.chunk_bytes == 0 || there.standbys >= there.nics.size() ||
      there.nics.size() > kMaxNics || hello.addresses.size() != there.control_nics().size())
    throw Error(Fault::remote, "it described a device that cannot exist");
  identity_ = there;
  greeted_ = true;
  channel_.learn(hello.addresses, there.own_control_nics());
  if (there.backend != here.backend)
    throw Error(Fault::usage, "they use the back ends {} and {}; set BRAID_BACKEND alike on all ranks", here.backend,
                there.backend);
  if (there.mover != here.mover)
    throw Error(Fault::usage, "they use the movers {} and {}; set BRAID_MOVER alike on all ranks", name_of(here.mover),
                name_of(there.mover));
  if (there.protocols != here.protocols)
    throw Error(Fault::usage, "they allow the protocols {} and {}; set NCCL_PROTO={} on all ranks",
                name_of(here.protocols), name_of(there.protocols),
                name_of((here.protocols & there.protocols) | kSimple));
  if (there.rules != here.rules)
    throw Error(Fault::usage,
                "their tuner rules differ ({} and {:.80}); give all ranks the same BRAID_TUNE and NCCL_TUNER_PLUGIN, "
                "and the same "
                "rules in NCCL_TUNER_CONFIG_FILE",
                here.rules.empty() ? "none" : here.rules, there.rules.empty() ? "none" : there.rules);
  if (here.nics[0].infiniband != there.nics[0].infiniband)
    throw Error(Fault::usage, "one is on InfiniBand and the other on RoCE; select NICs of one kind with NCCL_IB_HCA");
  outbound_.choose_width(std::max(number(), hello.earlier_peers));
  if (parted_) return;
  rails_.open();
  if (rails_.size() == 0)
    throw Error(Fault::usage, "{} cannot reach {}; set {} alike on all ranks", to_text(here.nics[0].ip),
                to_text(there.nics[0].ip), here.interfaces.empty() ? "NCCL_SOCKET_FAMILY" : "NCCL_IB_ADDR_FAMILY");
}

void Peer::handle(const message::Connect& connect) {
  try {
    channel_.send(message::Accept{connect.sender, events_.admit(*this, connect).id()});
  } catch (const Error& refusal) {
    channel_.send(message::Close{connect.sender, refusal.what()});
  }
}

void Peer::handle(const message::Accept& accept) {
  auto* sender = connections_.find<Sender>(accept.sender);
  if (sender == nullptr) return channel_.send(message::Close{accept.receiver});
  sender->set_remote_id(accept.receiver);
  watchdog_.on_accept();
  outbound_.open();
}

void Peer::handle(const message::Close& close) {
  notes_.confirm(close.received);
  if (auto* connection = connections_.find<Connection>(close.connection)) connection->on_close(close);
}

Timers::Pace Peer::tick() {
  local_.changed.add(*this);
  if (failure_ && local_.now() >= drained_by_) close();
  if (failure_) return closed_ ? Timers::Pace::idle : Timers::Pace::slow;
  try {
    return tick_parts();
  } catch (const Error& problem) {
    fail(error(problem.fault(), problem.what()));
    return Timers::Pace::idle;
  }
}

Timers::Pace Peer::tick_parts() {
  if (const auto woke_at = take_wake_up()) {
    rails_.resume(*woke_at);
    outbound_.resume(*woke_at);
  }
  expect();
  bool closing = false;
  connections_.for_each<Connection>([&](Connection& connection) { closing |= connection.tick(); });
  watchdog_.tick();
  if (greeted_ && !parted_) {
    rails_.tick(watchdog_.liveness());
    inbound_.tick();
    outbound_.tick();
  }
  channel_.tick();
  if (channel_.hurried()) return Timers::Pace::fast;
  const bool idle =
      !closing && !watchdog_.waiting() && channel_.idle() && rails_.idle() && inbound_.idle() && outbound_.idle();
  return idle ? Timers::Pace::idle : Timers::Pace::slow;
}

void Peer::fail(const Error& error) {
  if (!failure_) failure_ = error;
  close();
}

void Peer::leave() {
  if (failure_ || parted_) return;
  part();
  channel_.send(message::Leave{});
}

void Peer::part() {
  if (std::exchange(parted_, true)) return;
  outbound_.close();
  inbound_.close();
  rails_.close();
}

void Peer::close() {
  if (std::exchange(closed_, true)) return;
  part();
  channel_.close();
  connections_.for_each<Connection>([&](Connection& connection) { connection.on_peer_closed(*failure_); });
  arm();
  events_.on_peer_closed(*this);
}

}  // namespace braid
