#include "tcp/frame_stream.h"

#include <cstring>

namespace braid::tcp {

FrameStream::FrameStream(Shared& shared, const Route& route, Reactor& reactor, PathEvents& events, std::byte* buffer)
    : Stream(shared, route, reactor, events), buffer_(buffer) {
  await_call();
}

void FrameStream::connect(const PathAddress& peer) {
  Stream::connect(peer);
  if (mine_.token < theirs_.token) call();
}

bool FrameStream::send_frame(Bytes frame, uint32_t cookie) {
  if (!usable() || frames_.full()) return false;
  frames_.push({frame.data(), static_cast<Length>(frame.size()), cookie});
  if (loops_back()) {
    ++sent_frames_;
    signal_transport();
    return true;
  }
  // A post may report no event, so it must not read.
  reads_now_ = false;
  reactor_.run(*this, kLongTurn);
  reads_now_ = true;
  return true;
}

bool FrameStream::transfer(size_t /*most_bytes*/) {
  send();
  if (reads_now_) receive();
  return readable_ || (writable_ && sent_frames_ < frames_.size());
}

void FrameStream::send() {
  if (!writable_ || sent_frames_ == frames_.size()) return;
  std::array<iovec, 2 * kMostFrames> parts;
  size_t count = 0;
  for (size_t i = sent_frames_; i < frames_.size(); ++i) {
    parts[count++] = {&frames_[i].length, sizeof(Length)};
    parts[count++] = {const_cast<std::byte*>(frames_[i].data), frames_[i].length};
  }
  sent_bytes_ += write(trimmed(std::span(parts).first(count), sent_bytes_, kBufferBytes));
  const size_t before = sent_frames_;
  while (sent_frames_ < frames_.size() && sent_bytes_ >= sizeof(Length) + frames_[sent_frames_].length)
    sent_bytes_ -= sizeof(Length) + frames_[sent_frames_++].length;
  if (sent_frames_ > before) signal_transport();
}

void FrameStream::receive() {
  if (partial_bytes_ == 0) {
    iovec part{buffer_, kBufferBytes};
    const Bytes rest = deliver({buffer_, read({&part, 1})});
    std::copy_n(rest.data(), partial_bytes_ = rest.size(), partial_.get());
    return;
  }
  Bytes known(partial_.get(), partial_bytes_);
  const size_t wanted = sizeof(Length) + take<Length>(known).value_or(0);
  iovec part{&partial_[partial_bytes_], wanted - partial_bytes_};
  partial_bytes_ = deliver({partial_.get(), partial_bytes_ + read({&part, 1})}).size();
}

Bytes FrameStream::deliver(Bytes bytes) {
  for (;;) {
    Bytes rest = bytes;
    const auto length = take<Length>(rest);
    if (length > kMaxFrameBytes) {
      fail("a frame is too long");
      return {};
    }
    if (!length || *length > rest.size()) return bytes;
    events_.on_frame(rest.first(*length));
    bytes = rest.subspan(*length);
  }
}

void FrameStream::report_results(Arrivals& /*arrivals*/) {
  for (; sent_frames_ > 0; --sent_frames_) {
    const Frame frame = frames_.pop();
    if (loops_back()) events_.on_frame({frame.data, frame.length});
    events_.on_sent(frame.cookie);
  }
}

}  // namespace braid::tcp
