#include "functional/failover/harness/testbed.h"

#include <algorithm>
#include <cstdlib>
#include <random>

namespace braid::test {
namespace {

constexpr Duration kTick = 10ms;

void set_time(const char* setting, Duration time) { setenv(setting, formatted("{}ms", time / 1ms).c_str(), 1); }

}  // namespace

Testbed::Testbed(const Setup& setup) : wiring(setup.rails, setup.crossed), path_timeout_(setup.path_timeout) {
  for (int rail = 0; rail < setup.rails; ++rail) wiring.shape(rail, setup.megabits);
  if (setup.rewire != nullptr) setup.rewire(wiring);
  set_time("BRAID_PATH_TIMEOUT", setup.path_timeout);
  set_time("BRAID_PEER_TIMEOUT", setup.peer_timeout);
  setenv("BRAID_CHUNK_SIZE", setup.chunk_size, 1);
  setenv("BRAID_WORKER_SPIN", "10us", 1);
  const auto [east, west] = cli::Channel::pair();
  hosts_.emplace_back(kEast, setup.nics, wiring, east);
  hosts_.emplace_back(kWest, setup.west_nics != nullptr ? setup.west_nics : setup.nics, wiring, west);
  note("the rails are up");
  on_both([](Job& /*job*/) {});
  note("the plugins are loaded");
}

void Testbed::await(const char* what, const std::function<bool()>& ready, Duration patience) {
  for (const Time deadline = read_clock() + (sanitized() ? 4 : 1) * patience;; nap(kTick)) {
    // Asked first, so that whatever a host wrote before it became ready is collected.
    const bool done = ready();
    for (Host& each : hosts_) each.watch();
    if (done) return;
    expect(read_clock() < deadline, "gave up waiting for {}", what);
  }
}

void Testbed::await_orders() {
  await("a host to carry out an order", [&] { return std::ranges::none_of(hosts_, &Host::busy); });
}

void Testbed::pass_time(Duration time) {
  const Time end = read_clock() + time;
  await(
      "the clock", [&] { return read_clock() >= end; }, time + 1h);
}

void Testbed::start(const Load& load) {
  on_both([load](Job& job) { job.open(load); });
  note("the streams are connected");
  await_traffic();
  on_both([](Job& job) { job.release(); });
  // Trials that start together starve each other.
  forget_starvation();
  note("traffic flows");
}

void Testbed::await_traffic(Duration patience) {
  // The lap that is under way may have only old requests left.
  const std::array goals{host(kEast).gauges().laps + 2, host(kWest).gauges().laps + 2};
  const auto lapped = [&](const Host& each) { return each.gauges().laps >= goals[each.side]; };
  await(
      "traffic on every stream", [&] { return std::ranges::all_of(hosts_, lapped); }, patience);
}

Duration Testbed::await_share(const Load& load, int rail, double least) {
  const auto count = [&](Side side) {
    std::array<double, 2> own_and_all{0, 0};
    for (int each = 0; each < wiring.rails(); ++each) {
      const auto bytes = static_cast<double>(wiring.bytes_received(side, each));
      own_and_all[0] += each == rail ? bytes : 0;
      own_and_all[1] += bytes;
    }
    return own_and_all;
  };
  const auto has_share = [&] {
    const std::array before{count(kEast), count(kWest)};
    pass_time(250ms);
    bool enough = true;
    for (const Side side : kSides) {
      if (!(side == kEast ? load.eastward : load.westward)) continue;
      const auto [own, all] = count(side);
      const double carried = own - before[side][0];
      const double total = all - before[side][1];
      note(formatted("rail{} brought the {} {:.0f} of {:.0f} kB", rail, name_of(side), carried / 1e3, total / 1e3));
      enough = enough && carried > kLarge && carried >= least * total;
    }
    return enough;
  };
  const Time began = read_clock();
  await("the rail to carry its share", has_share);
  return read_clock() - began;
}

void Testbed::await_failure(int rail) {
  await("the failure to be reported", [&] { return count_warnings(formatted("/rail{} is down", rail)) > 0; });
}

void Testbed::await_return(int rail) {
  await("a return to be reported for each failure", [&] {
    return count_warnings(formatted("/rail{} is back", rail)) == count_warnings(formatted("/rail{} is down", rail));
  });
}

void Testbed::cut_at_random(uint32_t seed, int cuts) {
  std::mt19937 dice(seed);
  const auto rails = static_cast<size_t>(wiring.rails());
  std::vector<std::optional<Cut>> state(rails);
  const auto toggle = [&](size_t rail) {
    std::optional<Cut>& cut = state[rail];
    if (cut) {
      wiring.repair(static_cast<int>(rail), *std::exchange(cut, std::nullopt));
    } else {
      wiring.cut(static_cast<int>(rail), cut.emplace(static_cast<Cut>(dice() % 5)));
      --cuts;
    }
  };
  while (cuts > 0) {
    toggle(dice() % rails);
    // Often shorter than the path timeout, so that one failure comes during the recovery from another.
    pass_time(1ms * (dice() % 160));
    // Or else the rails might all be out for most of the time, with nothing in flight to lose.
    if (dice() % 24 == 0 && std::ranges::count(state, std::optional<Cut>()) > 0) await_traffic();
  }
  for (size_t rail = 0; rail < rails; ++rail) {
    if (state[rail]) toggle(rail);
  }
}

void Testbed::await_footprints(const char* what, const std::array<Footprint, 2>& most) {
  for (const Side side : kSides) {
    const auto show = [&](const char* label, const Footprint& footprint) {
      note(formatted("the {} {} {} descriptors and {} threads", name_of(side), label, footprint.descriptors,
                     footprint.threads));
    };
    show("has", host(side).footprint());
    show("may have", most[side]);
    const auto fits = [&] {
      const Footprint now = host(side).footprint();
      return now.descriptors <= most[side].descriptors && now.threads <= most[side].threads;
    };
    await(what, [&, late = read_clock() + 20s] { return fits() || read_clock() > late; });
    if (fits()) continue;
    wiring.shell(side, formatted("ls -l /proc/{}/fd >&2; ss -tanie >&2", host(side).pid()));
    await(what, fits, 10s);
  }
}

void Testbed::drain(Duration patience) {
  on_both([](Job& job) { job.wind_down(); });
  await(
      "the last messages", [&] { return host(kEast).gauges().settled && host(kWest).gauges().settled; }, patience);
}

void Testbed::finish() {
  drain();
  dismiss();
}

void Testbed::dismiss() {
  for (Host& each : hosts_) each.dismiss();
  await("the hosts to exit", [&] { return std::ranges::none_of(hosts_, &Host::running); });
}

Duration Testbed::longest_pause() const {
  return std::max(hosts_[kEast].gauges().longest_pause.load(), hosts_[kWest].gauges().longest_pause.load());
}

size_t Testbed::count_warnings(std::string_view words) const {
  return hosts_[kEast].warnings_with(words).size() + hosts_[kWest].warnings_with(words).size();
}

void Testbed::expect_no_failover() const {
  for (const Host& each : hosts_) {
    for (const std::string& line : each.warnings_with("is down")) {
      if (path_timeout_ < Setup().path_timeout || sanitized()) fail_unless_held_up("a false alarm: " + line);
      fail_test("a false alarm: " + line);
    }
  }
}

}  // namespace braid::test
