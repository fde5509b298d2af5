// Mixed sizes on many connections that come and go, while rails fail at random: nothing is wrong, and nothing leaks.
#include <dlfcn.h>
#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <thread>

#include "base/environment.h"
#include "functional/failover/harness/testbed.h"
#include "functional/failover/soak/churn.h"
#include "standin/fabric/dice.h"
#include "suite.h"

namespace braid::test {
namespace {

constexpr Setup kSetup{
    .rails = 3, .megabits = 100, .nics = "rail0+rail1,rail2", .path_timeout = 300ms, .peer_timeout = 2 * kPatience};
/// Of a core, for each host. A soak is meant to run beside other work.
constexpr int kCpuPercent = 15;
constexpr Duration kLongestRest = 100ms;

/// Growth that is no leak. A communicator opens sockets and standbys on first use, and its pools keep their peak size.
/// glibc counts its caches of freed blocks as used.
struct Slack {
  size_t descriptors = 0;
  int64_t heap = 0;
};
constexpr Slack kWhileOpen{100, 16 << 20};
constexpr Slack kOnceClosed{0, 256 << 10};

// Every wait has a deadline of its own, and Check's for the whole would end a long soak.
const bool kUntimed = setenv("CK_TIMEOUT_MULTIPLIER", "0", 1) == 0;

int64_t heap_in_use() {
  const auto count = reinterpret_cast<size_t (*)()>(dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes"));
  const struct mallinfo2 plain = mallinfo2();
  return static_cast<int64_t>(count != nullptr ? count() : plain.uordblks + plain.hblkhd);
}

/// Rests for as long as the CPU time that this process has used since the last call asks.
void pace() {
  static std::clock_t used = std::clock();
  static Time due;
  const std::clock_t before = std::exchange(used, std::clock());
  const Time now = read_clock();
  due = std::clamp(due + Duration(1s) / CLOCKS_PER_SEC * (used - before) * 100 / kCpuPercent, now - 1s, now + 1s);
  // Small debts add up, so that there are runs of quick steps too.
  if (due > now + 20ms) std::this_thread::sleep_for(std::min(due - now, kLongestRest));
}

class Soak {
 public:
  explicit Soak(uint64_t seed) : seed_(seed), dice_(seed) {}

  void run(Duration length) {
    open();
    churn(0s);
    close();
    const Usage closed = measure();

    open();
    churn(length / 4);
    const Usage idle = measure();
    churn(length - length / 4);
    expect_no_growth("with a communicator open", idle, kWhileOpen);
    close();
    expect_no_growth("with all closed", closed, kOnceClosed);
    bed_.dismiss();
    report(formatted("{} messages of {:.2f} GB, {} connections of which {} were aborted, {} communicators",
                     board_->messages.load(), static_cast<double>(board_->bytes) / 1e9, board_->connections.load(),
                     board_->aborts.load(), board_->renewals + 4));
    report(formatted("{} cuts and {} changes of speed in {:.0f} s", cuts_made_, speeds_set_, seconds(length)));
  }

 private:
  struct Usage {
    std::array<Footprint, 2> footprints;
    std::array<int64_t, 2> heaps;
  };

  void open() {
    bed_.on_both([board = &*board_, seed = seed_](Job& job) {
      const auto churn = std::make_shared<Churn>(job.side, job.net(), *board, seed);
      job.other_work = [=] {
        churn->step();
        if (board->admitting) pace();
      };
    });
  }

  void close() {
    bed_.on_both([](Job& job) { job.other_work = nullptr; });
  }

  /// Ends with every rail whole, and no connection.
  void churn(Duration length) {
    const auto admit = [&](bool admitting) {
      bed_.on(kEast, [board = &*board_, admitting](Job& /*job*/) { board->admitting = admitting; });
    };
    admit(true);
    for (const Time end = read_clock() + length; read_clock() < end;) {
      disturb(static_cast<int>(dice_.below(cuts_.size())));
      // Often shorter than the path timeout, so that one failure comes during the recovery from another.
      bed_.pass_time(std::min<Duration>(1ms * dice_.below(dice_.one_of({200, 600, 2000})), end - read_clock()));
      // Or else the rails might all be out for most of the time, with nothing in flight to lose.
      if (dice_.chance(15) && std::ranges::count(cuts_, std::optional<Cut>()) > 0) await_motion();
    }
    admit(false);
    for (int rail = 0; rail < kSetup.rails; ++rail) {
      if (cuts_[rail]) repair(rail);
      bed_.wiring.shape(rail, kSetup.megabits);
    }
    bed_.await(
        "the connections to end", [&] { return std::ranges::all_of(board_->seats, &Board::Seat::vacant); },
        2 * kPatience);
  }

  void repair(int rail) { bed_.wiring.repair(rail, *std::exchange(cuts_[rail], std::nullopt)); }

  void disturb(int rail) {
    if (cuts_[rail]) return repair(rail);
    if (dice_.chance(25)) {
      const auto megabits = dice_.one_of<double>({10, 40, 100, 400});
      bed_.wiring.shape(rail, megabits);
      note(formatted("rail{} has {} Mbit/s", rail, megabits));
      ++speeds_set_;
    } else {
      bed_.wiring.cut(rail, cuts_[rail].emplace(static_cast<Cut>(dice_.below(6))));
      ++cuts_made_;
    }
  }

  void await_motion() {
    const auto has_moved = [since = read_clock()](const Board::Seat& seat) {
      return seat.vacant() || seat.moved.load() > since;
    };
    bed_.await(
        "every connection to move", [&] { return std::ranges::all_of(board_->seats, has_moved); }, 2 * kPatience);
  }

  Usage measure() {
    bed_.on_both([heaps = &*heaps_](Job& job) { (*heaps)[job.side] = heap_in_use(); });
    return {bed_.footprints(), *heaps_};
  }

  void expect_no_growth(const char* when, const Usage& before, const Slack& slack) {
    std::array most = before.footprints;
    for (Footprint& footprint : most) footprint.descriptors += slack.descriptors;
    bed_.await_footprints("descriptors and threads to go", most);
    const Usage after = measure();
    for (const Side side : kSides) {
      const int64_t grown = after.heaps[side] - before.heaps[side];
      report(formatted("{}, the {} went from {} to {} descriptors and {} to {} threads; its heap grew by {} KiB", when,
                       name_of(side), before.footprints[side].descriptors, after.footprints[side].descriptors,
                       before.footprints[side].threads, after.footprints[side].threads, grown / 1024));
      expect(grown <= slack.heap, "{}, the {}'s heap has grown too much", when, name_of(side));
    }
  }

  uint64_t seed_;
  sim::Dice dice_;
  // The hosts share only what is made before them.
  cli::Shared<Board> board_;
  cli::Shared<std::array<int64_t, 2>> heaps_;
  Testbed bed_{kSetup};
  std::array<std::optional<Cut>, kSetup.rails> cuts_;
  size_t cuts_made_ = 0;
  size_t speeds_set_ = 0;
};

TEST(churn_among_random_faults_loses_nothing_and_leaks_nothing) {
  const std::optional<uint64_t> wanted = chosen_number("SOAK_SECONDS");
  const uint64_t seed = chosen_number("TEST_SEED").value_or(1);
  report(formatted("TEST_SEED={}", seed));
  Trials trials;
  trials.may_sample = !wanted;
  for (int mode = 0; mode < kModes; ++mode) {
    trials.add(mode, "", [=] {
      mallopt(M_PERTURB, 0x5A);  // So that a use of freed memory shows at once.
      Soak(seed * kModes + mode).run(wanted ? Duration(1s) * *wanted / kModes : 5s);
    });
  }
  // Side by side for long, they would starve each other of CPU.
  trials.run(wanted ? 1 : kModes);
}

}  // namespace
}  // namespace braid::test
