#include "core/transfer/scheduler.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/transfer/ledger.h"

namespace braid {
namespace {

using namespace std::chrono_literals;

/// What a measurement keeps of its weight with each later chunk, and how fast it fades while others do the work.
constexpr double kKept = 15.0 / 16;
constexpr Duration kMemory = 20ms;
/// What has been passed over gets a chunk now and then, or one bad measurement would keep it idle for good. Later
/// messages may have to wait for that chunk, so the slower it is, the rarer.
constexpr Duration kSoonestRetry = 100ms;
constexpr Duration kLatestRetry = 4s;
constexpr double kRetryCost = 30;
constexpr size_t kMaxQueuedChunks = 32;
constexpr size_t kMebibyte = 1 << 20;
/// A path lags if this many chunks in a row, each large enough to show a rate, found it this many times slower than a
/// sibling. A flow that only collides is given less instead, as a new route would as likely collide too.
constexpr size_t kSlowChunks = 8;
constexpr size_t kRatedBytes = 32 << 10;
constexpr double kSlower = 3;
/// Rails, or the routes of one, are unequal if one takes this many times as long as another.
constexpr double kUnequal = 1.25;
/// Where paths share one queue, one that is given less looks slower, and so goes on being given less. To even that out,
/// each is taken to be this much faster than it seems, up to the speed of the fastest.
constexpr double kLeeway = 1.6;

/// The time of a much smaller chunk than the rest is mostly latency, and would make a fast rail look slow for good.
bool dwarfs(size_t large, size_t small) { return large > 8 * small; }

}  // namespace

bool Scheduler::Load::rates(size_t length) const {
  return bytes > 0 && (length < kRatedBytes || measured_length >= kRatedBytes || !dwarfs(length, measured_length));
}

double Scheduler::Load::time_for(size_t length) const {
  return static_cast<double>(length) * (told > 0 ? static_cast<double>(told) / kMebibyte : busy / bytes);
}

uint64_t Scheduler::pace(size_t path) const {
  const Load& rail = rails_[path / paths_per_rail_];
  return rail.rates(kMebibyte) ? static_cast<uint64_t>(rail.time_for(kMebibyte)) : 0;
}

void Scheduler::Load::add(size_t length, Duration now) {
  queued += length;
  if (chunks++ == 0) since = now;
}

void Scheduler::Load::remove(size_t length, Duration now, bool representative) {
  queued -= length;
  --chunks;
  if (!representative) return;
  began = since;
  const Duration unmeasured = since - std::exchange(measured, now);
  double kept = rates(length) ? kKept : 0;
  if (unmeasured != Duration()) kept *= std::exp(-seconds(unmeasured) / seconds(kMemory));
  measured_length = length;
  bytes = bytes * kept + static_cast<double>(std::max<size_t>(length, 1));
  busy = busy * kept + static_cast<double>(std::max(now - std::exchange(since, now), Duration(1)).count());
}

bool Scheduler::representative(size_t length) const { return !dwarfs(usual_length_, length); }

std::optional<size_t> Scheduler::best(std::span<const Load> loads, size_t length, bool even) const {
  const auto rated = [](const Load& load) { return load.bytes > 0 ? load.time_for(1) : HUGE_VAL; };
  const double fastest = even ? rated(*std::ranges::min_element(loads, {}, rated)) : 0;
  std::optional<size_t> best;
  double soonest = 0;
  for (size_t i = 0; i < loads.size(); ++i) {
    const Load& load = loads[i];
    if (!load.rates(length)) {
      // It waits for its first measurement, unless what it has is too small to give one, and may stay posted for good.
      if (load.chunks == 0 || dwarfs(length, load.queued)) return i;
      continue;
    }
    const Duration idle = load.queued < length && representative(length) ? work_clock_ - load.measured : Duration();
    if (idle > kSoonestRetry &&
        (idle > kLatestRetry || static_cast<double>(idle.count()) > kRetryCost * load.time_for(length)))
      return i;
    double finish = load.time_for(load.queued + length);
    if (even) finish = std::max(finish / kLeeway, fastest * static_cast<double>(load.queued + length));
    if (!best || finish < soonest) {
      soonest = finish;
      best = i;
    }
  }
  return best;
}

std::span<const Scheduler::Load> Scheduler::paths_of(size_t rail) const {
  return std::span(paths_).subspan(rail * paths_per_rail_, paths_per_rail_);
}

// A further path is started only while all before it are busy, as it may cost a socket.
std::span<const Scheduler::Load> Scheduler::paths_in_use(size_t rail) const {
  const std::span<const Load> all = paths_of(rail).first(width_.paths());
  if (all.back().used) return all;
  const auto fresh = std::ranges::find_if(all, [](const Load& load) { return !load.used && load.chunks == 0; });
  const bool all_busy = std::none_of(all.begin(), fresh, [](const Load& load) { return load.chunks == 0; });
  return {all.begin(), all_busy && fresh != all.end() ? fresh + 1 : fresh};
}

bool Scheduler::has_room(size_t path) const {
  const Load& load = paths_[path];
  return load.chunks < kMaxQueuedChunks && load.queued < queue_limit_;
}

std::optional<size_t> Scheduler::pick(size_t length) const {
  if (!timed_) {
    const size_t path = std::ranges::min_element(paths_, {}, &Load::queued) - paths_.begin();
    return has_room(path) ? std::optional(path) : std::nullopt;
  }
  const auto rail = rails_.size() == 1 ? 0 : best(rails_, length);
  if (!rail) return {};
  // A buffer on the way makes the first bytes look fast, so a rail is trusted with only a few times what it has moved.
  const Load& load = rails_[*rail];
  if (rails_.size() > 1 && static_cast<double>(load.queued) > 2 * load.bytes) return {};
  const auto own = best(paths_in_use(*rail), length, routed_);
  if (!own) return {};
  const size_t path = *rail * paths_per_rail_ + *own;
  return has_room(path) ? std::optional(path) : std::nullopt;
}

size_t Scheduler::pick_anyway(size_t length) const {
  if (paths_.size() == 1) return 0;
  const auto choose = [&](std::span<const Load> loads) {
    return best(loads, length).value_or(std::ranges::min_element(loads, {}, &Load::chunks) - loads.begin());
  };
  const size_t rail = choose(rails_);
  return rail * paths_per_rail_ + choose(paths_in_use(rail));
}

void Scheduler::advance(Time now) {
  if (chunks_ > 0) work_clock_ += now - last_event_;
  last_event_ = now;
}

void Scheduler::on_posted(size_t path, size_t length, Time now) {
  if (timed_) {
    advance(now);
    ++chunks_;
    usual_length_ = std::max(length, usual_length_ - usual_length_ / 64);
  }
  paths_[path].add(length, work_clock_);
  if (rails_.size() > 1) rails_[path / paths_per_rail_].add(length, work_clock_);
}

void Scheduler::on_sent(size_t path, size_t length, Time now) {
  if (!timed_) return paths_[path].remove(length, work_clock_, false);
  advance(now);
  width_.on_sent(length, chunks_-- / rails_.size(), work_clock_);
  // A path's first chunk may also pay for a handshake and the provider's buffers, and take a hundred times as long.
  const bool first = !std::exchange(paths_[path].used, true);
  const bool counts = !first && representative(length);
  const auto remove_from = [&](Load& load) {
    load.remove(length, work_clock_, counts);
    if (first) load.since = work_clock_;
  };
  remove_from(paths_[path]);
  if (rails_.size() > 1) remove_from(rails_[path / paths_per_rail_]);
  if (routed_ && length >= kRatedBytes && counts) compare_with_siblings(path);
}

// A chunk that only stood behind its siblings' in the NIC proves nothing. It must have been overtaken, or been alone.
void Scheduler::compare_with_siblings(size_t path) {
  Load& load = paths_[path];
  bool slow = false;
  bool overtaken = false;
  bool alone = true;
  for (const Load& other : paths_of(path / paths_per_rail_)) {
    const auto faster = [&](double times) { return load.busy * other.bytes > times * other.busy * load.bytes; };
    const bool passed = other.began > load.began || (other.began == load.began && other.chunks > 0);
    if (passed && faster(kUnequal)) unequal_until_ = work_clock_ + kMemory;
    slow |= faster(kSlower);
    overtaken |= passed && faster(kSlower);
    alone &= &other == &load || other.measured <= load.began;
  }
  if (load.slow_chunks == 0) load.slow_since = work_clock_;
  load.slow_chunks = slow ? load.slow_chunks + (overtaken || alone ? 1 : 0) : 0;
}

bool Scheduler::unequal() const {
  if (!timed_) return false;
  if (work_clock_ < unequal_until_) return true;
  double least = HUGE_VAL;
  double most = 0;
  for (const Load& rail : rails_) {
    if (rail.bytes == 0) continue;
    least = std::min(least, rail.time_for(1));
    most = std::max(most, rail.time_for(1));
  }
  return most > kUnequal * least;
}

size_t Scheduler::chunk_bytes_for(size_t size, size_t finest, size_t coarsest) const {
  if (size <= finest || coarsest <= finest || rails_.empty() || unequal()) return finest;
  return std::clamp(Cut::divide_up(size, rails_.size()), finest, coarsest);
}

void Scheduler::forget(size_t path) {
  Load& load = paths_[path];
  load = {.chunks = load.chunks, .queued = load.queued, .since = work_clock_, .used = load.used};
}

std::optional<size_t> Scheduler::laggard(Duration tolerance) const {
  for (size_t path = 0; path < paths_.size(); ++path)
    if (paths_[path].slow_chunks >= kSlowChunks && paths_[path].measured - paths_[path].slow_since >= tolerance)
      return path;
  return {};
}

}  // namespace braid
