#include "ofi/drain.h"

#include <thread>

#include "base/changed.h"

namespace braid::ofi {
namespace {

using namespace std::chrono_literals;

/// A drain ends when nothing has completed for this long. Those that follow at once have had that time too.
constexpr Duration kQuietTime = 200ms;
constexpr Duration kShortQuietTime = 20ms;

}  // namespace

Drain::Drain(const std::vector<std::shared_ptr<NicEndpoints>>& nics, const Profile& profile, const Config& config,
             ProgressLock& lock)
    : nics_(nics),
      lock_(lock),
      quiet_time_(std::max(kQuietTime, config.path_timeout / 20)),
      fill_time_(profile.fills_after_close ? config.peer_timeout / 2 : Duration()) {}

bool Drain::run(Endpoint& endpoint, PathId path) {
  if (endpoint.frozen()) return !endpoint.has_posts(path);
  const Time began = read_clock();
  const Duration quiet = began - gave_up_at_ < quiet_time_ ? kShortQuietTime : quiet_time_;
  uint64_t completions = endpoint.completions();
  for (Time stirred = began; endpoint.has_posts(path);) {
    const Time now = read_clock();
    Duration nap{};
    endpoint.cancel_receives(path);
    // The peer may be draining too, and need any of these to make progress.
    for (const auto& nic : nics_)
      for (const Endpoint* other : nic->all()) other->nudge();
    endpoint.reap();
    if (!endpoint.has_posts(path)) break;
    if (changed(completions, endpoint.completions())) stirred = read_clock();
    if (endpoint.duty() == Duty::receiving && now - began < fill_time_ && began - fill_gave_up_at_ > quiet_time_) {
      if (now - began > kShortQuietTime) nap = 1ms;
    } else if (now - stirred > quiet || now - began > 3 * quiet_time_) {
      gave_up_at_ = now;
      if (endpoint.duty() == Duty::receiving) fill_gave_up_at_ = now;
      return false;
    }
    lock_.waiting([&] { nap > Duration() ? std::this_thread::sleep_for(nap) : std::this_thread::yield(); });
  }
  return true;
}

}  // namespace braid::ofi
