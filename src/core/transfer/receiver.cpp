#include "core/transfer/receiver.h"

#include <algorithm>

namespace braid {

Receiver::Receiver(const Parts& parts, ConnectionId id, ConnectionId sender, bool granting)
    : Connection(parts, id),
      inbound_(parts.inbound),
      oldest_(local_.config().first_sequence),
      next_grant_(oldest_),
      owed_(oldest_),
      next_(oldest_),
      early_seen_(oldest_),
      granting_(granting),
      flushes_(*this) {
  set_remote_id(sender);
  receives_.reserve(kMaxReceives + 1);
  slots_.fill(&receives_.emplace_back());
}

Receiver::~Receiver() {
  for (const Receive& receive : receives_) local_.immediates -= receive.immediates;
}

Request* Receiver::receive(std::span<const Posted> group) {
  // What came before the sender went away can still be received; `test` reports the failure for the rest.
  if (failed() && !has_unexpected()) raise_failure();
  for (const Posted& posted : group) check_buffer(posted.memory.data(), posted.memory.size(), posted.region);
  if (at(next_).count > 0) return nullptr;

  Receive& receive = free_.empty() ? receives_.emplace_back() : *free_.pop();
  slots_[next_ % kMaxReceives] = &receive;
  receive.connection = this;
  receive.posted = local_.now();
  receive.number = next_++;
  receive.count = receive.open = static_cast<uint8_t>(group.size());
  for (size_t i = 0; i < group.size(); ++i) {
    Buffer& buffer = receive.buffers[i] = {.posted = group[i], .open = true};
    buffer.posted.memory = group[i].memory.first(std::min(group[i].memory.size(), kMaxMessageBytes));
  }
  on_posted(receive);
  if (granting_)
    wake();
  else
    remote_.arm();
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
    remote_.traffic.received_bytes += *buffer.size;
    ++remote_.traffic.received_messages;
    if (remote_.traced()) trace_message(stats::TraceEvent::Kind::receive, receive, *buffer.size, buffer.posted.tag);
  }
  receive.count = 0;
  slots_[receive.number % kMaxReceives] = receives_.data();
  free_.push(&receive);
  remote_.arm();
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
  const Sequence end = granting_ ? next_ : owed_;
  if (halted() || next_grant_ >= end) return Step::idle;
  if (Receive& receive = at(next_grant_); receive.open > 0 && !(reserve_immediates(receive) && grant(receive)))
    return Step::blocked;
  return ++next_grant_ == end ? Step::idle : Step::advanced;
}

// The oldest receive is never held back: those of other connections that have the room may be waiting for it.
bool Receiver::reserve_immediates(Receive& receive) {
  if (local_.config().immediates == 0 || receive.immediates > 0) return true;
  size_t count = 0;
  for (const Buffer& buffer : receive.group()) count += remote_.identity().most_chunks(buffer.posted.memory.size());
  if (receive.number != oldest_ && local_.immediates + count > local_.config().immediates) return false;
  local_.immediates += count;
  receive.immediates = static_cast<uint16_t>(count);
  return true;
}

bool Receiver::grant(Receive& receive) {
  for (size_t i = 0; i < receive.count; ++i) {
    Buffer& buffer = receive.buffers[i];
    if (!buffer.open || buffer.exposed) continue;
    if (!expose(receive, i)) return false;
    buffer.exposed = true;
  }

  const size_t nics = local_.identity().nics.size();
  std::byte* room = notes_.add(remote_id(), GrantNote{receive.number, early_seen_, inbound_.epoch()},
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

Receiver::Buffer* Receiver::open_buffer(Sequence number, size_t index) {
  Receive& receive = at(number);
  const bool open = receive.number == number && index < receive.count && receive.buffers[index].open;
  return open ? &receive.buffers[index] : nullptr;
}

bool Receiver::fits(Buffer& buffer, size_t size) {
  const bool fitting = size <= buffer.posted.memory.size();
  if (fitting)
    buffer.size = size;
  else
    fail_oversize(size, buffer.posted.memory.size(), buffer.posted.tag);
  return fitting;
}

void Receiver::add_chunk(Immediate immediate, Buffer& buffer, size_t nic, size_t length) {
  if (buffer.ledger.has(immediate.chunk)) return;
  buffer.ledger.add(immediate.chunk, !immediate.more);
  buffer.shares.add(nic, length);
  local_.nic_counts[nic].received_bytes += length;
  settle(at(immediate.receive), buffer);
}

void Receiver::note_writers(Receive& receive, const Buffer& buffer, Writers writers) {
  const auto& [memory, tag, region] = buffer.posted;
  // With no fence, a write's completion can come after an abort, when the region is gone.
  if (!buffer.exposed || memory.empty() || !region->on_gpu) return;
  const NicSet own = (NicSet{1} << local_.identity().own_nics().size()) - 1;
  receive.writers.add(writers.among(own));
  Writers standbys = writers.among(~own);
  if (standbys.all() == 0) return;
  standbys.add(receive.standbys.writers);
  receive.standbys = {standbys, region, memory.data()};
}

void Receiver::settle(Receive& receive, Buffer& buffer) {
  if (!buffer.ledger.is_full()) return;
  // Whatever announces a chunk that was not seen here tells the size too.
  if (!buffer.size && !(local_.identity().measures_writes && fits(buffer, buffer.shares.measured()))) return;
  buffer.shares.divide_rest(*buffer.size,
                            [&](size_t nic, size_t bytes) { local_.nic_counts[nic].received_bytes += bytes; });
  complete(receive, buffer);
}

void Receiver::complete(Receive& receive, Buffer& buffer) {
  buffer.open = false;
  if (--receive.open == 0) local_.immediates -= std::exchange(receive.immediates, 0);
  while (oldest_ < next_ && at(oldest_).open == 0) ++oldest_;
  if (handler_ != nullptr) handler_->on_receive();
}

void Receiver::on_paths_closed(NicSet nics, bool doubtful) {
  // A fence can drop the completion of a write that has landed.
  for (Receive& receive : receives_) {
    for (Buffer& buffer : receive.group()) {
      if (buffer.open) note_writers(receive, buffer, {.fenced = nics});
      buffer.doubted |= doubtful;
    }
  }
}

message::ConnectionLedger Receiver::ledger() const {
  message::ConnectionLedger ledger{remote_id(), next_};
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
  if (buffer->ledger != heard) note_writers(receive, *buffer, {.counted = receive.fenced()});
  settle(receive, *buffer);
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
  may_be_written_ = local_.config().writes_outlive_regions;
  if (remote_.failure()) return;
  fail(Error(Fault::remote,
             "{}: a message was cut off, and the NIC cannot show that it has stopped writing; see the log of {} and "
             "the network between them, and restart the job",
             name(), remote_.identity().host));
}

bool Receiver::uses(const Region& region) const {
  return any_open_buffer([&](const Buffer& buffer) { return buffer.posted.region == &region; }) ||
         std::ranges::any_of(receives_, [&](const Receive& receive) { return receive.standbys.uses(region); }) ||
         flushes_.use(region);
}

void Receiver::abandon() {
  if (exposed() && can_fence())
    inbound_.retire();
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
