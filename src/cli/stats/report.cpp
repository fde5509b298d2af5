#include "cli/stats/report.h"

#include <algorithm>
#include <fstream>
#include <map>

#include "base/format.h"
#include "cli/median.h"
#include "host/machine.h"

namespace braid::cli {
namespace {

using stats::RailState;

/// An answer proves that a NIC works only if it came this long after the last one on a rail that is down.
constexpr int64_t kLaterNs = 500'000'000;

double seconds_between(int64_t first_ns, int64_t last_ns) {
  return std::max(seconds(Duration(last_ns - first_ns)), 0.0);
}

/// Asks the sysfs that the process sees, as a container has interfaces of its own.
std::optional<bool> has_link(int pid, const std::string& nic) {
  const size_t colon = std::min(nic.find(':'), nic.size());
  const std::string port = colon < nic.size() ? nic.substr(colon + 1) : "1";
  std::string state;
  // A port's state reads "4: ACTIVE".
  if (std::ifstream(
          formatted("/proc/{}/root/sys/class/infiniband/{}/ports/{}/state", pid, nic.substr(0, colon), port)) >>
      state)
    return state == "4:";
  if (std::ifstream(formatted("/proc/{}/root/sys/class/net/{}/operstate", pid, nic)) >> state && state != "unknown")
    return state == "up";
  return {};
}

bool works(const stats::RailView& rail) { return rail.state == RailState::up || rail.state == RailState::held; }

/// The last answers through each NIC, in any station. The rails of idle peers are not probed, and stay up whatever
/// happens, so their state alone says little.
class NicAnswers {
 public:
  explicit NicAnswers(const stats::Boards& boards) {
    for (const stats::StationView& station : boards.stations) {
      std::array<Latest*, stats::kMostNics> nics{};
      for (size_t nic = 0; nic < station.origin.nic_count; ++nic) nics.at(nic) = &latest_[key(station.origin, nic)];
      for (const stats::PeerView& peer : station.peers) {
        for (const stats::RailView& rail : peer.rails) {
          if (rail.state < RailState::up) continue;
          std::optional<int64_t>& latest = works(rail) ? nics.at(rail.nic)->up_ns : nics.at(rail.nic)->down_ns;
          latest = std::max(latest.value_or(0), rail.heard_ns);
        }
      }
    }
  }

  /// If so, the fault of its other rails lies further on.
  bool reaches_anyone(const stats::Origin& origin, size_t nic) const {
    const auto [up_ns, down_ns] = latest_.at(key(origin, nic));
    return up_ns && (!down_ns || *up_ns - *down_ns > kLaterNs);
  }

 private:
  struct Latest {
    std::optional<int64_t> up_ns;
    std::optional<int64_t> down_ns;
  };

  static std::string key(const stats::Origin& origin, size_t nic) {
    return origin.who.host.text() + "/" + origin.nics.at(nic).text();
  }

  std::map<std::string, Latest> latest_;
};

/// One station at two moments. What did not exist at the first had counted nothing.
class Comparison {
 public:
  Comparison(const NicAnswers& answers, const stats::StationView& now, const stats::StationView* before)
      : answers_(answers), now_(now), before_(before) {}

  NicReport nic(size_t index) const {
    const stats::NicCounts& counts = now_.nics.at(index);
    const stats::NicCounts earlier = before_ != nullptr ? before_->nics.at(index) : stats::NicCounts();
    NicReport report{.name = now_.origin.nics.at(index).text(),
                     .standby = index >= now_.origin.own_nic_count,
                     .sent = flow(counts.sent_bytes, earlier.sent_bytes),
                     .received = flow(counts.received_bytes, earlier.received_bytes),
                     .failovers = counts.failovers};
    report.link = has_link(now_.pid, report.name);
    sum_up_rails(index, report);
    return report;
  }

  PeerReport peer(const stats::PeerView& peer) const {
    const stats::PeerView& earlier = earlier_view(peer);
    PeerReport report{peer, kPeerStates.at(static_cast<size_t>(peer.state)),
                      flow(peer.traffic.sent_bytes, earlier.traffic.sent_bytes),
                      flow(peer.traffic.received_bytes, earlier.traffic.received_bytes)};
    if (const stats::OpenRequest& request = peer.oldest; request.kind != stats::RequestKind::none)
      report.wait = {request.kind == stats::RequestKind::send ? "send" : "receive",
                     seconds_between(request.posted_ns, now_.taken_ns), request.bytes, request.tag};
    report.idle = since(peer.last_post_ns);
    for (size_t i = 0; i < peer.rails.size(); ++i) {
      report.rails.push_back(rail(peer.rails[i], i < earlier.rails.size() ? earlier.rails[i] : stats::RailView()));
      report.failovers += peer.rails[i].failovers;
    }
    return report;
  }

 private:
  std::optional<double> since(int64_t time_ns) const {
    return time_ns != 0 ? std::optional(seconds_between(time_ns, now_.taken_ns)) : std::nullopt;
  }

  Flow flow(uint64_t bytes, uint64_t earlier) const {
    const double elapsed = before_ != nullptr ? seconds_between(before_->taken_ns, now_.taken_ns) : 0;
    if (elapsed == 0 || bytes < earlier) return {bytes};
    return {bytes, static_cast<double>(bytes - earlier) / elapsed};
  }

  const stats::PeerView& earlier_view(const stats::PeerView& peer) const {
    static const stats::PeerView none;
    if (before_ == nullptr) return none;
    const auto found = std::ranges::lower_bound(before_->peers, peer.number, {}, &stats::PeerView::number);
    return found != before_->peers.end() && found->number == peer.number ? *found : none;
  }

  RailReport rail(const stats::RailView& rail, const stats::RailView& earlier) const {
    RailReport report{now_.origin.nics.at(rail.nic).text(),
                      rail.remote_nic.text(),
                      rail.standby != 0,
                      kRailStates.at(static_cast<size_t>(rail.state)),
                      flow(rail.sent_bytes, earlier.sent_bytes),
                      rail.failovers,
                      since(rail.heard_ns),
                      rail.speed != 0 ? std::optional<double>(rail.speed) : std::nullopt,
                      rail.megabits};
    for (size_t i = 0; i < rail.paths.size(); ++i)
      report.paths.push_back(flow(rail.paths[i], i < earlier.paths.size() ? earlier.paths[i] : 0));
    return report;
  }

  void sum_up_rails(size_t index, NicReport& nic) const {
    std::vector<double> speeds;
    bool used = false;
    for (const stats::PeerView& peer : now_.peers) {
      for (const stats::RailView& rail : peer.rails) {
        if (rail.nic != index) continue;
        ++nic.rails.at(static_cast<size_t>(rail.state));
        used |= rail.state >= RailState::up;
        if (works(rail) && rail.speed != 0) speeds.push_back(static_cast<double>(rail.speed));
      }
    }
    if (!speeds.empty()) nic.speed = median_of(speeds);
    nic.state = "idle";
    if (used) nic.state = nic.link != false && answers_.reaches_anyone(now_.origin, index) ? "up" : "down";
  }

  const NicAnswers& answers_;
  const stats::StationView& now_;
  const stats::StationView* before_;
};

}  // namespace

const PeerReport* StationReport::awaited() const {
  const auto found =
      std::ranges::max_element(peers, {}, [](const PeerReport& peer) { return peer.wait ? peer.wait->seconds : -1; });
  return found != peers.end() && found->wait ? &*found : nullptr;
}

std::optional<double> StationReport::idle() const {
  std::optional<double> least;
  for (const PeerReport& peer : peers)
    if (peer.idle && (!least || peer.idle < least)) least = peer.idle;
  return least;
}

std::vector<const PeerReport*> StationReport::notable_peers(size_t most) const {
  std::vector<const PeerReport*> chosen;
  chosen.reserve(peers.size());
  for (const PeerReport& peer : peers) chosen.push_back(&peer);
  if (chosen.size() <= most) return chosen;
  const auto has_rail_down = [](const PeerReport& peer) {
    return std::ranges::count(peer.rails, std::string_view("down"), &RailReport::state) > 0;
  };
  std::ranges::stable_sort(chosen, std::greater(), [&](const PeerReport* peer) {
    return std::tuple(peer->record.cause != stats::Cause::none, has_rail_down(*peer),
                      peer->wait ? peer->wait->seconds : -1, peer->troubled(), peer->record.last_post_ns);
  });
  chosen.resize(most);
  return chosen;
}

std::string communicator_name(uint64_t hash) { return hash != 0 ? formatted("{:#x}", hash) : ""; }

StatsReport make_stats_report(const stats::Boards& boards, const stats::Boards& before, Time now) {
  StatsReport report{.host = host::host_name(),
                     .time = seconds(std::chrono::system_clock::now().time_since_epoch()),
                     .closed_processes = boards.closed_processes};
  const NicAnswers answers(boards);
  for (const stats::StationView& station : boards.stations) {
    const auto earlier = std::ranges::find_if(before.stations, [&](const stats::StationView& other) {
      return other.pid == station.pid && other.origin.alias == station.origin.alias;
    });
    const Comparison comparison(answers, station, earlier != before.stations.end() ? &*earlier : nullptr);
    StationReport& made = report.stations.emplace_back(
        StationReport{station.origin, station.pid, seconds_between(station.taken_ns, now.time_since_epoch().count()),
                      station.stalls});
    for (size_t nic = 0; nic < station.origin.nic_count; ++nic) made.nics.push_back(comparison.nic(nic));
    for (const stats::PeerView& peer : station.peers) made.peers.push_back(comparison.peer(peer));
  }
  return report;
}

}  // namespace braid::cli
