#include "core/scheduler.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace braid {
namespace {

using namespace std::chrono_literals;

/// How fast measurements fade.
constexpr Duration kMemory = 20ms;
/// An idle path gets one chunk this often whatever its rate, or one bad measurement would keep it idle for good.
constexpr Duration kRetryAfter = 100ms;
constexpr size_t kMaxQueuedChunks = 32;

}  // namespace

bool Scheduler::has_room(size_t path, size_t length) const {
  const Load& load = loads_[path];
  return load.chunks == 0 || (load.chunks < kMaxQueuedChunks && load.queued + length <= queue_limit_);
}

std::optional<size_t> Scheduler::pick(size_t length, Time now) const {
  std::optional<size_t> best;
  double soonest = std::numeric_limits<double>::infinity();
  for (size_t path = 0; path < loads_.size(); ++path) {
    const Load& load = loads_[path];
    const bool unmeasured = load.bytes == 0;
    if (load.chunks == 0 && (unmeasured || now - load.measured > kRetryAfter)) return path;
    if (unmeasured) continue;
    const double finish = static_cast<double>(load.queued + length) * load.busy / load.bytes;
    if (finish < soonest) {
      soonest = finish;
      best = path;
    }
  }
  return best && has_room(*best, length) ? best : std::nullopt;
}

void Scheduler::on_posted(size_t path, size_t length, Time now) {
  Load& load = loads_[path];
  if (load.chunks++ == 0) load.since = now;
  load.queued += length;
}

void Scheduler::on_sent(size_t path, size_t length, Time now) {
  Load& load = loads_[path];
  const double fade = std::exp(-seconds(now - load.measured) / seconds(kMemory));
  load.bytes = load.bytes * fade + static_cast<double>(length);
  load.busy = load.busy * fade + static_cast<double>(std::max(now - load.since, Duration(1)).count());
  load.since = load.measured = now;
  load.queued -= length;
  --load.chunks;
}

}  // namespace braid
