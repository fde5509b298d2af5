// Two hosts on their rails. The test directs them from a third process, so that its commands never hold up a job.
#pragma once

#include <deque>
#include <functional>

#include "functional/failover/harness/host.h"
#include "functional/failover/harness/trials.h"

namespace braid::test {

using namespace std::chrono_literals;

struct Setup {
  int rails = 2;
  bool crossed = false;
  double megabits = 160;
  const char* nics = "rail0+rail1";
  const char* west_nics = nullptr;  ///< If they differ.
  /// Small by default, so that a message has several chunks and yet crosses a modest rail in a moment.
  const char* chunk_size = "64K";
  Duration path_timeout = 1s;
  Duration peer_timeout = 120s;
  void (*rewire)(const Wiring&) = nullptr;  ///< Runs before the hosts start.
};

class Testbed {
 public:
  explicit Testbed(const Setup& setup);

  Host& host(Side side) { return hosts_[side]; }

  /// These return when the action is done. See Host::order.
  template <class Action>
  void on(Side side, const Action& action) {
    host(side).order(action);
    await_orders();
  }
  template <class Action>
  void on_both(const Action& action) {
    for (Host& each : hosts_) each.order(action);
    await_orders();
  }

  /// Fails the trial if a host fails, or if it takes so long that it must be a hang. `what` completes the sentence
  /// "gave up waiting for ...". Under a sanitizer it waits four times as long.
  void await(const char* what, const std::function<bool()>& ready, Duration patience = 30s);
  void pass_time(Duration time);

  /// Connects, and waits for traffic on every stream. Pauses count from then on.
  void start(const Load& load);
  /// Waits until every stream has finished all that it has open now, and more.
  void await_traffic(Duration patience = 30s);
  /// Waits until the rail carries this share of what each host of `load` receives. Returns how long it took.
  Duration await_share(const Load& load, int rail, double least);
  /// Waits until a host has reported that the rail is down.
  void await_failure(int rail);
  /// Waits until a return of the rail has been reported for each failure.
  void await_return(int rail);
  /// Cuts and repairs rails in quick succession. All are whole on return.
  void cut_at_random(uint32_t seed, int cuts);
  /// Waits until neither host has more than this.
  void await_footprints(const char* what, const std::array<Footprint, 2>& most);
  /// Receives everything that has been sent, and leaves the streams idle.
  void drain(Duration patience = 30s);
  /// Drains, closes, and has both processes exit cleanly.
  void finish();
  void dismiss();

  std::array<Footprint, 2> footprints() const { return {hosts_[kEast].footprint(), hosts_[kWest].footprint()}; }
  Duration longest_pause() const;
  size_t count_warnings(std::string_view words) const;
  /// With a shortened path timeout, a machine that holds the trial up is an excuse.
  void expect_no_failover() const;

  const Wiring wiring;

 private:
  void await_orders();

  Duration path_timeout_;
  std::deque<Host> hosts_;
};

}  // namespace braid::test
