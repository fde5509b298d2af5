#include "core/transfer/sender.h"

#include <algorithm>

#include "core/session/device_context.h"
#include "core/session/peer.h"

namespace braid {
namespace {

/// Grants are turned off after this many small sends in a row. Turning them on again costs one round trip.
constexpr uint32_t kQuietStreak = 32;

}  // namespace

Sender::Sender(Peer& peer, ConnectionId id)
    : Connection(peer, id),
      next_grant_(peer.context().config().first_sequence),
      completed_(next_grant_),
      promised_(next_grant_),
      early_sent_(next_grant_),
      early_placed_(next_grant_) {
  for (Send& send : sends_) {
    send.connection = this;
    free_.push(index_of(send));
  }
}

Request* Sender::send(std::span<std::byte> message, int tag, const Region* region, void* profiled) {
  raise_failure();
  if (message.size() > kMaxMessageBytes)
    throw Error(Fault::argument, "{}: a message of {} bytes is over the limit of {}; send it in pieces", name(),
                message.size(), kMaxMessageBytes);
  check_buffer(message.data(), message.size(), region);
  if (free_.empty() || halted()) return nullptr;

  Send& send = sends_[free_.pop()];
  send = {{this, peer_.context().now()}, Send::State::waiting};
  send.tag = tag;
  send.data = message.data();
  send.region = region;
  send.profiled = profiled;
  send.cut = peer_.context().identity().cut(message.size());
  small_streak_ =
      is_small(send) && std::exchange(streak_tag_, tag) == tag ? std::min(small_streak_ + 1, kQuietStreak) : 0;

  const size_t found = offered_.find([&](Index target) { return targets_[target].buffer.tag == tag; });
  if (found < offered_.size())
    match(send, offered_.take(found));
  else
    waiting_.push(index_of(send));
  peer_.wake(*this);
  return &send;
}

bool Sender::finish(Request& request, int* sizes) {
  Send& send = static_cast<Send&>(request);
  const bool left = send.state == Send::State::copied && send.number < peer_.notes().handed_over();
  if (!left && send.state != Send::State::done) return false;
  if (sizes != nullptr) *sizes = static_cast<int>(send.cut.size());
  peer_.traffic().sent_bytes += send.cut.size();
  ++peer_.traffic().sent_messages;
  send.state = Send::State::free;
  free_.push(index_of(send));
  if (peer_.traced() || send.profiled != nullptr) record_end(send);
  return true;
}

// Apart, so that an unwatched send needs no stack frame.
[[gnu::noinline]] void Sender::record_end(const Send& send) {
  if (peer_.traced()) trace_message(stats::TraceEvent::Kind::send, send, send.cut.size(), send.tag);
  profile_.end_if([&](const auto& chunk) { return chunk.send == index_of(send); });
}

std::optional<Pending> Sender::oldest_request() const {
  std::optional<Pending> oldest;
  for (const Send& send : sends_)
    if (send.state != Send::State::free && send.state != Send::State::done && (!oldest || send.posted < oldest->posted))
      oldest = {this, send.posted, send.cut.size(), send.tag};
  return oldest;
}

bool Sender::on_note(NoteKind kind, Bytes note) {
  const auto grant = take<GrantNote>(note);
  return kind == NoteKind::grant && grant && (halted() || on_grant(*grant, note));
}

bool Sender::on_grant(const GrantNote& grant, Bytes buffers) {
  if (grant.early_seen > early_sent_) return false;
  const bool repeated = grant.receive < next_grant_;
  next_grant_ = std::max(next_grant_, grant.receive + 1);
  early_placed_ = std::max(early_placed_, grant.early_seen);

  const size_t nics = peer_.identity().nics.size();
  // Sized here, because the first grant can overtake the Accept, which comes by the control link.
  keys_.resize(kMaxSends * nics);
  while (const auto buffer = take<GrantedBuffer>(buffers)) {
    if (buffer->index >= kMaxGroup || buffers.size() < nics * sizeof(uint64_t)) return false;
    if (!repeated && offered_.full()) return false;
    const Index place = place_of(grant.receive, buffer->index);
    for (size_t nic = 0; nic < nics; ++nic) keys_[place * nics + nic] = take<uint64_t>(buffers).value_or(0);
    Target& target = targets_[place];
    if (!repeated) target = {.receive = grant.receive};
    target.buffer = *buffer;
    target.epoch = grant.epoch;
    if (!repeated) offer(place);
  }
  peer_.wake(*this);
  return true;
}

void Sender::offer(Index target) {
  const int tag = targets_[target].buffer.tag;
  if (early_placed_ < early_sent_ && tag == early_tag_) {
    ++early_placed_;
    return;
  }
  const size_t found = waiting_.find([&](Index send) { return sends_[send].tag == tag; });
  if (found < waiting_.size())
    match(sends_[waiting_.take(found)], target);
  else
    offered_.push(target);
}

void Sender::match(Send& send, Index target) {
  const GrantedBuffer& buffer = targets_[target].buffer;
  if (send.cut.size() > buffer.capacity) return fail_oversize(send.cut.size(), buffer.capacity, send.tag);
  send.state = Send::State::matched;
  send.target = target;
  send.number = targets_[target].receive;
  ready_.push(index_of(send));
}

bool Sender::is_small(const Send& send) const {
  const DeviceContext& context = peer_.context();
  const size_t most = peer_.identity().gpu_memory ? 0 : context.config().eager_bytes;
  return context.identity().mover == Mover::write && send.cut.size() <= most;
}

bool Sender::may_go_early(const Send& send) const {
  return is_small(send) && (early_placed_ == early_sent_ || send.tag == early_tag_) &&
         peer_.notes().has_credit(UnexpectedQueue::blocks_for(send.cut.size()));
}

bool Sender::copy(Send& send, const EagerNote& note) {
  std::byte* room = peer_.notes().add(remote(), note, send.cut.size());
  if (room == nullptr) return false;
  std::copy_n(send.data, send.cut.size(), room);
  send.state = Send::State::copied;
  promised_ = peer_.promise_notes();
  send.number = promised_ - 1;
  peer_.rails().count_copied(send.cut.size());
  if (send.profiled != nullptr) profile(send, BRAID_PROFILER_EAGER, peer_.rails().carrier(), 0);
  return true;
}

Connection::Step Sender::step() {
  if (halted()) return Step::idle;
  const Step ready = step_ready();
  const Step waiting = step_waiting();
  if (ready == Step::advanced || waiting == Step::advanced) return Step::advanced;
  return ready == Step::idle ? waiting : ready;
}

Connection::Step Sender::step_waiting() {
  if (!waiting_.empty() && may_go_early(sends_[waiting_.front()])) {
    Send& send = sends_[waiting_.front()];
    if (!copy(send, {next_grant_, EagerNote::kEarly, send.tag})) return Step::blocked;
    waiting_.pop();
    peer_.notes().spend_credit(UnexpectedQueue::blocks_for(send.cut.size()));
    early_tag_ = send.tag;
    ++early_sent_;
    return Step::advanced;
  }
  const bool wanted = !waiting_.empty() || (asked_ && small_streak_ < kQuietStreak);
  if (wanted == asked_) return Step::idle;
  if (peer_.notes().add(remote(), AskNote{wanted}) == nullptr) return Step::blocked;
  asked_ = wanted;
  if (wanted) small_streak_ = 0;
  return Step::advanced;
}

Connection::Step Sender::step_ready() {
  if (ready_.empty()) return Step::idle;
  Send& send = sends_[ready_.front()];
  Target& target = targets_[send.target];
  const auto size = static_cast<uint32_t>(send.cut.size());

  if (send.state == Send::State::matched) {
    if (is_small(send)) {
      if (!copy(send, {send.number, target.buffer.index, send.tag})) return Step::blocked;
      ready_.pop();
      return Step::advanced;
    }
    const Identity& here = peer_.context().identity();
    const bool needs_size = here.mover == Mover::write && size != target.buffer.capacity && !here.measures(size);
    if (needs_size && peer_.notes().add(remote(), SizeNote{send.number, target.buffer.index, size}) == nullptr)
      return Step::blocked;
    if (needs_size) promised_ = peer_.promise_notes();
    send.state = Send::State::moving;
    target.send = &send;
    target.size = size;
    target.moved = true;
  }

  if (!post_chunk(send)) return Step::blocked;
  do ++send.next_chunk;
  while (send.next_chunk < send.cut.count() && send.delivered.has(send.next_chunk));
  if (send.next_chunk == send.cut.count()) ready_.pop();
  return Step::advanced;
}

bool Sender::post_chunk(Send& send) {
  Outbound& outbound = peer_.outbound();
  const Target& target = targets_[send.target];
  const size_t offset = send.cut.offset(send.next_chunk);
  const size_t length = send.cut.length(send.next_chunk);
  const bool tagged = peer_.context().identity().mover == Mover::tagged;
  const auto path = tagged ? outbound.named(target.epoch, target.buffer.path) : outbound.pick(length);
  if (!path) return false;

  const Rail& rail = outbound.rail_of(*path);
  const bool fills = !tagged && send.cut.size() == target.buffer.capacity;
  const Chunk chunk{
      .bytes = {send.data + offset, length},
      .region = send.region,
      .immediate = make_immediate(remote(), send.number, target.buffer.index, send.next_chunk, fills),
      .cookie = static_cast<uint32_t>(id() % kMaxConnections << 16 | index_of(send) << 8 | send.next_chunk),
      .address = target.buffer.address + offset,
      .key = keys_[send.target * peer_.identity().nics.size() + rail.nics().remote],
  };
  if (!outbound.post(*path, chunk)) return false;
  ++send.in_flight;
  if (send.profiled != nullptr) profile(send, BRAID_PROFILER_CHUNK, rail.number(), *path);
  return true;
}

void Sender::profile(const Send& send, braid_profiler_type type, size_t rail, size_t path) {
  const size_t length = type == BRAID_PROFILER_EAGER ? send.cut.size() : send.cut.length(send.next_chunk);
  profile_.begin({.handle = send.profiled,
                  .offset = static_cast<uint32_t>(send.cut.offset(send.next_chunk)),
                  .length = static_cast<uint32_t>(length),
                  .type = static_cast<uint8_t>(type),
                  .send = index_of(send),
                  .chunk = static_cast<uint8_t>(send.next_chunk),
                  .rail = static_cast<uint8_t>(rail),
                  .path = static_cast<uint8_t>(path)});
}

void Sender::report_chunks(braid_nccl_profiler profiler) {
  profile_.report(profiler, [&](size_t rail, braid_profiler_event& event) {
    const NicPair nics = peer_.rails()[rail].nics();
    const Identity& there = peer_.identity();
    event.peer_rank = there.rank;
    event.nic = peer_.context().identity().nics[nics.local].name.c_str();
    event.peer_host = there.host.c_str();
    event.peer_nic = there.nics[nics.remote].name.c_str();
  });
}

size_t Sender::on_sent(uint32_t cookie) {
  Send& send = sends_[cookie >> 8 & 0xff];
  const size_t chunk = chunk_of(cookie);
  if (send.profiled != nullptr)
    profile_.end_if([&](const auto& open) { return open.send == index_of(send) && open.chunk == chunk; });
  --send.in_flight;
  send.delivered.add(chunk);
  settle(send);
  return send.cut.length(chunk);
}

void Sender::settle(Send& send) {
  if (send.state != Send::State::moving || send.in_flight > 0) return;
  if (!send.delivered.covers(send.cut.count()) && send.number >= completed_) return;
  send.state = Send::State::done;
  if (Target& target = targets_[send.target]; target.send == &send) target.send = nullptr;
}

void Sender::on_close(const message::Close& close) {
  Connection::on_close(close);
  completed_ = close.completed;
  if (!close.cause.empty() && close.received < promised_)
    peer_.context().report(
        formatted("{}: messages that were reported sent are dropped, as the receiver has aborted; see the log of {}",
                  name(), peer_.identity().host));
  for (Send& send : sends_) {
    // The receiver may well have this one, and the word that its frame has left may come after the drain time.
    if (send.state == Send::State::copied) send.state = Send::State::done;
    settle(send);
  }
}

void Sender::describe_end(message::Close& close) const {
  for (size_t place = 0; place < targets_.size(); ++place) {
    const Target& target = targets_[place];
    if (!target.moved || target.send != nullptr) continue;
    const size_t chunks = peer_.context().identity().cut(target.size).count();
    close.delivered.push_back({target.receive, place % kMaxGroup, Ledger::full(chunks), target.size});
  }
}

void Sender::on_chunks_lost(const std::string& path, const char* cause) {
  if (halted() || std::ranges::none_of(sends_, [](const Send& send) { return send.in_flight > 0; })) return;
  fail_on_suspicion(
      Error(Fault::remote,
            "{}: path {} failed ({}), and {} cannot fail over as it is set up; check both NICs and the network "
            "between them, and restart the job",
            name(), path, cause, peer_.context().identity().backend));
}

void Sender::on_paths_closed() {
  profile_.end_if([](const auto& chunk) { return chunk.type == BRAID_PROFILER_CHUNK; });
  for (Send& send : sends_) {
    send.in_flight = 0;
    settle(send);
  }
}

message::ConnectionLedger Sender::recover(const message::ConnectionLedger& ledger, bool doubtful) {
  message::ConnectionLedger known{.connection = remote()};
  std::array<bool, kMaxSends> unfinished{};
  for (const message::BufferLedger& open : ledger.buffers) {
    const Target& target = targets_[place_of(open.receive, open.buffer % kMaxGroup)];
    if (target.receive != open.receive || !target.moved) continue;
    if (doubtful && target.send != nullptr) {
      target.send->delivered = {};
    } else if (doubtful && !open.chunks.covers(peer_.context().identity().cut(target.size).count())) {
      fail_unstored();
      continue;
    }
    const Ledger delivered = target.send != nullptr ? target.send->delivered : Ledger::full(kMaxChunks);
    known.buffers.push_back({open.receive, open.buffer, delivered, target.size});
    if (target.send == nullptr) continue;
    target.send->delivered.add(open.chunks);
    unfinished[index_of(*target.send)] = true;
  }

  std::vector<Index> again;
  for (Send& send : sends_) {
    if (send.state == Send::State::moving && send.number < ledger.next_receive && !unfinished[index_of(send)])
      send.delivered = Ledger::full(kMaxChunks);
    settle(send);
    if (send.state != Send::State::moving && send.state != Send::State::matched) continue;
    for (send.next_chunk = 0; send.delivered.has(send.next_chunk);) ++send.next_chunk;
    again.push_back(index_of(send));
  }
  std::ranges::stable_sort(again, {}, [&](Index send) { return sends_[send].number; });
  ready_.clear();
  for (const Index send : again) ready_.push(send);
  peer_.wake(*this);
  return known;
}

bool Sender::misses_chunk(const message::ConnectionLedger& ledger, bool second_look) {
  for (const message::BufferLedger& open : ledger.buffers) {
    const Target& target = targets_[place_of(open.receive, open.buffer % kMaxGroup)];
    if (target.receive != open.receive || !target.moved) continue;
    for (size_t chunk = 0; chunk < peer_.context().identity().cut(target.size).count(); ++chunk) {
      if (open.chunks.has(chunk) || (target.send != nullptr && !target.send->delivered.has(chunk))) continue;
      const std::array<uint64_t, 3> hole{open.receive, open.buffer, chunk};
      if (std::exchange(missed_, hole) == hole && second_look) fail_unstored();
      return !failed();
    }
  }
  return false;
}

void Sender::fail_unstored() {
  fail(Error(Fault::remote,
             "{}: {} lost a path after acknowledging a message that it may not have stored, and whose source is "
             "gone; see the job's and the kernel's log there, and restart the job",
             name(), peer_.identity().host));
}

bool Sender::uses(const Region& region) const {
  using enum Send::State;
  return std::ranges::any_of(sends_, [&](const Send& send) {
    return (send.state == waiting || send.state == matched || send.state == moving) && send.region == &region;
  });
}

bool Sender::awaits_paths() const {
  return std::ranges::any_of(sends_, [&](const Send& send) { return send.in_flight > 0 && send.number < completed_; });
}

void Sender::abandon() {
  if (std::ranges::any_of(sends_, [](const Send& send) { return send.in_flight > 0; }))
    peer_.outbound().retire("a connection was aborted");
}

}  // namespace braid
