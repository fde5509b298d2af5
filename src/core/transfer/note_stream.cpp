#include "core/transfer/note_stream.h"

#include <algorithm>
#include <utility>

namespace braid {
namespace {

/// An acknowledgement gets a frame of its own only when it frees this share of the peer's frames, ring or credits.
constexpr size_t kUntoldShare = 4;

}  // namespace

NoteStream::NoteStream(const Config& config)
    : config_(config),
      ring_(std::make_unique_for_overwrite<std::byte[]>(config.note_ring_bytes)),
      first_(config.first_sequence),
      posted_(first_),
      completed_(first_),
      handed_over_(first_),
      acknowledged_(first_),
      credit_spent_(first_),
      credit_limit_(first_),
      mine_{0, first_, first_ + config.unexpected_blocks},
      told_{0, first_, first_},
      receipt_{} {}

size_t NoteStream::room_at(size_t offset) {
  const bool before_oldest = !frames_.empty() && offset <= frames_.front().offset;
  return (before_oldest ? frames_.front().offset : config_.note_ring_bytes) - offset;
}

// Wrapping as soon as the start has room keeps a light stream on few pages. But a burst would then run out of room
// before an acknowledgement is due. So it jumps back to where the frames ended, and the stream wraps early no more.
size_t NoteStream::place_frame(size_t after_newest, size_t bytes) {
  const bool fits = room_at(after_newest) >= bytes;
  if (after_newest <= frames_.front().offset) {
    if (fits || !wrapped_early_at_) return after_newest;
    jumped_at_ = end();
    return *std::exchange(wrapped_early_at_, std::nullopt);
  }
  wrapped_early_at_.reset();
  // Frames from before the jump lie at the start, whichever is the oldest.
  if (jumped_at_) return fits || first_ < *jumped_at_ ? after_newest : 0;
  if (after_newest < config_.note_ring_bytes / 2 && room_at(0) >= config_.frame_bytes + sizeof(Header))
    wrapped_early_at_ = after_newest;
  return fits && !wrapped_early_at_ ? after_newest : 0;
}

std::byte* NoteStream::reserve(size_t bytes) {
  size_t at = frames_.empty() ? 0 : frames_.back().offset + frames_.back().length;
  if (gathered_ == 0 || gathered_ + bytes > config_.frame_bytes || room_at(at) < bytes) {
    const size_t needed = sizeof(Header) + bytes;
    if (frames_.full()) return nullptr;
    at = frames_.empty() ? 0 : place_frame(at, needed);
    if (room_at(at) < needed) return nullptr;
    frames_.push({static_cast<uint32_t>(at), sizeof(Header)});
    at += sizeof(Header);
  }
  gathered_ = frames_.back().length += static_cast<uint32_t>(bytes);
  return &ring_[at];
}

uint32_t NoteStream::flush(Path& path) {
  uint32_t posts = 0;
  for (; posted_ != end(); ++posted_, ++posts) {
    const Frame frame = frames_[posted_ - first_];
    mine_.number = posted_;
    put(&ring_[frame.offset], mine_);
    if (!path.send_frame({&ring_[frame.offset], frame.length}, kFrameCookie)) return posts;
    if (posted_ + 1 == end()) gathered_ = 0;
    told_peer();
  }
  if (!receipt_due_ || receipt_posted_) return posts;
  receipt_ = mine_;
  receipt_posted_ = path.send_frame(std::as_bytes(std::span(&receipt_, 1)), kReceiptCookie);
  if (receipt_posted_) told_peer();
  return posts + (receipt_posted_ ? 1 : 0);
}

void NoteStream::told_peer() {
  told_ = mine_;
  untold_bytes_ = 0;
  receipt_due_ = false;
}

void NoteStream::on_sent(uint32_t cookie) {
  if (cookie == kReceiptCookie) {
    receipt_posted_ = false;
    return;
  }
  handed_over_ = std::max(handed_over_, ++completed_);
  release();
}

// An acknowledgement alone is not enough: the path may still be reading a frame that is being repeated.
void NoteStream::release() {
  for (; first_ < std::min(acknowledged_, completed_); ++first_) frames_.pop();
}

std::optional<Bytes> NoteStream::on_frame(Bytes frame) {
  const auto header = take<Header>(frame);
  if (!header || header->received > end()) return {};
  acknowledged_ = std::max(acknowledged_, header->received);
  handed_over_ = std::max(handed_over_, acknowledged_);
  credit_limit_ = std::max(credit_limit_, header->credit_limit);
  release();
  if (frame.empty() || header->number < mine_.received) return Bytes();
  if (header->number > mine_.received) return {};

  ++mine_.received;
  untold_bytes_ += frame.size();
  receipt_due_ |= mine_.received - told_.received >= kMaxFrames / kUntoldShare ||
                  untold_bytes_ >= config_.note_ring_bytes / kUntoldShare;
  return frame;
}

void NoteStream::return_credit(size_t blocks) {
  mine_.credit_limit += blocks;
  receipt_due_ |= mine_.credit_limit - told_.credit_limit >= config_.unexpected_blocks / kUntoldShare;
}

void NoteStream::acknowledge() {
  receipt_due_ |= mine_.received != told_.received || mine_.credit_limit != told_.credit_limit;
}

void NoteStream::rewind() {
  completed_ = std::max(completed_, acknowledged_);
  release();
  posted_ = completed_ = first_;
  receipt_posted_ = false;
}

}  // namespace braid
