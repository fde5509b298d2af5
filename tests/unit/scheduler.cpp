// The scheduler, on a model of wires.
#include "core/transfer/scheduler.h"

#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "suite.h"

namespace braid {
namespace {

using namespace std::chrono_literals;

/// Wires that serve their chunks in order, fed from a window that, like NCCL's, moves on only in order.
class Wires {
 public:
  /// Rates are in bytes a microsecond. `shared` says whether a rail's paths have one wire or one each.
  Wires(std::vector<double> wire_rates, size_t paths_per_rail, bool shared, bool even = false)
      : rates(std::move(wire_rates)),
        paths_per_wire_(shared ? paths_per_rail : 1),
        scheduler_(shared ? rates.size() : 1, paths_per_rail, 4 << 20, even),
        free_at_(rates.size()) {}

  /// Returns the share of the sum of the rates that was reached.
  double run(Duration duration) {
    const Time start = now_;
    const size_t first = oldest_;
    while (now_ < start + duration) {
      while (next_ < oldest_ + kWindow && post()) ++next_;
      const auto [due, chunk] = *under_way_.begin();
      under_way_.erase(under_way_.begin());
      scheduler_.on_sent(chunk.second, kChunk, now_ = due);
      for (done_.insert(chunk.first); done_.erase(oldest_) > 0;) ++oldest_;
    }
    const double sum = std::accumulate(rates.begin(), rates.end(), 0.0);
    return static_cast<double>((oldest_ - first) * kChunk) / (seconds(now_ - start) * 1e6) / sum;
  }

  std::optional<size_t> laggard() const { return scheduler_.laggard(1s); }

  std::vector<double> rates;
  Duration set_up_time{};  ///< Wires get ready one after the other, this far apart.

 private:
  static constexpr size_t kChunk = 256 << 10;
  static constexpr size_t kWindow = 32;

  bool post() {
    const std::optional<size_t> path = scheduler_.pick(kChunk);
    if (!path) return false;
    scheduler_.on_posted(*path, kChunk, now_);
    const size_t wire = *path / paths_per_wire_;
    if (free_at_[wire] == Time()) free_at_[wire] = now_ + set_up_time * (wire + 1);
    free_at_[wire] = std::max(free_at_[wire], now_) + Duration(std::llround(kChunk / rates[wire] * 1e3));
    under_way_.emplace(free_at_[wire], std::pair(next_, *path));
    return true;
  }

  size_t paths_per_wire_;
  Scheduler scheduler_;
  std::vector<Time> free_at_;
  std::multimap<Time, std::pair<size_t, size_t>> under_way_;  ///< The chunk's number and its path.
  std::set<size_t> done_;
  size_t oldest_ = 0;
  size_t next_ = 0;
  Time now_{};
};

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
  Wires wires({1000, 1000, 800, 1000}, 4, false, true);
  wires.run(3s);
  ck_assert(!wires.laggard());
  wires.rates[1] = 400;
  wires.run(500ms);
  wires.rates[1] = 1000;
  wires.run(1s);
  ck_assert(!wires.laggard());
  wires.rates[3] = 500;
  wires.run(2s);
  ck_assert(wires.laggard() == 3);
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
