#include "core/transfer/receiver.h"

#include <algorithm>

#include "core/session/device_context.h"
#include "core/session/peer.h"

namespace braid {

Receiver::Receiver(Peer& peer, ConnectionId id, ConnectionId sender)
    : Connection(peer, id),
      oldest_(peer.context().config().first_sequence),
      next_grant_(oldest_),
      next_(oldest_),
      early_seen_(oldest_),
      flushes_(*this),
      granting_(peer.identity().mover == Mover::tagged) {
  set_remote(sender);
  for (Receive& receive : receives_) receive.connection = this;
}

Receiver::~Receiver() {
  for (const Receive& receive : receives_) peer_.context().release_immediates(receive.immediates);
  UnexpectedQueue& queue = peer_.unexpected();
  while (unexpected_.first != UnexpectedQueue::kNone) {
    const UnexpectedQueue::Entry entry = queue.take(unexpected_, {});
    peer_.notes().return_credit(UnexpectedQueue::blocks_for(queue.size_of(entry)));
    queue.release(entry, nullptr);
  }
}

Request* Receiver::receive(std::span<const Posted> group) {
  // What was stashed before the sender went away can still be received; `test` reports the failure for the rest.
  if (unexpected_.first == UnexpectedQueue::kNone) raise_failure();
  for (const Posted& posted : group) check_buffer(posted.memory.data(), posted.memory.size(), posted.region);
  Receive& receive = at(next_);
  if (receive.taken) return nullptr;

  receive.taken = true;
  receive.posted = peer_.context().now();
  receive.number = next_++;
  receive.count = receive.open = static_cast<uint8_t>(group.size());
  for (size_t i = 0; i < group.size(); ++i) {
    Buffer& buffer = receive.buffers[i] = {.posted = group[i], .open = true};
    buffer.posted.memory = group[i].memory.first(std::min(group[i].memory.size(), kMaxMessageBytes));
    if (unexpected_.first != UnexpectedQueue::kNone) match_unexpected(receive, buffer);
  }
  if (granting_) peer_.wake(*this);
  return &receive;
}

Request& Receiver::flush(const Region& region, const std::byte* byte) {
  check_buffer(byte, 1, &region);
  return flushes_.start(region, byte);
}

bool Receiver::finish(Request& request, int* sizes) {
  if (flushes_.owns(request)) return Flushes::finish(request);
  auto& receive = static_cast<Receive&>(request);
  if (receive.open > 0 || !receive.standbys.advance(*this)) return false;
  flushes_.owe(std::exchange(receive.writers, {}));
  for (const Buffer& buffer : receive.group()) {
    if (sizes != nullptr) *sizes++ = static_cast<int>(*buffer.size);
    peer_.traffic().received_bytes += *buffer.size;
    ++peer_.traffic().received_messages;
    if (peer_.traced()) trace_message(stats::TraceEvent::Kind::receive, receive, *buffer.size, buffer.posted.tag);
  }
  receive.taken = false;
  return true;
}

bool Receiver::needs_only_flush(const Request& request) const {
  if (flushes_.owns(request)) return !Flushes::of(request).abandoned();
  const auto& receive = static_cast<const Receive&>(request);
  return receive.open == 0 && !receive.standbys.abandoned();
}

std::optional<Pending> Receiver::oldest_request() const {
  if (!busy() || handler_ != nullptr) return {};
  for (const Buffer& buffer : at(oldest_).group())
    if (buffer.open) return Pending{this, at(oldest_).posted, buffer.posted.memory.size(), buffer.posted.tag};
  return {};
}

Connection::Step Receiver::step() {
  next_grant_ = std::max(next_grant_, oldest_);
  if (!granting_ || halted() || next_grant_ == next_) return Step::idle;
  if (Receive& receive = at(next_grant_); receive.open > 0 && !(reserve_immediates(receive) && grant(receive)))
    return Step::blocked;
  ++next_grant_;
  return Step::advanced;
}

// The oldest receive is never held back: those of other connections that have the room may be waiting for it.
bool Receiver::reserve_immediates(Receive& receive) {
  DeviceContext& context = peer_.context();
  if (context.config().immediates == 0 || receive.immediates > 0) return true;
  size_t count = 0;
  for (const Buffer& buffer : receive.group()) count += peer_.identity().cut(buffer.posted.memory.size()).count();
  if (receive.number != oldest_ && !context.has_immediates(count)) return false;
  context.reserve_immediates(count);
  receive.immediates = static_cast<uint16_t>(count);
  return true;
}

bool Receiver::grant(Receive& receive) {
  Inbound& inbound = peer_.inbound();
  for (size_t i = 0; i < receive.count; ++i) {
    Buffer& buffer = receive.buffers[i];
    if (!buffer.open || buffer.exposed) continue;
    if (peer_.identity().mover == Mover::tagged) {
      const auto path =
          inbound.post({buffer.posted.memory, buffer.posted.region, make_immediate(id(), receive.number, i, 0, false)});
      if (!path) return false;
      buffer.path = static_cast<uint8_t>(*path);
    }
    buffer.exposed = true;
  }

  const size_t nics = peer_.context().identity().nics.size();
  std::byte* room = peer_.notes().add(remote(), GrantNote{receive.number, early_seen_, inbound.epoch()},
                                      receive.open * (sizeof(GrantedBuffer) + nics * sizeof(uint64_t)));
  if (room == nullptr) return false;
  for (uint32_t i = 0; i < receive.count; ++i) {
    const Buffer& buffer = receive.buffers[i];
    if (!buffer.open) continue;
    const auto& [memory, tag, region] = buffer.posted;
    const uint64_t address = memory.empty() ? 0 : region->address + (memory.data() - region->memory.data());
    room = put(room, GrantedBuffer{address, static_cast<uint32_t>(memory.size()), tag, i, buffer.path});
    for (size_t nic = 0; nic < nics; ++nic) room = put(room, memory.empty() ? uint64_t{0} : region->keys[nic]);
  }
  return true;
}

bool Receiver::on_note(NoteKind kind, Bytes note) {
  if (failed()) return true;
  if (kind == NoteKind::eager) {
    const auto eager = take<EagerNote>(note);
    return eager && (note.empty() || !peer_.context().identity().gpu_memory) && on_eager(*eager, note);
  }
  if (kind == NoteKind::ask) {
    const auto ask = take<AskNote>(note);
    if (!ask) return false;
    granting_ = ask->wanted != 0;
    peer_.wake(*this);
    return true;
  }
  if (kind == NoteKind::pace) {
    const auto pace = take<PaceNote>(note);
    if (pace) peer_.inbound().on_pace(*pace);
    return pace.has_value();
  }
  const auto size = take<SizeNote>(note);
  if (kind != NoteKind::size || !size) return false;
  // A Resume may have overtaken this note and completed the buffer.
  if (Buffer* buffer = open_buffer(size->receive, size->buffer); buffer != nullptr && fits(*buffer, size->size))
    settle(at(size->receive), *buffer);
  return true;
}

Receiver::Buffer* Receiver::open_buffer(Sequence number, size_t index) {
  Receive& receive = at(number);
  const bool open = receive.number == number && index < receive.count && receive.buffers[index].open;
  return open ? &receive.buffers[index] : nullptr;
}

bool Receiver::on_eager(const EagerNote& note, Bytes message) {
  peer_.rails().count_read(message.size());
  const auto fill = [&](Receive& receive, Buffer& buffer) {
    if (!fits(buffer, message.size())) return true;
    copy_lines(buffer.posted.memory.data(), message);
    complete(receive, buffer);
    return true;
  };
  if (note.buffer != EagerNote::kEarly) {
    Buffer* buffer = open_buffer(note.receive, note.buffer);
    return buffer != nullptr && fill(at(note.receive), *buffer);
  }

  ++early_seen_;
  for (Sequence number = std::max(note.receive, oldest_); number < next_; ++number)
    for (Buffer& buffer : at(number).group())
      if (buffer.open && buffer.posted.tag == note.tag) return fill(at(number), buffer);
  return peer_.keep_unexpected(unexpected_, note.tag, message);
}

void Receiver::match_unexpected(Receive& receive, Buffer& buffer) {
  UnexpectedQueue& queue = peer_.unexpected();
  const UnexpectedQueue::Entry entry = queue.take(unexpected_, buffer.posted.tag);
  if (entry == UnexpectedQueue::kNone) return;
  const size_t size = queue.size_of(entry);
  const bool wanted = fits(buffer, size);
  queue.release(entry, wanted ? buffer.posted.memory.data() : nullptr);
  peer_.notes().return_credit(UnexpectedQueue::blocks_for(size));
  if (wanted) complete(receive, buffer);
}

bool Receiver::fits(Buffer& buffer, size_t size) {
  const bool fitting = size <= buffer.posted.memory.size();
  if (fitting)
    buffer.size = size;
  else
    fail_oversize(size, buffer.posted.memory.size(), buffer.posted.tag);
  return fitting;
}

void Receiver::on_written(Immediate immediate, size_t nic, size_t length) {
  Receive& receive = receives_[immediate.receive];
  Buffer* buffer = open_buffer(receive.number, immediate.buffer);
  if (buffer == nullptr) return;
  note_writers(receive, *buffer, {.counted = NicSet{1} << nic});
  std::optional<size_t> size;
  if (immediate.fills)
    size = buffer->posted.memory.size();
  else if (immediate.chunk == 0 && peer_.identity().measures(length))
    size = length;
  add_chunk(immediate, *buffer, nic, size);
}

void Receiver::on_received(Immediate immediate, size_t length) {
  Buffer* buffer = open_buffer(receives_[immediate.receive].number, immediate.buffer);
  if (buffer == nullptr) return;
  const NicSet nics = peer_.inbound().on_received(buffer->path, buffer->posted.memory.size());
  Receive& receive = receives_[immediate.receive];
  note_writers(receive, *buffer, {.counted = nics != 0 ? nics : receive.fenced()});
  add_chunk(immediate, *buffer, nics != 0 ? std::countr_zero(nics) : 0, length);
}

void Receiver::add_chunk(Immediate immediate, Buffer& buffer, size_t nic, std::optional<size_t> size) {
  if (size && !fits(buffer, *size)) return;
  buffer.ledger.add(immediate.chunk);
  buffer.shares.add(immediate.chunk, nic);
  settle(receives_[immediate.receive], buffer);
}

void Receiver::note_writers(Receive& receive, const Buffer& buffer, Writers writers) {
  const auto& [memory, tag, region] = buffer.posted;
  // With no fence, word of a write can come after an abort, when the region is gone.
  if (!buffer.exposed || memory.empty() || !region->on_gpu) return;
  const NicSet own = (NicSet{1} << peer_.context().identity().own_nics().size()) - 1;
  receive.writers.add(writers.among(own));
  Writers standbys = writers.among(~own);
  if (standbys.all() == 0) return;
  standbys.add(receive.standbys.writers);
  receive.standbys = {standbys, region, memory.data()};
}

void Receiver::settle(Receive& receive, Buffer& buffer) {
  if (!buffer.size) return;
  const Cut cut = peer_.identity().cut(*buffer.size);
  if (!buffer.ledger.covers(cut.count())) return;
  buffer.shares.divide(cut,
                       [&](size_t nic, size_t bytes) { peer_.context().counters().nics[nic].received_bytes += bytes; });
  complete(receive, buffer);
}

void Receiver::complete(Receive& receive, Buffer& buffer) {
  buffer.open = false;
  if (--receive.open == 0) peer_.context().release_immediates(std::exchange(receive.immediates, 0));
  while (oldest_ < next_ && at(oldest_).open == 0) ++oldest_;
  if (handler_ != nullptr) handler_->on_receive();
}

void Receiver::on_paths_closed(NicSet nics, bool doubtful) {
  // A fence can swallow the word of a write that has landed.
  for (Receive& receive : receives_) {
    for (Buffer& buffer : receive.group()) {
      if (buffer.open) note_writers(receive, buffer, {.fenced = nics});
      buffer.doubted |= doubtful;
    }
  }
  if (peer_.identity().mover != Mover::tagged) return;
  for (Receive& receive : receives_)
    for (Buffer& buffer : receive.group()) buffer.exposed = false;
  next_grant_ = oldest_;
  peer_.wake(*this);
}

message::ConnectionLedger Receiver::ledger() const {
  message::ConnectionLedger ledger{remote(), next_};
  for (Sequence number = oldest_; number < next_; ++number)
    for (size_t i = 0; i < at(number).count; ++i)
      if (const Buffer& buffer = at(number).buffers[i]; buffer.open)
        ledger.buffers.push_back({number, i, buffer.ledger});
  return ledger;
}

void Receiver::on_delivered(const message::BufferLedger& known) {
  Buffer* buffer = open_buffer(known.receive, known.buffer);
  if (buffer == nullptr || !fits(*buffer, known.size)) return;
  Receive& receive = at(known.receive);
  const Ledger heard = buffer->ledger;
  buffer->ledger.add(known.chunks);
  if (buffer->ledger.words != heard.words) note_writers(receive, *buffer, {.counted = receive.fenced()});
  settle(receive, *buffer);
}

// As with a Resume, the sender is believed only behind a fence. A tagged message is never completed on its word.
void Receiver::finish_by(const message::Close& close) {
  const auto is_open = [&](const message::BufferLedger& known) {
    return open_buffer(known.receive, known.buffer) != nullptr;
  };
  if (peer_.identity().mover == Mover::tagged || !peer_.context().config().fences ||
      std::ranges::none_of(close.delivered, is_open))
    return;
  peer_.inbound().retire();
  for (const message::BufferLedger& known : close.delivered)
    if (is_open(known) && !open_buffer(known.receive, known.buffer)->doubted) on_delivered(known);
}

template <class Predicate>
bool Receiver::any_open_buffer(Predicate matches) const {
  return std::ranges::any_of(receives_, [&](const Receive& receive) {
    return std::ranges::any_of(receive.group(), [&](const Buffer& buffer) { return buffer.open && matches(buffer); });
  });
}

bool Receiver::exposed() const {
  return any_open_buffer([](const Buffer& buffer) { return buffer.exposed; });
}

void Receiver::on_unproved_fence() {
  if (!exposed()) return;
  may_be_written_ = peer_.context().config().writes_outlive_regions;
  if (peer_.failure()) return;
  fail(Error(Fault::remote,
             "{}: a message was cut off, and the NIC cannot show that it has stopped writing; see the log of {} and "
             "the network between them, and restart the job",
             name(), peer_.identity().host));
}

bool Receiver::uses(const Region& region) const {
  return any_open_buffer([&](const Buffer& buffer) { return buffer.posted.region == &region; }) ||
         std::ranges::any_of(receives_, [&](const Receive& receive) { return receive.standbys.uses(region); }) ||
         flushes_.use(region);
}

void Receiver::abandon() {
  if (exposed() && (peer_.context().config().fences || peer_.identity().mover == Mover::tagged))
    peer_.inbound().retire();
  else
    expects_late_writes_ |= exposed();
  // The sender hears of the close before it gets new paths, so nothing can come for these buffers again.
  for (Receive& receive : receives_) {
    receive.standbys.abandon();
    for (Buffer& buffer : receive.group()) buffer.exposed = false;
  }
  flushes_.abandon();
}

}  // namespace braid
