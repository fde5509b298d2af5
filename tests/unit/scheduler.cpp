// The scheduler, on a model of wires.
#include "core/transfer/scheduler.h"

#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "core/transfer/ledger.h"
#include "suite.h"

namespace braid {
namespace {

using namespace std::chrono_literals;

/// Wires that serve their chunks in order, fed from a window that, like NCCL's, moves on only in order.
class Wires {
 public:
  /// Rates are in bytes a microsecond. `shared` says whether a rail's paths have one wire or one each.
  Wires(std::vector<double> wire_rates, size_t paths_per_rail, bool shared, bool routed = false)
      : rates(std::move(wire_rates)),
        paths_per_wire_(shared ? paths_per_rail : 1),
        scheduler_(shared ? rates.size() : 1, paths_per_rail, 4 << 20,
                   routed ? PathsDiffer::by_route : PathsDiffer::by_thread),
        free_at_(rates.size()) {}

  /// Returns the share of the sum of the rates that was reached.
  double run(Duration duration) {
    const Time start = now_;
    const size_t first = oldest_;
    posts_ = 0;
    paths_used.clear();
    while (now_ < start + duration) {
      while (next_ < oldest_ + window && post()) continue;
      deliver_next();
    }
    chunks_for_each = static_cast<double>(posts_) / static_cast<double>(oldest_ - first);
    const double sum = std::accumulate(rates.begin(), rates.end(), 0.0);
    return static_cast<double>((oldest_ - first) * message_bytes) / (seconds(now_ - start) * 1e6) / sum;
  }

  /// Finishes the messages that have been begun.
  void drain() {
    while (chunk_ != 0 || !under_way_.empty())
      if (chunk_ == 0 || !post()) deliver_next();
  }

  std::optional<size_t> laggard() const { return scheduler_.laggard(1s); }
  void start_from(size_t paths) { scheduler_.start_from(paths); }

  std::vector<double> rates;
  std::set<size_t> paths_used;  ///< In the last run.
  Duration set_up_time{};       ///< Wires get ready one after the other, this far apart.
  Duration latency{};
  size_t message_bytes = kFinest;
  size_t window = 32;
  double chunks_for_each = 0;  ///< Message, in the last run.

 private:
  static constexpr size_t kFinest = 256 << 10;

  struct Posted {
    size_t message;
    size_t path;
    size_t length;
  };

  void deliver_next() {
    const auto [due, chunk] = *under_way_.begin();
    under_way_.erase(under_way_.begin());
    scheduler_.on_sent(chunk.path, chunk.length, now_ = due);
    for (arrived_[chunk.message] += chunk.length; arrived_[oldest_] == message_bytes;) arrived_.erase(oldest_++);
  }

  bool post() {
    if (chunk_ == 0) cut_ = {message_bytes, scheduler_.chunk_bytes_for(message_bytes, kFinest, 4 << 20)};
    const size_t length = cut_.length(chunk_);
    const std::optional<size_t> path = scheduler_.pick(length);
    if (!path) return false;
    scheduler_.on_posted(*path, length, now_);
    const size_t wire = *path / paths_per_wire_;
    if (free_at_[wire] == Time()) free_at_[wire] = now_ + set_up_time * (wire + 1);
    free_at_[wire] =
        std::max(free_at_[wire], now_) + Duration(std::llround(static_cast<double>(length) / rates[wire] * 1e3));
    under_way_.emplace(free_at_[wire] + latency, Posted{next_, *path, length});
    ++posts_;
    paths_used.insert(*path);
    chunk_ = (chunk_ + 1) % cut_.count();
    next_ += chunk_ == 0 ? 1 : 0;
    return true;
  }

  size_t paths_per_wire_;
  Scheduler scheduler_;
  std::vector<Time> free_at_;
  std::multimap<Time, Posted> under_way_;
  std::map<size_t, size_t> arrived_;  ///< Bytes, by message.
  size_t oldest_ = 0;
  size_t next_ = 0;
  Cut cut_;
  size_t chunk_ = 0;
  size_t posts_ = 0;
  Time now_{};
};

TEST_EACH(more_paths_are_kept_only_where_each_flow_is_capped, 2) {
  const bool capped = _i == 0;
  Wires wires(capped ? std::vector<double>(16, 625) : std::vector<double>{10'000}, 16, !capped);
  wires.start_from(2);
  wires.window = 64;
  wires.run(500ms);
  ck_assert_double_gt(wires.run(100ms), 0.95);
  ck_assert_uint_eq(wires.paths_used.size(), capped ? 16 : 2);
}

TEST_EACH(messages_are_cut_finely_only_while_rails_are_unequal, 2) {
  Wires wires(std::vector<double>(4, 12'500), 1, true);
  wires.message_bytes = 8 << 20;
  wires.window = _i == 0 ? 2 : 8;
  for (const double rate : {12'500, 3'125, 12'500}) {
    wires.rates[2] = rate;
    wires.run(150ms);
    ck_assert_double_gt(wires.run(50ms), 0.95);
    ck_assert_double_eq_tol(wires.chunks_for_each, rate == 12'500 ? 4 : 32, 1);
  }
}

TEST(messages_are_cut_finely_only_while_routes_are_unequal) {
  Wires wires(std::vector<double>(4, 12'500), 4, false, true);
  wires.message_bytes = 2 << 20;
  wires.window = 8;
  for (const double rate : {12'500, 3'125, 12'500}) {
    wires.rates[2] = rate;
    wires.run(150ms);
    ck_assert_double_gt(wires.run(50ms), 0.9);
    ck_assert_double_eq_tol(wires.chunks_for_each, rate == 12'500 ? 1 : 8, 0.5);
  }
}

TEST_EACH(scheduler_reaches_the_sum_of_uneven_rails, 2) {
  const size_t paths = _i == 0 ? 1 : 6;
  ck_assert_double_gt(Wires({1000, 250}, paths, true).run(2s), 0.95);
  ck_assert_double_gt(Wires({40, 40, 40, 4}, paths, true).run(20s), 0.95);
  ck_assert_double_gt(Wires({1000, 1}, paths, true).run(60s), 0.9);
}

TEST_EACH(scheduler_avoids_one_slow_path_of_a_rail, 2) {
  ck_assert_double_gt(Wires({1000, 1000, 1000, 100}, 4, false, _i == 1).run(2s), 0.95);
}

TEST(scheduler_follows_a_rail_that_slows_and_recovers) {
  Wires wires({1000, 1000}, 2, true);
  for (const double rate : {1000, 200, 10, 1000}) {
    wires.rates[1] = rate;
    wires.run(1500ms);
    ck_assert_double_gt(wires.run(1s), 0.93);
  }
}

TEST_EACH(setting_up_does_not_make_a_path_or_rail_look_slow, 2) {
  const bool rails = _i == 1;
  Wires wires(std::vector<double>(6, 2000), rails ? 1 : 6, rails);
  wires.set_up_time = 10ms;
  wires.run(70ms);
  ck_assert_double_gt(wires.run(20ms), 0.95);
}

TEST(small_chunks_do_not_make_a_rail_look_slow) {
  constexpr size_t kLarge = 1 << 20;
  Scheduler scheduler(2, 1, SIZE_MAX);
  Time now{};
  const auto carry = [&](size_t rail, size_t length, Duration time) {
    scheduler.on_posted(rail, length, now);
    scheduler.on_sent(rail, length, now += time);
  };
  carry(0, kLarge, 1ms);
  for (int i = 0; i < 50; ++i) {
    carry(1, kLarge, 1100us);
    carry(0, 100, 50us);
  }
  ck_assert_uint_eq(scheduler.pick_anyway(kLarge), 0);
}

TEST(rails_that_carried_only_small_messages_get_large_ones_at_once) {
  Wires wires(std::vector<double>(4, 3'125), 1, true);
  wires.latency = 10us;
  for (const size_t bytes : {8, 1 << 20, 1'000, 1 << 20}) {
    wires.message_bytes = bytes;
    wires.window = 8;
    const double share = wires.run(20ms);
    if (bytes == 1 << 20) ck_assert_double_gt(share, 0.9);
    wires.drain();
  }
}

TEST(pace_of_small_chunks_is_neither_told_nor_missed) {
  constexpr size_t kLarge = 1 << 20;
  Scheduler sender(2, 1, SIZE_MAX);
  Scheduler receiver(2, 1, SIZE_MAX);
  Time now{};
  for (const size_t rail : {0, 1, 0, 1}) {
    sender.on_posted(rail, 8, now);
    receiver.on_posted(rail, kLarge, now);
    sender.on_sent(rail, 8, now += 10us);
    receiver.on_sent(rail, kLarge, now);
  }
  receiver.set_pace(0, 200'000);
  receiver.set_pace(1, 100'000);
  receiver.set_pace(1, sender.pace(1));
  ck_assert_uint_eq(receiver.pick_anyway(kLarge), 1);
}

TEST(scheduler_waits_for_a_full_fast_path) {
  Scheduler scheduler(1, 2, 1000);
  for (size_t path = 0; path < 2; ++path) {
    scheduler.on_posted(path, 1000, Time());
    scheduler.on_sent(path, 1000, Time());
    scheduler.on_posted(path, 1000, Time());
  }
  scheduler.on_sent(0, 1000, Time(10us));
  scheduler.on_sent(1, 1000, Time(100us));
  ck_assert(scheduler.has_room(0));
  scheduler.on_posted(0, 1000, Time(100us));
  ck_assert(!scheduler.pick(1000));
  ck_assert_uint_eq(scheduler.pick_anyway(1000), 0);
}

TEST(short_chunk_does_not_keep_out_one_that_would_fill_the_path) {
  Scheduler scheduler(1, 1, 1000);
  for (int i = 0; i < 2; ++i) scheduler.on_posted(0, 10, Time());
  scheduler.on_sent(0, 10, Time(10us));
  ck_assert(scheduler.pick(1000));
}

TEST(small_receives_that_stay_posted_keep_no_rail_unused) {
  Scheduler scheduler(2, 1, 4 << 20);
  constexpr size_t kLarge = 512 << 10;
  scheduler.on_posted(1, kLarge, Time());
  scheduler.on_sent(1, kLarge, Time(1ms));
  for (int i = 0; i < 8; ++i) scheduler.on_posted(0, 48, Time(1ms));
  ck_assert_uint_eq(scheduler.pick_anyway(kLarge), 0);
  scheduler.on_posted(0, kLarge, Time(1ms));
  ck_assert_uint_eq(scheduler.pick_anyway(kLarge), 1);
}

TEST(only_a_path_that_stays_slow_is_a_laggard) {
  Wires wires({1000, 1000, 500, 1000}, 4, false, true);
  wires.run(3s);
  ck_assert(!wires.laggard());
  wires.rates[1] = 200;
  wires.run(500ms);
  wires.rates[1] = 1000;
  wires.run(1s);
  ck_assert(!wires.laggard());
  wires.rates[3] = 250;
  wires.run(2s);
  ck_assert(wires.laggard() == 3);
}

TEST(path_that_is_last_in_every_burst_is_no_laggard) {
  constexpr size_t kLength = 512 << 10;
  Scheduler scheduler(1, 4, 8 << 20, PathsDiffer::by_route);
  Time now{};
  for (int burst = 0; burst < 100; ++burst) {
    for (size_t path = 0; path < 4; ++path) scheduler.on_posted(path, kLength, now += 1us);
    for (size_t path = 0; path < 4; ++path) scheduler.on_sent(path, kLength, now += 10us);
  }
  ck_assert(!scheduler.laggard({}));
  ck_assert_uint_eq(scheduler.chunk_bytes_for(kLength, 128 << 10, 4 << 20), kLength);
}

TEST_EACH(paths_that_share_a_wire_are_no_laggards, 2) {
  Wires wires(_i == 0 ? std::vector<double>{1000} : std::vector<double>{1000, 100}, 4, true, true);
  for (int i = 0; i < 100; ++i) {
    wires.run(100ms);
    ck_assert(!wires.laggard());
  }
}

}  // namespace
}  // namespace braid
