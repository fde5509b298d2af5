#include "core/transfer/sender.h"

#include <algorithm>

namespace braid {

Sender::Sender(const Parts& parts, ConnectionId id)
    : Connection(parts, id),
      rails_(parts.rails),
      outbound_(parts.outbound),
      next_grant_(local_.config().first_sequence),
      completed_(next_grant_),
      promised_(next_grant_) {
  sends_.reserve(kMaxSends);
  targets_.reserve(kMaxSends);
  keys_.reserve(kMaxSends * kMaxNics);
}

Request* Sender::send(std::span<std::byte> message, int tag, const Region* region, void* profiled) {
  if (failed()) raise_failure();
  if (message.size() > kMaxMessageBytes)
    throw Error(Fault::argument, "{}: a message of {} bytes is over the limit of {}; send it in pieces", name(),
                message.size(), kMaxMessageBytes);
  check_buffer(message.data(), message.size(), region);
  if ((free_.empty() && sends_.size() == kMaxSends) || halted()) return nullptr;

  Send& send = free_.empty() ? sends_.emplace_back() : sends_[free_.pop()];
  send = {{this, local_.now()}, Send::State::waiting};
  send.tag = tag;
  send.data = message.data();
  send.region = region;
  send.profiled = profiled;
  send.cut = {message.size(), kMaxMessageBytes};
  on_posted(send);

  const size_t found = offered_.find([&](Index target) { return targets_[target].buffer.tag == tag; });
  if (found < offered_.size())
    match(send, offered_.take(found));
  else
    waiting_.push(index_of(send));
  wake();
  return &send;
}

bool Sender::finish(Request& request, int* sizes) {
  Send& send = static_cast<Send&>(request);
  const bool left = send.state == Send::State::copied && send.number < notes_.handed_over();
  if (!left && send.state != Send::State::done) return false;
  if (sizes != nullptr) *sizes = static_cast<int>(send.cut.size());
  remote_.traffic.sent_bytes += send.cut.size();
  ++remote_.traffic.sent_messages;
  send.state = Send::State::free;
  free_.push(index_of(send));
  if (remote_.traced() || send.profiled != nullptr) record_end(send);
  return true;
}

// This has a function of its own, so that a send with no trace or profiler needs no stack frame.
[[gnu::noinline]] void Sender::record_end(const Send& send) {
  if (remote_.traced()) trace_message(stats::TraceEvent::Kind::send, send, send.cut.size(), send.tag);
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
  return kind == NoteKind::grant && grant && (halted() || take_grant(*grant, note));
}

bool Sender::take_grant(const GrantNote& grant, Bytes buffers) {
  if (!on_grant(grant)) return false;
  const bool repeated = grant.receive < next_grant_;
  next_grant_ = std::max(next_grant_, grant.receive + 1);

  const size_t nics = remote_.identity().nics.size();
  while (const auto buffer = take<GrantedBuffer>(buffers)) {
    if (buffer->index >= kMaxGroup || buffers.size() < nics * sizeof(uint64_t)) return false;
    if (!repeated && offered_.full()) return false;
    const Index place = place_of(grant.receive, buffer->index);
    if (place >= targets_.size()) {
      targets_.resize(place + 1);
      keys_.resize(targets_.size() * nics);
    }
    for (size_t nic = 0; nic < nics; ++nic) keys_[place * nics + nic] = take<uint64_t>(buffers).value_or(0);
    Target& target = targets_[place];
    if (!repeated) target = {.receive = grant.receive};
    target.buffer = *buffer;
    target.epoch = grant.epoch;
    if (!repeated) offer(place);
  }
  if (!ready_.empty() || !waiting_.empty()) wake();
  return true;
}

void Sender::offer(Index target) {
  const int tag = targets_[target].buffer.tag;
  if (claims_buffer(tag)) return;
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

Sequence Sender::promise() {
  remote_.on_promise();
  return promised_ = notes_.promise();
}

void Sender::begin_chunks(Send& send, size_t chunk_bytes) {
  send.cut = {send.cut.size(), chunk_bytes};
  send.state = Send::State::moving;
  Target& target = targets_[send.target];
  target.send = &send;
  target.size = static_cast<uint32_t>(send.cut.size());
  target.moved = true;
}

Connection::Step Sender::post_chunk(Send& send, std::optional<size_t> path, bool fills) {
  if (!path) return Step::blocked;
  const GrantedBuffer& buffer = targets_[send.target].buffer;
  const size_t offset = send.cut.offset(send.next_chunk);
  const Rail& rail = outbound_.rail_of(*path);
  const Chunk chunk{
      .bytes = {send.data + offset, send.cut.length(send.next_chunk)},
      .region = send.region,
      .immediate = make_immediate(remote_id(), send.number, buffer.index, send.next_chunk,
                                  !send.cut.is_last(send.next_chunk), fills),
      .cookie = static_cast<uint32_t>(id() % kMaxConnections << 16 | index_of(send) << 8 | send.next_chunk),
      .address = buffer.address + offset,
      .key = keys_[send.target * remote_.identity().nics.size() + rail.nics().remote],
  };
  if (!outbound_.post(*path, chunk)) return Step::blocked;
  ++send.in_flight;
  if (send.profiled != nullptr) profile(send, BRAID_PROFILER_CHUNK, rail.number(), *path);
  do ++send.next_chunk;
  while (send.next_chunk < send.cut.count() && send.delivered.has(send.next_chunk));
  if (send.next_chunk == send.cut.count()) ready_.pop();
  return ready_.empty() ? Step::idle : Step::advanced;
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
    const NicPair nics = rails_[rail].nics();
    const Identity& there = remote_.identity();
    event.peer_rank = there.rank;
    event.nic = local_.identity().nics[nics.local].name.c_str();
    event.peer_host = there.host.c_str();
    event.peer_nic = there.nics[nics.remote].name.c_str();
  });
}

void Sender::on_sent(uint32_t cookie, size_t /*path*/) {
  Send& send = sends_[cookie >> 8 & 0xff];
  const size_t chunk = chunk_of(cookie);
  if (send.profiled != nullptr)
    profile_.end_if([&](const auto& open) { return open.send == index_of(send) && open.chunk == chunk; });
  --send.in_flight;
  send.delivered.add(chunk, send.cut.is_last(chunk));
  settle(send);
}

void Sender::settle(Send& send) {
  if (send.state != Send::State::moving || send.in_flight > 0) return;
  if (!send.delivered.is_full() && send.number >= completed_) return;
  send.state = Send::State::done;
  if (Target& target = targets_[send.target]; target.send == &send) target.send = nullptr;
}

void Sender::on_close(const message::Close& close) {
  Connection::on_close(close);
  completed_ = close.completed;
  if (!close.cause.empty() && close.received < promised_)
    local_.report(
        formatted("{}: messages that were reported sent are dropped, as the receiver has aborted; see the log of {}",
                  name(), remote_.identity().host));
  for (Send& send : sends_) {
    // The receiver may well have this message, though its frame's completion may come only after the drain time.
    if (send.state == Send::State::copied) send.state = Send::State::done;
    settle(send);
  }
}

void Sender::describe_end(message::Close& close) const {
  for (size_t place = 0; place < targets_.size(); ++place) {
    const Target& target = targets_[place];
    if (!target.moved || target.send != nullptr) continue;
    close.delivered.push_back({target.receive, place / kMaxReceives, Ledger::full(), target.size});
  }
}

void Sender::on_chunks_lost(const std::string& path, const char* cause) {
  if (halted() || std::ranges::none_of(sends_, [](const Send& send) { return send.in_flight > 0; })) return;
  fail_on_suspicion(
      Error(Fault::remote,
            "{}: rail {} failed ({}), and {} cannot fail over as it is set up; check both NICs and the network "
            "between them, and restart the job",
            name(), path, cause, local_.identity().backend));
}

void Sender::on_paths_closed() {
  profile_.end_if([](const auto& chunk) { return chunk.type == BRAID_PROFILER_CHUNK; });
  for (Send& send : sends_) {
    send.in_flight = 0;
    settle(send);
  }
}

const Sender::Target* Sender::moved_to(const message::BufferLedger& buffer) const {
  const size_t place = place_of(buffer.receive, buffer.buffer % kMaxGroup);
  const bool moved = place < targets_.size() && targets_[place].receive == buffer.receive && targets_[place].moved;
  return moved ? &targets_[place] : nullptr;
}

message::ConnectionLedger Sender::recover(const message::ConnectionLedger& ledger, bool doubtful) {
  message::ConnectionLedger known{.connection = remote_id()};
  std::array<bool, kMaxSends> unfinished{};
  for (const message::BufferLedger& open : ledger.buffers) {
    const Target* target = moved_to(open);
    if (target == nullptr) continue;
    Send* send = target->send;
    if (doubtful && send != nullptr) {
      send->delivered = {};
    } else if (doubtful && !open.chunks.is_full()) {
      fail_unstored();
      continue;
    }
    known.buffers.push_back({open.receive, open.buffer, target->delivered(), target->size});
    if (send == nullptr) continue;
    for (size_t chunk = 0; chunk < send->cut.count(); ++chunk)
      if (open.chunks.has(chunk)) send->delivered.add(chunk, send->cut.is_last(chunk));
    unfinished[index_of(*send)] = true;
  }

  std::vector<Index> again;
  for (Send& send : sends_) {
    if (send.state == Send::State::moving && send.number < ledger.next_receive && !unfinished[index_of(send)])
      send.delivered = Ledger::full();
    settle(send);
    if (send.state != Send::State::moving && send.state != Send::State::matched) continue;
    send.next_chunk = static_cast<uint16_t>(send.delivered.first_missing());
    again.push_back(index_of(send));
  }
  std::ranges::stable_sort(again, {}, [&](Index send) { return sends_[send].number; });
  ready_.clear();
  for (const Index send : again) ready_.push(send);
  wake();
  return known;
}

bool Sender::misses_chunk(const message::ConnectionLedger& ledger, bool second_look) {
  for (const message::BufferLedger& open : ledger.buffers) {
    const Target* target = moved_to(open);
    for (size_t chunk = 0; target != nullptr && chunk < kMaxChunks; ++chunk) {
      if (open.chunks.has(chunk) || !target->delivered().has(chunk)) continue;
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
             name(), remote_.identity().host));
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
    outbound_.retire("a connection was aborted");
}

}  // namespace braid
