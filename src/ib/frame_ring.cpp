#include "ib/frame_ring.h"

#include <algorithm>
#include <cstring>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace braid::ib {
namespace {

constexpr size_t kLine = 64;
constexpr size_t kRingLines = 512;
/// A frame is never split. One that would pass the ring's end runs on into spare room, and the next starts a new lap.
constexpr size_t kRingBytes = kRingLines * kLine + FrameRing::kFrameBytes + kLine;
constexpr uint32_t kMostPosts = 64;
/// Enough for a grant of one buffer.
constexpr uint32_t kInlineBytes = 256;

// A writer that finds no room is waiting for something that will come.
constexpr size_t kUntoldLines = kRingLines / 2;
constexpr size_t kUnsignalledLines = kRingLines / 4;
constexpr uint32_t kUnsignalledPosts = kMostPosts / 2;
static_assert(kUntoldLines + FrameRing::kFrameBytes / kLine + 1 <= kRingLines);

size_t offset_of(uint64_t position) { return position % kRingLines * kLine; }

uint64_t checksum(const std::byte* header, size_t bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(header + sizeof(uint64_t), bytes - sizeof(uint64_t), seed);
}

}  // namespace

FrameRing::FrameRing(NicResources& resources, const VerbsNic::State& state, PathEvents& events, FrameRings& all)
    : QueuePairPath(resources, state,
                    {.part = QueuePair::Part::alone,
                     .sends = kMostPosts,
                     .buffer_bytes = kTallyBytes + 2 * kRingBytes,
                     .inline_bytes = kInlineBytes},
                    events),
      all_(all),
      place_(all.rings_.size()) {
  all.rings_.push_back(this);
}

FrameRing::~FrameRing() {
  fence();
  all_.swap(place_, all_.rings_.size() - 1);
  all_.rings_.pop_back();
}

uint64_t FrameRing::end_of(uint64_t position, size_t length) {
  const uint64_t lines = (sizeof(Header) + length + kLine - 1) / kLine;
  return position + std::min(lines, kRingLines - position % kRingLines);
}

bool FrameRing::send_frame(Bytes frame, uint32_t cookie) {
  if (!usable() || copied_.full() || posts_ - posts_completed_ == kMostPosts) return false;
  // A place is free once it has been read there, and the NIC will not repeat its packets.
  const uint64_t end = end_of(written_, frame.size());
  if (end - read_there_ > kRingLines) hear(read_there_);
  if (end - std::min(read_there_, completed_) > kRingLines) return false;

  const size_t to = kTallyBytes + offset_of(written_);
  const size_t bytes = sizeof(Header) + frame.size();
  const uint64_t place = seed(theirs_.key, written_);
  std::byte* copy = buffer_->data() + kRingBytes + to;
  Header header{0, static_cast<uint32_t>(place), static_cast<uint16_t>(frame.size()), static_cast<uint16_t>(read_)};
  std::memcpy(copy, &header, sizeof header);
  std::memcpy(copy + sizeof header, frame.data(), frame.size());
  header.checksum = checksum(copy, bytes, place);
  std::memcpy(copy, &header.checksum, sizeof header.checksum);

  const uint64_t posts = posts_ + 1;
  const bool signal = posts - posts_signalled_ >= kUnsignalledPosts || end - signalled_ >= kUnsignalledLines;
  const auto reached = static_cast<uint32_t>(posts << 16 | (end & UINT16_MAX));
  if (!write(kRingBytes + to, to, bytes, signal ? WorkId::send : WorkId::unsignalled, reached)) return false;
  if (signal) {
    signalled_ = end;
    posts_signalled_ = posts;
  }
  written_ = end;
  posts_ = posts;
  read_told_ = read_;
  all_.senders_.add(*this);
  copied_.push(cookie);
  return true;
}

void FrameRing::on_done(uint32_t cookie) {
  widen(completed_, static_cast<uint16_t>(cookie));
  widen(posts_completed_, static_cast<uint16_t>(cookie >> 16));
}

void FrameRing::report_sent() {
  while (!copied_.empty()) events_.on_sent(copied_.pop());
}

inline const std::byte* FrameRing::stamped_frame() const {
  const std::byte* at = buffer_->data() + kTallyBytes + offset_of(read_);
  const auto* stamp = reinterpret_cast<const uint32_t*>(at + offsetof(Header, stamp));
  return __atomic_load_n(stamp, __ATOMIC_ACQUIRE) == static_cast<uint32_t>(read_ + 1) ? at : nullptr;
}

bool FrameRing::read_frame(const std::byte* at) {
  const auto read_header = [&] {
    Header header;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    std::memcpy(&header, at, sizeof header);
    return header;
  };
  const Header early = read_header();
  if (early.length > kFrameBytes ||
      checksum(at, sizeof early + early.length, seed(buffer_->remote_key(), read_)) != early.checksum)
    return false;
  // The checksum vouches for memory as it is now, not for the copy taken before.
  const Header header = read_header();
  widen(read_there_, header.read);
  events_.on_frame({at + sizeof header, header.length});
  read_ = end_of(read_, header.length);
  return true;
}

// Most looks find nothing, and need no stack frame.
inline bool FrameRing::read_frames() { return stamped_frame() != nullptr && read_stamped_frames(); }

[[gnu::noinline]] bool FrameRing::read_stamped_frames() {
  const uint64_t before = read_;
  for (const std::byte* at = nullptr; (at = stamped_frame()) != nullptr && read_frame(at);) continue;
  if (read_ == before) return false;
  if (read_ - read_told_ >= kUntoldLines) tell(read_told_ = read_);
  return true;
}

void FrameRing::expect() {
  all_.named_ = true;
  read_frames();
}

void FrameRings::swap(size_t a, size_t b) {
  std::swap(rings_[a], rings_[b]);
  rings_[a]->place_ = a;
  rings_[b]->place_ = b;
}

void FrameRings::report_sent() {
  while (!senders_.empty()) senders_.pop().report_sent();
}

void FrameRings::progress() {
  if (!senders_.empty()) report_sent();
  // A caller that tests only one of its requests must not starve the others.
  if (std::exchange(named_, false)) {
    if (rings_.size() > 1) rings_[next_old_ = next_old_ + 1 < rings_.size() ? next_old_ + 1 : 0]->read_frames();
  } else {
    look_around();
  }
}

[[gnu::noinline]] void FrameRings::look_around() {
  const size_t recent = std::min(rings_.size(), kRecent);
  for (size_t i = 0; i < recent; ++i) rings_[i]->read_frames();
  const size_t old = rings_.size() - recent;
  for (size_t left = std::min(old, kRecent); left > 0; --left) {
    next_old_ = next_old_ + 1 < old ? next_old_ + 1 : 0;
    if (rings_[recent + next_old_]->read_frames()) swap(recent + next_old_, next_recent_++ % kRecent);
  }
}

// A peer that cannot wait for its turn in the sweep pings on the control link, and its rings are then polled.
void FrameRings::sweep(ProgressLock& lock) {
  constexpr size_t kMostSwept = 128;
  for (size_t left = std::min(rings_.size(), kMostSwept); left > 0; --left) {
    next_swept_ = next_swept_ + 1 < rings_.size() ? next_swept_ + 1 : 0;
    if (rings_[next_swept_]->read_frames()) lock.pause();
  }
}

}  // namespace braid::ib
