#include "cli/stats/report.h"

#include <algorithm>

#include "base/format.h"

namespace braid::cli {
namespace {

using stats::RailState;

constexpr std::array kPeerStates{"connecting", "up", "stalled", "failed"};
constexpr std::array kRailStates{"idle", "connecting", "up", "held", "down"};

double seconds_between(int64_t first_ns, int64_t last_ns) {
  return std::max(seconds(Duration(last_ns - first_ns)), 0.0);
}

/// One station at two moments. What did not exist at the first had counted nothing.
class Comparison {
 public:
  Comparison(const stats::StationView& now, const stats::StationView* before) : now_(now), before_(before) {}

  NicReport nic(size_t index) const {
    const stats::NicCounts& counts = now_.nics.at(index);
    const stats::NicCounts earlier = before_ != nullptr ? before_->nics.at(index) : stats::NicCounts();
    return {now_.origin.nics.at(index).text(),
            index >= now_.origin.own_nic_count,
            nic_state(index),
            flow(counts.sent_bytes, earlier.sent_bytes),
            flow(counts.received_bytes, earlier.received_bytes),
            counts.failovers};
  }

  PeerReport peer(const stats::PeerView& peer) const {
    const stats::PeerView& earlier = earlier_view(peer);
    PeerReport report{peer, kPeerStates.at(static_cast<size_t>(peer.state)),
                      flow(peer.traffic.sent_bytes, earlier.traffic.sent_bytes),
                      flow(peer.traffic.received_bytes, earlier.traffic.received_bytes)};
    if (const stats::OpenRequest& request = peer.oldest; request.kind != stats::RequestKind::none)
      report.wait = {request.kind == stats::RequestKind::send ? "send" : "receive",
                     seconds_between(request.posted_ns, now_.taken_ns), request.bytes, request.tag};
    for (size_t i = 0; i < peer.rails.size(); ++i) {
      report.rails.push_back(rail(peer.rails[i], i < earlier.rails.size() ? earlier.rails[i] : stats::RailView()));
      report.failovers += peer.rails[i].failovers;
    }
    return report;
  }

 private:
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
                      rail.failovers};
    for (size_t i = 0; i < rail.paths.size(); ++i)
      report.paths.push_back(flow(rail.paths[i], i < earlier.paths.size() ? earlier.paths[i] : 0));
    return report;
  }

  /// A NIC that reaches anyone is up: the fault of its other rails then lies further on.
  const char* nic_state(size_t index) const {
    bool down = false;
    for (const stats::PeerView& peer : now_.peers) {
      for (const stats::RailView& rail : peer.rails) {
        if (rail.nic != index) continue;
        if (rail.state == RailState::up || rail.state == RailState::held) return "up";
        down |= rail.state == RailState::down;
      }
    }
    return down ? "down" : "idle";
  }

  const stats::StationView& now_;
  const stats::StationView* before_;
};

}  // namespace

const PeerReport* StationReport::awaited() const {
  const auto found =
      std::ranges::max_element(peers, {}, [](const PeerReport& peer) { return peer.wait ? peer.wait->seconds : -1; });
  return found != peers.end() && found->wait ? &*found : nullptr;
}

std::string StationReport::communicator() const {
  return origin.communicator != 0 ? formatted("{:#x}", origin.communicator) : "";
}

StatsReport make_stats_report(const stats::Boards& boards, const stats::Boards& before, Time now) {
  StatsReport report{.closed_processes = boards.closed_processes};
  for (const stats::StationView& station : boards.stations) {
    const auto earlier = std::ranges::find_if(before.stations, [&](const stats::StationView& other) {
      return other.pid == station.pid && other.origin.alias == station.origin.alias;
    });
    const Comparison comparison(station, earlier != before.stations.end() ? &*earlier : nullptr);
    StationReport& made = report.stations.emplace_back(
        StationReport{station.origin, station.pid, seconds_between(station.taken_ns, now.time_since_epoch().count())});
    for (size_t nic = 0; nic < station.origin.nic_count; ++nic) made.nics.push_back(comparison.nic(nic));
    for (const stats::PeerView& peer : station.peers) made.peers.push_back(comparison.peer(peer));
  }
  return report;
}

}  // namespace braid::cli
