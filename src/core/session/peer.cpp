#include "core/session/peer.h"

#include "core/session/device_context.h"
#include "core/transfer/receiver.h"
#include "core/transfer/sender.h"

namespace braid {
namespace {

/// A control message is usually one step of several, some of which need polling.
constexpr Duration kHurryTime = std::chrono::milliseconds(60);
/// While one peer needs many ticks, thousands of others must not get them too.
constexpr Duration kRestTime = std::chrono::milliseconds(20);

/// What an early message costs its sender, or 0 for any other note.
size_t credit_of(NoteKind kind, Bytes note) {
  const auto eager = kind == NoteKind::eager ? take<EagerNote>(note) : std::nullopt;
  return eager && eager->buffer == EagerNote::kEarly ? UnexpectedQueue::blocks_for(note.size()) : 0;
}

}  // namespace

Peer::Peer(DeviceContext& context, uint64_t id, std::string host)
    : context_(context),
      identity_{.id = id, .host = std::move(host)},
      number_(context.counters().peers++),
      trace_(context.counters().trace),
      channel_(*this),
      notes_(context.config()),
      unexpected_queue_(context.config().unexpected_blocks),
      rails_(*this, notes_),
      outbound_(*this),
      inbound_(*this),
      watchdog_(*this) {
  send(message::Hello{context.identity(), context.control().addresses()});
}

bool Peer::leads() const { return context_.identity().id <= identity_.id; }

void Peer::trace(stats::TraceEvent event) const {
  if (trace_ == nullptr) return;
  event.at_ns = context_.now().time_since_epoch().count();
  event.peer = identity_.alias;
  event.peer_rank = identity_.rank;
  trace_->push(event);
}

std::optional<Pending> Peer::oldest_request() const {
  std::optional<Pending> oldest;
  for (const auto& [id, connection] : connections_) {
    const auto request = connection->busy() && !connection->failed() ? connection->oldest_request() : std::nullopt;
    if (request && (!oldest || request->posted < oldest->posted)) oldest = request;
  }
  return oldest;
}

void Peer::attach(Connection& connection) { connections_.emplace(connection.id(), &connection); }

void Peer::detach(Connection& connection) {
  working_.remove(connection);
  connections_.erase(connection.id());
}

Sequence Peer::promise_notes() {
  context_.on_promise();
  aborts_at_promise_ = context_.aborts();
  return promised_ = notes_.end();
}

bool Peer::forsaken() const { return aborts_at_promise_ != context_.aborts(); }

void Peer::report_undelivered(std::string_view cause) const {
  context_.report(formatted("{} -> {}: messages that were reported sent may not have arrived, as {}",
                            context_.identity().name(), name(), cause));
}

void Peer::wake() { context_.wake(*this); }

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
      if (notes_.worth_flushing()) rails_.flush();
      return step != Connection::Step::idle;
    });
    if (advanced) working_.rotate();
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
      Connection* connection = context_.connection_at(header->connection % kMaxConnections);
      const bool ours = connection != nullptr && connection->id() == header->connection && &connection->peer() == this;
      unexpected_ = false;
      sound = !ours || connection->on_note(header->kind, note);
      if (!unexpected_) notes_.return_credit(credit_of(header->kind, note));
    }
    if (sound) continue;
    // Later notes would be matched against the wrong buffers. Paths cannot be closed from inside a poll.
    const Error broken = error(Fault::remote, "a note breaks the protocol; report this as a bug");
    for_each<Connection>([&](Connection& connection) { connection.fail(broken); });
    return fail_after_draining(broken);
  }
}

bool Peer::keep_unexpected(UnexpectedQueue::Queue& queue, int tag, Bytes message) {
  return unexpected_ = unexpected_queue_.push(queue, tag, message);
}

void Peer::send(const Message& message) {
  if (closed_) return;
  hurry(message);
  channel_.send(message);
}

void Peer::hurry(const Message& message) {
  if (!std::holds_alternative<message::Ping>(message)) hurry_until_ = context_.now() + kHurryTime;
}

void Peer::on_packet(LinkId link, const ControlPacket& packet) {
  if (failure_) return;
  stirred_ = true;
  try {
    if (!channel_.on_packet(link, packet)) return;
    const Message& message = *packet.message;
    if (greeted_ == std::holds_alternative<message::Hello>(message)) throw Error(Fault::remote, "it spoke out of turn");
    hurry(message);
    std::visit([this](const auto& body) { handle(body); }, message);
  } catch (const Error& problem) {
    fail(error(problem.fault(), problem.what()));
  }
}

void Peer::on_link_closed(LinkId link, const std::string& cause, bool refused) {
  stirred_ = true;
  try {
    channel_.on_closed(link, cause, refused);
  } catch (const Error& problem) {
    fail(error(problem.fault(), problem.what()));
  }
}

void Peer::handle(const message::Hello& hello) {
  const Identity& here = context_.identity();
  const Identity& there = hello.identity;
  if (there.id != identity_.id || there.chunk_bytes == 0 || there.standbys >= there.nics.size() ||
      there.nics.size() > kMaxNics || hello.addresses.size() != there.control_nics().size() ||
      there.measured_bytes > there.chunk_bytes / 2)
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
                "their tuner rules differ ({} and {:.80}); give all ranks the same NCCL_TUNER_PLUGIN, and the same "
                "rules in NCCL_TUNER_CONFIG_FILE",
                here.rules.empty() ? "none" : here.rules, there.rules.empty() ? "none" : there.rules);
  if (here.nics[0].infiniband != there.nics[0].infiniband)
    throw Error(Fault::usage, "one is on InfiniBand and the other on RoCE; select NICs of one kind with NCCL_IB_HCA");
  if (plan_rails(here, there).own == 0)
    throw Error(Fault::usage, "{} cannot reach {}; set {} alike on all ranks", to_text(here.nics[0].ip),
                to_text(there.nics[0].ip), here.interfaces.empty() ? "NCCL_SOCKET_FAMILY" : "NCCL_IB_ADDR_FAMILY");
  rails_.open();
}

void Peer::handle(const message::Connect& connect) {
  try {
    send(message::Accept{connect.sender, context_.admit(*this, connect).id()});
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
  confirmed_ = std::max(confirmed_, close.received);
  if (auto* connection = find<Connection>(close.connection)) connection->on_close(close);
}

bool Peer::unsettled() const { return !closed_ && context_.now() < hurry_until_; }

void Peer::tick() {
  if (closed_ || !(std::exchange(stirred_, false) || unsettled() || context_.now() - ticked_ >= kRestTime)) return;
  ticked_ = context_.now();
  if (failure_) {
    if (context_.now() >= drained_by_) close();
    return;
  }
  try {
    for_each<Connection>([](Connection& connection) { connection.tick(); });
    watchdog_.tick();
    if (greeted_) rails_.tick(watchdog_);
    inbound_.tick();
    outbound_.tick();
    channel_.tick();
  } catch (const Error& problem) {
    fail(error(problem.fault(), problem.what()));
  }
}

Error Peer::error(Fault fault, std::string_view problem) const {
  return {fault, "{} and {}: {}", context_.identity().name(), name(), problem};
}

void Peer::fail(const Error& error) {
  if (!failure_) failure_ = error;
  close();
}

void Peer::fail_after_draining(const Error& error) {
  if (failure_) return;
  failure_ = error;
  drained_by_ = context_.now() + (ready() ? context_.config().drain_time : Duration());
}

void Peer::close() {
  if (std::exchange(closed_, true)) return;
  outbound_.close();
  inbound_.close();
  rails_.close();
  channel_.close();
  for_each<Connection>([&](Connection& connection) { connection.on_peer_closed(*failure_); });
  context_.on_peer_closed(*this);
}

}  // namespace braid
