#pragma once

#include "base/clock.h"
#include "core/limits.h"

namespace braid {

/// What can make one path of a rail slower than another.
enum class PathsDiffer {
  by_thread,
  by_route,  ///< Path::steer has an effect.
  not_at_all,
};

/// The parameters that a context chooses for itself. Its peers may have others.
struct Config {
  size_t paths_per_pair = 1;
  /// Only so many of those are used until more prove faster. With 0 all are.
  size_t first_paths = 0;
  /// A peer gets all those paths from the start if each end is among so many first peers of the other. Others get one
  /// on each rail, and the rest only if they carry much of the traffic: flows to many peers spread over routes and
  /// threads by themselves.
  size_t wide_peers = SIZE_MAX;
  /// While the paths to a peer are equally fast, a message is cut into one chunk for each rail, of up to this size.
  /// With 0 the cut is always the finest.
  size_t stripe_bytes = 0;
  size_t eager_bytes = kMaxEagerBytes;
  /// In place of eager_bytes, Identity::chunk_bytes and first_paths while Transport::serial. With no threads to spread
  /// a message over, fewer and larger pieces cost the least.
  struct {
    size_t eager_bytes = 0;
    size_t chunk_bytes = 0;
    size_t first_paths = 0;
  } serial;
  size_t frame_bytes = kMaxFrameBytes;
  /// How long a note may wait to share a frame. A post costs about this much, so waiting at most doubles the delay.
  Duration gather_time = std::chrono::microseconds(4);
  PathsDiffer paths_differ = PathsDiffer::by_thread;
  /// Without fences a chunk may land after its path is closed. Silence is then waited out, and a lost chunk is final.
  bool fences = true;
  /// Whether a chunk that a fence could not stop may land even after its region is gone.
  bool writes_outlive_regions = false;
  /// Whether a message that meets a transport as it ends can kill its sender. Peers are then told to stop first.
  bool announces_end = false;
  /// How many completions the granted buffers may bring, where a queue has no room for more. 0 if any number may.
  size_t immediates = 0;
  size_t note_ring_bytes = 1 << 20;
  size_t unexpected_blocks = 256;
  size_t path_queue_bytes = 4 << 20;
  Duration path_timeout = std::chrono::seconds(1);
  Duration peer_timeout{};
  /// After a peer says that it has closed, or dies, what it sent before gets this long to land.
  Duration drain_time = std::chrono::milliseconds(300);
  /// Where every counter starts, on both ends. Only tests change it.
  Sequence first_sequence = 0;

  /// The silence after which a rail is probed, or the control link dialled again.
  Duration ask_after() const { return path_timeout / 4; }
};

}  // namespace braid
