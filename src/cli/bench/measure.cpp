#include "cli/bench/measure.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "cli/bench/ring.h"

namespace braid::cli {
namespace {

constexpr size_t kMaxRingBytes = size_t{256} << 20U;
/// The thorough batch moves about this much, within the bounds below.
constexpr size_t kThoroughBytes = size_t{16} << 20U;
constexpr size_t kMinThoroughLaps = 2;
constexpr size_t kMaxThoroughMessages = 256;

enum class Traffic { ping_pong, stream };

class Meter {
 public:
  Meter(const CommPair& comms, const Channel& peer, bool leads, const Placement& where, size_t size, size_t depth)
      : peer_(peer),
        leads_(leads),
        thorough_count_(
            std::max(kMinThoroughLaps * depth, std::min(kThoroughBytes / (size + 1), kMaxThoroughMessages))),
        out_(*comms.send, size, depth, where),
        in_(*comms.receive, size, depth, where) {}

  /// Grows the batch until one lasts long enough, and returns that one's time for each message or round trip.
  double seconds_each(Traffic traffic, double wanted) {
    run(traffic, thorough_count_, true);
    for (double count = 2;;) {
      const double elapsed = run(traffic, static_cast<uint64_t>(count), false);
      if (elapsed >= wanted) return elapsed / count;
      // A short batch predicts badly, so only one that was long enough to trust aims at the full time.
      const double aim = elapsed < wanted / 20 ? wanted / 10 : wanted * 1.2;
      count = std::ceil(count * std::min(aim / elapsed, 100.0));
    }
  }

 private:
  /// A stream flows towards the leader, so its clock stops only when the last byte has arrived.
  double run(Traffic traffic, uint64_t count, bool thorough) {
    const bool ping_pong = traffic == Traffic::ping_pong;
    // The two directions differ, so that an echo of one's own message does not pass.
    out_.begin({ping_pong || !leads_ ? count : 0, seed_ + (leads_ ? count : 0), thorough});
    in_.begin({ping_pong || leads_ ? count : 0, seed_ + (leads_ ? 0 : count), thorough});
    seed_ += 2 * count;

    // The follower cannot start before the leader's clock has.
    if (leads_) peer_.receive<char>();
    const auto start = std::chrono::steady_clock::now();
    if (leads_) peer_.send('.');
    if (!leads_) peer_.meet();
    drive(ping_pong ? leads_ : count);
    const Seconds elapsed = std::chrono::steady_clock::now() - start;

    in_.verify_last_lap();
    const double theirs = peer_.swap(elapsed.count());
    return leads_ ? elapsed.count() : theirs;
  }

  /// Sends may run ahead of completed receives by `head_start`.
  void drive(uint64_t head_start) {
    note_step("moving messages");
    while (!out_.finished() || !in_.finished()) {
      bool moved = out_.posted() < in_.completed() + head_start && out_.post();
      moved |= in_.post();
      moved |= out_.reap();
      moved |= in_.reap();
      if (!moved) sched_yield();
    }
  }

  const Channel& peer_;
  bool leads_;
  uint64_t thorough_count_;
  uint64_t seed_ = 1;
  SendRing out_;
  ReceiveRing in_;
};

}  // namespace

Sample measure(const CommPair& comms, const Channel& peer, bool leads, const Placement& where, const Plan& plan,
               size_t size) {
  const size_t most = std::min<size_t>(plan.depth, comms.send->net.max_requests());
  const size_t depth = std::clamp<size_t>(kMaxRingBytes / std::max<size_t>(size, 1), 1, most);
  // The hosts may use different ABI versions, and both rings must be alike.
  Meter meter(comms, peer, leads, where, size, std::clamp<size_t>(peer.swap(depth), 1, depth));
  return {.latency_seconds = meter.seconds_each(Traffic::ping_pong, plan.seconds) / 2,
          .messages_per_second = 1 / meter.seconds_each(Traffic::stream, plan.seconds)};
}

}  // namespace braid::cli
