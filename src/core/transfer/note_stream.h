#pragma once

#include <algorithm>
#include <memory>

#include "base/fixed_queue.h"
#include "core/config.h"
#include "core/transfer/notes.h"

namespace braid {

/// Carries notes to and from one peer, in order and exactly once, even across a change of path. Notes gather in a
/// frame until the next flush, so that a burst costs one post. A frame is kept until the peer acknowledges it.
class NoteStream {
 public:
  /// Whatever else shares its path must be shorter than this, and use this cookie.
  static constexpr size_t kShortestFrame = 24;
  static constexpr uint32_t kForeignCookie = 2;

  explicit NoteStream(const Config& config);

  /// Adds a note and returns the place for `extra` more bytes of it, or null if there is no room now.
  template <class Note>
  std::byte* add(ConnectionId connection, const Note& note, size_t extra = 0) {
    std::byte* at = reserve(sizeof(NoteHeader) + sizeof note + extra);
    if (at == nullptr) return nullptr;
    return put(put(at, NoteHeader{Note::kKind, static_cast<uint32_t>(sizeof note + extra), connection}), note);
  }

  /// Posts what is waiting, or a bare acknowledgement if one is due. Returns the number of posts.
  uint32_t flush(Path& path);
  bool needs_flush() const { return posted_ != end() || (receipt_due_ && !receipt_posted_); }
  /// Whether so much has gathered that posting it alone costs nothing extra.
  bool worth_flushing() const { return gathered_ >= kGatherBytes; }
  void on_sent(uint32_t cookie);

  /// Returns the notes of the next frame, none for a repeat, and nullopt if frames were lost or it is malformed.
  std::optional<Bytes> on_frame(Bytes frame);

  /// Has the next flush send something, so that a new path is seen to work.
  void greet() { receipt_due_ = true; }
  /// Has the next flush acknowledge everything.
  void acknowledge();
  /// The path is gone: whatever is unacknowledged will be posted again.
  void rewind();

  /// Early messages are paid for in blocks of the peer's unexpected queue.
  bool has_credit(size_t blocks) const { return credit_limit_ - credit_spent_ >= blocks; }
  void spend_credit(size_t blocks) { credit_spent_ += blocks; }
  void return_credit(size_t blocks);

  /// Frames before these numbers have been: filled, handed to the network, acknowledged, and received here.
  Sequence end() const { return first_ + frames_.size(); }
  Sequence handed_over() const { return handed_over_; }
  Sequence acknowledged() const { return acknowledged_; }
  Sequence received() const { return mine_.received; }

  /// Notes that sends will be reported done on the strength of the frames so far, and returns their end.
  Sequence promise() { return promised_ = end(); }
  /// The peer has said by another way that it has the frames before this one.
  void confirm(Sequence received) { confirmed_ = std::max(confirmed_, received); }
  /// Whether a send that was reported done may not have arrived yet.
  bool has_undelivered() const { return std::max(acknowledged_, confirmed_) < promised_; }
  bool has_unacknowledged() const { return acknowledged_ < end(); }

 private:
  struct Header {
    Sequence number;
    Sequence received;
    uint64_t credit_limit;
  };
  static_assert(sizeof(Header) == kShortestFrame);
  struct Frame {
    uint32_t offset;
    uint32_t length;
  };
  /// Past this, a post costs mostly its bytes, and holding it back only delays it.
  static constexpr size_t kGatherBytes = 8 << 10;
  static constexpr size_t kMaxFrames = 256;
  static constexpr uint32_t kFrameCookie = 0;
  static constexpr uint32_t kReceiptCookie = 1;

  std::byte* reserve(size_t bytes);
  size_t room_at(size_t offset);
  /// Where a new frame should start. There may be no room there.
  size_t place_frame(size_t after_newest, size_t bytes);
  void told_peer();
  void release();

  const Config& config_;
  std::unique_ptr<std::byte[]> ring_;
  FixedQueue<Frame, kMaxFrames> frames_;
  std::optional<size_t> wrapped_early_at_;  ///< The offset at which the frames ended then.
  std::optional<Sequence> jumped_at_;       ///< The first frame after the jump back to that offset.
  size_t gathered_ = 0;                     ///< Bytes in the last frame while it may still grow, else 0.
  Sequence first_;                          ///< The number of frames_.front().
  Sequence posted_;                         ///< On the present path, like completed_.
  Sequence completed_;
  Sequence handed_over_;
  Sequence acknowledged_;
  Sequence promised_ = 0;
  Sequence confirmed_ = 0;
  uint64_t credit_spent_;
  uint64_t credit_limit_;

  Header mine_;     ///< The current acknowledgements and credits.
  Header told_;     ///< Those that the peer was last sent.
  Header receipt_;  ///< A frame with no notes. It takes no room in the ring, so two full rings cannot deadlock.
  size_t untold_bytes_ = 0;
  bool receipt_due_ = false;
  bool receipt_posted_ = false;
};

}  // namespace braid
