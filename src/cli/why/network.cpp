// Finds the NICs, links and hosts that are down or slow.
#include <algorithm>
#include <cmath>

#include "cli/median.h"
#include "cli/say.h"
#include "cli/units.h"
#include "cli/why/account.h"
#include "cli/why/locate.h"

namespace braid::cli::why {
namespace {

using stats::Cause;
using stats::RailState;

/// The rails of a dead NIC fall one by one, and hosts report at slightly different times. So a rail counts as down
/// only after this silence, and an answer clears a NIC only if it came well after that silence began.
constexpr double kSettledSeconds = 2.5;
constexpr double kLaterSeconds = 1.5;
/// The rails of a peer that is unused for so long are not tried again, and a speed this old may no longer hold.
constexpr double kUnusedSeconds = 10;
constexpr double kOldSpeedSeconds = 60;

/// A rail is slow below these shares of the speed of another to the same peer, or of its communicator's median. Loads
/// and routes differ between ranks, so the second is lower. With no other slow rail to back it, half the share counts.
constexpr double kShareOfSibling = 0.6;
constexpr double kShareOfMedian = 1.0 / 3;
constexpr size_t kFewestForMedian = 6;

/// One rail, as one of its ends sees it.
struct Sighting {
  BadRail ends;
  const Process* process;
  const Peer* peer;
  const Rail* rail;

  double silence() const { return rail->silence.value_or(HUGE_VAL); }
  bool used_within(double time) const { return peer->wait > 0 || peer->troubled() || peer->idle.value_or(0) < time; }
};

class NetworkJudge {
 public:
  NetworkJudge(const Evidence& evidence, Account& account) : evidence_(evidence), account_(account) {
    // A peer that was never reached has no rails, so its host stands in for a NIC.
    static const Rail none{.state = RailState::down};
    for (const Process& process : evidence.processes) {
      if (!process.current()) continue;
      for (const Peer& peer : process.peers) {
        const bool has_down = std::ranges::count(peer.rails, RailState::down, &Rail::state) > 0;
        if (peer.cause == Cause::unreachable && !has_down) all_.push_back(sighting(process, peer, none));
        if (peer.cause == Cause::blocked && !has_down) blocked_.push_back(sighting(process, peer, none));
        for (const Rail& rail : peer.rails)
          if (rail.state >= RailState::up) all_.push_back(sighting(process, peer, rail));
      }
    }
  }

  void judge() {
    judge_outages();
    for (const Location& location : locate_among(blocked_, {nics_.size(), Standing::unproved}))
      add("blocked", location, "lets the control link through, but no data", "its MTU and any firewall");
    account_.stuck |= !blocked_.empty();
    judge_flapping();
    judge_speeds();
  }

 private:
  Sighting sighting(const Process& process, const Peer& peer, const Rail& rail) {
    const auto number_of = [&](const std::string& host, const std::string& nic) {
      const auto [entry, added] = numbers_.try_emplace({host, nic}, nics_.size());
      if (added) nics_.push_back({host, nic});
      return entry->second;
    };
    return {{number_of(process.host, rail.nic), number_of(evidence_.processes[peer.process].host, rail.peer_nic)},
            &process,
            &peer,
            &rail};
  }

  static std::vector<Location> locate_among(const std::vector<Sighting>& bad, const std::vector<Standing>& standings) {
    std::vector<BadRail> rails(bad.size());
    std::ranges::transform(bad, rails.begin(), &Sighting::ends);
    return locate(rails, standings);
  }

  std::string name_of(size_t nic) const {
    return nics_[nic].host + (nics_[nic].nic.empty() ? "" : "/" + nics_[nic].nic);
  }

  /// `what` follows the place's name, and `check` is what to check there.
  void add(std::string_view kind, Location location, const std::string& what, const std::string& check = "") {
    std::ranges::sort(location.nics, {}, [&](size_t nic) { return std::tie(nics_[nic].host, nics_[nic].nic); });
    std::vector<std::string> names(location.nics.size());
    std::ranges::transform(location.nics, names.begin(), [&](size_t nic) { return name_of(nic); });
    const auto finding = [&](std::string_view scope, const char* title, const char* usual_check) -> Finding& {
      return account_.faults.emplace_back(
          Finding{kind, scope,
                  formatted("{} {} {}. Check {}.", title, some_of(names), what, check.empty() ? usual_check : check)});
    };
    const Place& first = nics_[location.nics.front()];
    if (names.size() > 2) {
      finding("network", "The network between", "the switches and routes that they share");
    } else if (names.size() == 2) {
      Finding& link = finding("link", "The link between", "both ends, and the switches and routes between them");
      link.place = first;
      link.far_end = nics_[location.nics.back()];
    } else if (first.nic.empty()) {
      finding("host", "Host", "its NICs, routes and firewall").place = first;
    } else {
      finding("nic", "NIC", "it with `braid doctor`, and its cable and switch port").place = first;
    }
  }

  void doubt_stranger(const std::string& host) {
    std::set<std::string> callers;
    for (const Sighting& one : all_)
      if (nics_[one.ends.to].host == host) callers.insert(one.process->name());
    account_.doubts.push_back(
        formatted("A peer has never been reached by {}, and its host is known only as {}. See the "
                  "logs of those ranks, and look for a host that they have in common.",
                  some_of({callers.begin(), callers.end()}), host));
  }

  void add_host(const std::string& host) {
    if (evidence_.vague.contains(host)) return doubt_stranger(host);
    const auto excuse = evidence_.excuses.find(host);
    const std::string message =
        evidence_.answered.contains(host)
            ? formatted("Host {} is cut off: it runs, but its peers cannot reach it. Check its NICs and their switch.",
                        host)
            : formatted(
                  "Host {} is down: its peers cannot reach it, and it has not answered{}. Check its console and power.",
                  host, excuse != evidence_.excuses.end() ? formatted(" (\"{}\")", excuse->second) : "");
    account_.faults.push_back({"down", "host", message, {host}});
  }

  std::vector<Standing> standings_in_outage(const std::vector<Sighting>& down) const {
    std::vector<double> answered(nics_.size(), HUGE_VAL);
    std::vector<double> fell(nics_.size(), kOldSpeedSeconds);
    std::vector<bool> unreachable(nics_.size());
    for (const Sighting& one : all_)
      for (const size_t nic : {one.ends.from, one.ends.to})
        if (one.rail->state != RailState::down) answered[nic] = std::min(answered[nic], one.silence());
    for (const Sighting& one : down) {
      for (const size_t nic : {one.ends.from, one.ends.to}) fell[nic] = std::min(fell[nic], one.silence());
      if (one.peer->cause == Cause::unreachable) unreachable[one.ends.to] = true;
    }
    std::vector<Standing> standings(nics_.size(), Standing::unproved);
    for (size_t nic = 0; nic < nics_.size(); ++nic) {
      const auto& [host, name] = nics_[nic];
      if (evidence_.linkless.contains({host, name}))
        standings[nic] = Standing::broken;
      else if (answered[nic] + kLaterSeconds < fell[nic])
        standings[nic] = Standing::sound;
      else if (unreachable[nic] && !evidence_.answered.contains(host))
        standings[nic] = evidence_.excuses.contains(host) ? Standing::broken : Standing::absent;
    }
    return standings;
  }

  void judge_outages() {
    std::vector<Sighting> down;
    std::vector<Sighting> recent;
    std::set<size_t> settled;
    for (const Sighting& one : all_) {
      if (one.rail->state != RailState::down) continue;
      const bool is_recent = one.silence() < kSettledSeconds && one.peer->cause != Cause::unreachable;
      (is_recent ? recent : down).push_back(one);
      if (!is_recent) settled.insert({one.ends.from, one.ends.to});
    }
    // Hosts that reported a little earlier have seen less of the same outage.
    std::ranges::copy_if(recent, std::back_inserter(down), [&](const Sighting& one) {
      return settled.contains(one.ends.from) || settled.contains(one.ends.to);
    });
    const std::vector<Standing> standings = standings_in_outage(down);
    std::erase_if(down, [&](const Sighting& one) {
      return !one.used_within(kUnusedSeconds) && standings[one.ends.from] == Standing::sound &&
             standings[one.ends.to] == Standing::sound;
    });
    if (down.empty() && !recent.empty())
      account_.doubts.push_back(formatted("The rail from {} to {} has only just gone down. Ask again in a few seconds.",
                                          name_of(recent[0].ends.from), name_of(recent[0].ends.to)));

    std::set<std::string> reached;
    for (size_t nic = 0; nic < nics_.size(); ++nic)
      if (standings[nic] == Standing::sound) reached.insert(nics_[nic].host);
    std::set<std::string> hosts;
    for (const Location& location : locate_among(down, standings)) {
      const auto any = [&](auto holds) {
        return std::ranges::any_of(location.rails, [&](size_t rail) { return holds(down[rail].peer->cause); });
      };
      const bool stops = any([](Cause cause) { return cause == Cause::unreachable || cause == Cause::blocked; });
      account_.stuck |= stops;
      const auto& [host, nic] = nics_[location.nics.front()];
      const bool alone = location.nics.size() == 1;
      if (alone && !reached.contains(host) && any([](Cause cause) { return cause == Cause::unreachable; }))
        hosts.insert(host);
      else
        add("down", location,
            formatted("is down{}, and {}", alone && evidence_.linkless.contains({host, nic}) ? " with no link" : "",
                      stops ? "the traffic has no other way" : "other rails carry the traffic"));
    }
    std::erase_if(account_.faults,
                  [&](const Finding& fault) { return fault.scope == "nic" && hosts.contains(fault.place.host); });
    for (const std::string& host : hosts) add_host(host);
  }

  /// A NIC is sound unless nearly all its rails are bad, or nearly all in one direction.
  std::vector<Standing> standings_by_share(const std::vector<Sighting>& bad, const std::vector<Sighting>& all) const {
    using Tally = std::vector<std::array<size_t, 2>>;
    const auto tally = [&](const std::vector<Sighting>& sightings) {
      Tally out_and_in(nics_.size());
      for (const Sighting& one : sightings) {
        ++out_and_in[one.ends.from][0];
        ++out_and_in[one.ends.to][1];
      }
      return out_and_in;
    };
    const Tally part = tally(bad);
    const Tally whole = tally(all);
    const auto nearly_all = [](size_t some, size_t of) { return some >= 2 && 4 * some >= 3 * of; };
    std::vector<Standing> standings(nics_.size(), Standing::sound);
    for (size_t nic = 0; nic < nics_.size(); ++nic)
      if (nearly_all(part[nic][0], whole[nic][0]) || nearly_all(part[nic][1], whole[nic][1]) ||
          nearly_all(part[nic][0] + part[nic][1], whole[nic][0] + whole[nic][1]))
        standings[nic] = Standing::unproved;
    return standings;
  }

  std::vector<Sighting> working(double used_within) const {
    std::vector<Sighting> chosen;
    std::ranges::copy_if(all_, std::back_inserter(chosen), [&](const Sighting& one) {
      return one.rail->state != RailState::down && one.used_within(used_within);
    });
    return chosen;
  }

  void judge_flapping() {
    const std::vector<Sighting> used = working(kUnusedSeconds);
    std::vector<Sighting> held = used;
    std::erase_if(held, [](const Sighting& one) { return one.rail->state != RailState::held; });
    for (const Location& location : locate_among(held, standings_by_share(held, used)))
      add("flapping", location, "keeps failing, and is left out for a while");
  }

  /// For each rail, its speed as a share of that at which it would count as slow, and the speed that it should have.
  static std::vector<std::pair<double, double>> compare_speeds(const std::vector<Sighting>& timed) {
    // NICs may differ by design. One that has negotiated a lower speed is held to that of its namesakes.
    std::map<std::string_view, std::vector<double>> claims;
    for (const Sighting& one : timed) claims[one.rail->nic].push_back(std::max(one.rail->megabits, 1.0));
    for (auto& [nic, megabits] : claims) megabits = {median_of(megabits)};
    const auto claim = [&](const Sighting& one) { return claims[one.rail->nic].front(); };
    const auto group = [](const Sighting& one) {
      return std::pair<std::string_view, std::string_view>(one.process->job, one.peer->communicator);
    };

    std::map<const Peer*, double> best;
    std::map<decltype(group(timed.front())), std::vector<double>> usual;
    for (const Sighting& one : timed) {
      best[one.peer] = std::max(best[one.peer], one.rail->speed / claim(one));
      usual[group(one)].push_back(one.rail->speed / claim(one));
    }
    for (auto& [key, speeds] : usual) speeds = {speeds.size() >= kFewestForMedian ? median_of(speeds) : 0};

    std::vector<std::pair<double, double>> results;
    for (const Sighting& one : timed) {
      const double sibling = best[one.peer] * claim(one);
      const double median = usual[group(one)].front() * claim(one);
      results.emplace_back(one.rail->speed / std::max(kShareOfSibling * sibling, kShareOfMedian * median),
                           std::max(sibling, median));
    }
    return results;
  }

  void judge_speeds() {
    std::vector<Sighting> timed = working(kOldSpeedSeconds);
    std::erase_if(timed, [](const Sighting& one) { return one.rail->speed <= 0 || one.peer->troubled(); });
    const std::vector<std::pair<double, double>> compared = compare_speeds(timed);
    std::vector<Sighting> slow;
    for (size_t i = 0; i < timed.size(); ++i)
      if (compared[i].first < 1) slow.push_back(timed[i]);
    const std::vector<Standing> standings = standings_by_share(slow, timed);

    slow.clear();
    std::vector<double> expected;
    for (size_t i = 0; i < timed.size(); ++i) {
      const auto [from, to] = timed[i].ends;
      const bool backed = standings[from] != Standing::sound || standings[to] != Standing::sound;
      if (compared[i].first >= (backed ? 1 : 0.5)) continue;
      slow.push_back(timed[i]);
      expected.push_back(compared[i].second);
    }
    for (const Location& location : locate_among(slow, standings)) {
      std::vector<double> has;
      std::vector<double> should;
      for (const size_t rail : location.rails) {
        has.push_back(slow[rail].rail->speed);
        should.push_back(expected[rail]);
      }
      add("slow", location,
          formatted("is slow: it moves {} where others move {}", in_units(median_of(has), "B/s"),
                    in_units(median_of(should), "B/s")));
    }
  }

  const Evidence& evidence_;
  Account& account_;
  std::vector<Place> nics_;
  std::map<std::pair<std::string, std::string>, size_t> numbers_;
  std::vector<Sighting> all_;      ///< Rails that are up, held or down.
  std::vector<Sighting> blocked_;  ///< Between hosts, where no rail is down and yet data does not pass.
};

}  // namespace

void judge_network(const Evidence& evidence, Account& account) { NetworkJudge(evidence, account).judge(); }

}  // namespace braid::cli::why
