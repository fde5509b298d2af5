// Frames are written into a ring in the reader's memory, which the reader polls. That takes no receive and no
// completion there, and nothing but plain writes.
#pragma once

#include "base/fixed_queue.h"
#include "ib/queue_pair_path.h"

namespace braid::ib {

class FrameRings;

class FrameRing final : public QueuePairPath, public Listed<FrameRings> {
 public:
  static constexpr size_t kMostEagerBytes = 8 << 10;
  static constexpr size_t kFrameBytes = kMostEagerBytes + 4096;

  FrameRing(NicResources& resources, const VerbsNic::State& state, PathEvents& events, FrameRings& all);
  ~FrameRing() override;

  bool send_frame(Bytes frame, uint32_t cookie) override;
  void expect() override;

 private:
  friend class FrameRings;

  /// The bytes of a write land in any order on MRC, and in no promised one on RC. So a frame has arrived when its
  /// checksum is right, which also covers its position.
  struct Header {
    uint64_t checksum;
    uint32_t stamp;   ///< Tells quickly that something has begun to arrive.
    uint16_t length;  ///< Of the frame, which follows.
    uint16_t read;    ///< How far the writer has read the other way.
  };

  static uint64_t seed(uint32_t key, uint64_t position) { return (uint64_t{key} << 32) + position + 1; }
  static uint64_t end_of(uint64_t position, size_t length);
  /// Returns whether there was a frame.
  bool read_frames();
  bool read_stamped_frames();
  /// The next frame, if it has begun to arrive.
  const std::byte* stamped_frame() const;
  bool read_frame(const std::byte* at);
  void report_sent();
  void on_done(uint32_t cookie) override;

  FrameRings& all_;
  size_t place_;                     ///< Its index in FrameRings.
  FixedQueue<uint32_t, 64> copied_;  ///< The cookies of frames whose on_sent is due.

  // Positions count lines since the start.
  uint64_t written_ = 0;
  uint64_t signalled_ = 0;
  uint64_t completed_ = 0;
  uint64_t read_there_ = 0;
  uint64_t read_ = 0;
  uint64_t read_told_ = 0;

  uint64_t posts_ = 0;
  uint64_t posts_signalled_ = 0;
  uint64_t posts_completed_ = 0;
};

/// All of one transport's frame rings. The core names the rings that a request waits for, and these calls look at a
/// few of the others, so that no cost grows with their number.
class FrameRings {
 public:
  void progress();
  void report_sent();
  /// Finds the frames of peers that nothing here waits for.
  void sweep(ProgressLock& lock);

 private:
  friend class FrameRing;
  static constexpr size_t kRecent = 8;

  void swap(size_t a, size_t b);
  void look_around();

  std::vector<FrameRing*> rings_;            ///< Those that last had frames come first.
  WorkList<FrameRing, FrameRings> senders_;  ///< Those with frames to report.
  bool named_ = false;                       ///< The core has named a ring since the last progress.
  size_t next_old_ = 0;
  size_t next_recent_ = 0;
  size_t next_swept_ = 0;
};

}  // namespace braid::ib
