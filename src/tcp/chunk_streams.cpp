#include "tcp/chunk_streams.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

namespace braid::tcp {

// The core sends again whatever was not acknowledged, so nothing needs to outlive the socket.
SendingStream::SendingStream(Shared& shared, const Route& route, Reactor& reactor, PathEvents& events)
    : Stream(shared, route, reactor, events) {
  resets_ = true;
}

bool SendingStream::send_chunk(const Chunk& chunk) {
  const uint64_t number = posted_.load(std::memory_order_relaxed);
  if (!usable() || number - reported_ == kMostChunks) return false;
  posts_[number % kMostChunks] = {
      {chunk.key, chunk.address, static_cast<uint32_t>(chunk.bytes.size()), chunk.immediate},
      chunk.bytes.data(),
      chunk.cookie};
  posted_.store(number + 1, std::memory_order_release);
  if (!reactor_.shared() && socket() >= 0 && sent_ == number)
    reactor_.run(*this, turn());
  else
    reactor_.signal(*this);
  return true;
}

bool SendingStream::transfer(size_t most_bytes) {
  send(most_bytes);
  read_acknowledgements();
  return readable_ || (writable_ && sent_ < posted_);
}

void SendingStream::send(size_t most_bytes) {
  const uint64_t posted = posted_;
  if (!writable_ || sent_ == posted) return;
  std::array<iovec, 2 * kMostChunks> parts;
  size_t count = 0;
  for (uint64_t number = sent_; number < posted; ++number) {
    Post& post = posts_[number % kMostChunks];
    parts[count++] = {&post.header, sizeof post.header};
    parts[count++] = {post.data, post.header.length};
  }
  // With room for the headers, or a turn would leave the last few bytes of a chunk for the next.
  const size_t written = write(trimmed(std::span(parts).first(count), sent_bytes_, most_bytes + sizeof posts_));
  all_bytes_.store(all_bytes_.load(std::memory_order_relaxed) + written, std::memory_order_relaxed);
  for (sent_bytes_ += written; sent_ < posted; ++sent_) {
    const size_t whole = sizeof(ChunkHeader) + posts_[sent_ % kMostChunks].header.length;
    if (sent_bytes_ < whole) break;
    sent_bytes_ -= whole;
  }
}

void SendingStream::read_acknowledgements() {
  std::array<std::byte, kMostChunks + 1> bytes;
  iovec part{bytes.data(), bytes.size()};
  const size_t count = read({&part, 1});
  if (count == 0) return;
  if (count > sent_ - acknowledged_) return fail("the peer acknowledged what was never sent");
  acknowledged_ += count;
  signal_transport();
}

void SendingStream::report_results(Arrivals& /*arrivals*/) {
  for (const uint64_t end = acknowledged_; reported_ < end;) events_.on_sent(posts_[reported_++ % kMostChunks].cookie);
}

// What the peer's kernel has acknowledged, at least.
uint64_t SendingStream::bytes_moved() {
  const uint64_t written = all_bytes_;
  int queued = 0;
  if (socket() < 0 || ::ioctl(socket(), SIOCOUTQ, &queued) != 0) return 0;
  return written - std::min<uint64_t>(queued, written);
}

ReceivingStream::ReceivingStream(Shared& shared, const Route& route, Reactor& reactor, PathEvents& events,
                                 const Regions& regions, Mover mover, size_t nic)
    : Stream(shared, route, reactor, events), regions_(regions), mover_(mover), nic_(nic) {
  await_call();
}

bool ReceivingStream::transfer(size_t most_bytes) {
  const uint64_t before = arrived_.load(std::memory_order_relaxed);
  // A system call costs about as much as copying this many bytes.
  constexpr size_t kLeastCost = 8 << 10;
  size_t cost = 0;
  while (cost < most_bytes && has_room() && (readable_ || header_bytes_ == sizeof header_)) {
    cost += std::max(receive(most_bytes - cost), kLeastCost);
    // The sender waits for word of a large chunk, while several small ones can share it.
    if (arrived_.load(std::memory_order_relaxed) > before && cost >= kShortTurn) break;
  }
  acknowledge();
  return has_room() && (readable_ || header_bytes_ == sizeof header_);
}

// The end of one chunk and the header of the next come in one call.
size_t ReceivingStream::receive(size_t most_bytes) {
  if (header_bytes_ == sizeof header_) {
    begin_chunk();
    if (missing_.empty()) return 0;
  }
  const size_t wanted = std::min(missing_.size(), most_bytes + kShortTurn / 4);
  std::array<iovec, 2> parts{
      {{missing_.data(), wanted},
       {reinterpret_cast<std::byte*>(&header_) + header_bytes_, sizeof header_ - header_bytes_}}};
  const size_t got = read(std::span(parts).first(wanted == missing_.size() ? 2 : 1));
  all_bytes_.store(all_bytes_.load(std::memory_order_relaxed) + got, std::memory_order_relaxed);
  const size_t payload = std::min(got, wanted);
  header_bytes_ += got - payload;
  missing_ = missing_.subspan(payload);
  if (payload == 0 || !missing_.empty()) return got;
  end_chunk();
  if (const Time now = read_clock(); now > due_) reactor_.on_slow_chunk(now);
  return got;
}

void ReceivingStream::begin_chunk() {
  header_bytes_ = 0;
  arrivals_[arrived_ % kMostArrivals] = {header_.immediate, header_.length};
  if (header_.length == 0) return end_chunk();
  const auto place = regions_.find(header_.key, header_.offset, header_.length);
  if (!place) return fail("a chunk was for memory that is not registered");
  missing_ = *place;
  // A thread reads more than a byte in a nanosecond.
  due_ = header_.length >= 2 * kShortTurn ? read_clock() + Duration(header_.length) : Time::max();
}

void ReceivingStream::end_chunk() {
  ++arrived_;
  signal_transport();
}

void ReceivingStream::acknowledge() {
  const size_t count = std::min<uint64_t>(arrived_.load(std::memory_order_relaxed) - acknowledged_, kMostArrivals);
  if (count == 0) return;
  std::array<std::byte, kMostArrivals> bytes{};
  iovec part{bytes.data(), count};
  acknowledged_ += write({&part, 1});
}

void ReceivingStream::report_results(Arrivals& arrivals) {
  const uint64_t first = reported_.load(std::memory_order_relaxed);
  const uint64_t end = arrived_;
  for (uint64_t number = first; number < end; ++number) {
    const auto [immediate, length] = arrivals_[number % kMostArrivals];
    if (mover_ == Mover::write)
      arrivals.on_written(immediate, nic_, length);
    else
      arrivals.on_received(immediate, length);
  }
  reported_ = end;
  // The reactor stops reading when it has no room for an arrival.
  if (arrived_ - first >= kMostArrivals && !fenced_) reactor_.signal(*this);
}

}  // namespace braid::tcp
