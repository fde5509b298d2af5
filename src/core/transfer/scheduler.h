#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/config.h"
#include "core/transfer/width.h"

namespace braid {

/// Gives each chunk to the rail that would finish it first, judged by bytes queued and measured rate, and then to one
/// of that rail's paths in the same way. The paths of a rail share a wire, so their own queues do not tell enough.
class Scheduler {
 public:
  Scheduler() = default;
  /// Paths are numbered rail by rail. `queue_limit` is in bytes, for each path.
  Scheduler(size_t rails, size_t paths_per_rail, size_t queue_limit, PathsDiffer differ = PathsDiffer::by_thread)
      : rails_(rails),
        paths_(rails * paths_per_rail),
        paths_per_rail_(paths_per_rail),
        width_(0, paths_per_rail),
        queue_limit_(queue_limit),
        routed_(differ == PathsDiffer::by_route),
        timed_(rails > 1 || (paths_per_rail > 1 && differ != PathsDiffer::not_at_all)) {}

  /// Uses only so many paths of each rail, or with 0 all, until more prove faster. Repeating it changes nothing.
  void start_from(size_t paths) {
    if (std::exchange(first_paths_, paths) != paths) width_ = {paths, paths_per_rail_};
  }

  /// The size of the chunks into which to cut a message: one for each rail, until rails or routes prove unequal.
  size_t chunk_bytes_for(size_t size, size_t finest, size_t coarsest) const;

  /// Returns no path while the best one is full: a chunk is better off waiting than on a slower path.
  std::optional<size_t> pick(size_t length) const;
  /// For a caller that cannot wait.
  size_t pick_anyway(size_t length) const;
  /// For a chunk of any length. If a long one needed more room, short ones could keep it out for ever.
  bool has_room(size_t path) const;
  bool idle(size_t path) const { return paths_[path].chunks == 0; }
  /// The nanoseconds for each MiB on this path's rail, or 0 if no large chunk has measured it.
  uint64_t pace(size_t path) const;
  /// Replaces this end's own measurement of that rail, unless it is 0.
  void set_pace(size_t path, uint64_t pace) {
    if (pace > 0) rails_[path / paths_per_rail_].told = pace;
  }
  /// A path whose route has been much slower than another of its rail, chunk after chunk, for this much working time.
  std::optional<size_t> laggard(Duration tolerance) const;
  /// The path has a new route, of which nothing is known.
  void forget(size_t path);
  void on_posted(size_t path, size_t length, Time now);
  void on_sent(size_t path, size_t length, Time now);

 private:
  /// Of a rail or a path. Its times are on the work clock.
  struct Load {
    size_t chunks = 0;
    size_t queued = 0;
    Duration since{};  ///< The end of the last measurement, or when it got busy.
    Duration began{};  ///< The last measurement lasted from then until `measured`.
    Duration measured{};
    double bytes = 0;  ///< Moved in `busy` nanoseconds. Both fade.
    double busy = 0;
    size_t measured_length = 0;  ///< Of the last chunk that counted.
    uint64_t told = 0;
    size_t slow_chunks = 0;  ///< Chunks in a row that were much slower than a sibling's.
    Duration slow_since{};
    bool used = false;  ///< A path has delivered a chunk.

    /// Whether its measurement says anything of a chunk of this length.
    bool rates(size_t length) const;
    double time_for(size_t length) const;
    void add(size_t length, Duration now);
    void remove(size_t length, Duration now, bool representative);
  };

  std::optional<size_t> best(std::span<const Load> loads, size_t length, bool even = false) const;
  std::span<const Load> paths_of(size_t rail) const;
  std::span<const Load> paths_in_use(size_t rail) const;
  bool representative(size_t length) const;
  bool unequal() const;
  void advance(Time now);
  void compare_with_siblings(size_t path);

  std::vector<Load> rails_;
  std::vector<Load> paths_;
  size_t paths_per_rail_ = 0;
  size_t first_paths_ = 0;
  Width width_;
  size_t queue_limit_ = 0;
  bool routed_ = false;
  bool timed_ = false;  ///< Whether any choice depends on a measurement.
  /// Runs only while something is queued, so that a pause between collectives ages no measurement.
  Duration work_clock_{};
  Duration unequal_until_{};  ///< Routes count as unequal until then.
  Time last_event_{};
  size_t chunks_ = 0;
  size_t usual_length_ = 0;  ///< The length of the largest recent chunk.
};

}  // namespace braid
