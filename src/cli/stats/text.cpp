// The report of `braid stats` for people.
#include "base/text.h"

#include <algorithm>

#include "cli/say.h"
#include "cli/stats/report.h"
#include "cli/units.h"
#include "cli/who.h"

namespace braid::cli {
namespace {

constexpr size_t kShownPeers = 8;
/// Counters are posted five times a second.
constexpr double kStaleSeconds = 2;

std::string columns_of(const Flow& flow) {
  return formatted("{:>9} {:>10}", in_units(static_cast<double>(flow.bytes), "B"),
                   flow.rate ? in_units(*flow.rate, "B/s") : "-");
}

struct Row {
  std::string name;
  std::string state;
  std::string sent;
  std::string received;
  std::string failovers;
  std::string remark;
};

/// By stats::Cause.
constexpr std::array kMeanings{"",
                               "is stopped: its host answers, and its process does not",
                               "is unreachable: nothing answers on any rail or on the control link",
                               "is blocked: its process answers, and data does not get through",
                               "is gone: it ended, or gave this rank up, without closing its connections",
                               "has closed a connection that this rank still used"};

void add_peer(std::vector<Row>& rows, const PeerReport& peer, bool all) {
  rows.push_back({"to " + name_of(peer.record.who), peer.state, columns_of(peer.sent), columns_of(peer.received),
                  std::to_string(peer.failovers),
                  peer.wait ? formatted("{} open for {:.1f} s", peer.wait->kind, peer.wait->seconds) : ""});
  for (const RailReport& rail : peer.rails) {
    if (!all && (!peer.troubled() || (rail.standby && rail.sent.bytes == 0))) continue;
    rows.push_back({formatted("  {} -> {}{}", rail.nic, rail.peer_nic, rail.standby ? " (standby)" : ""), rail.state,
                    columns_of(rail.sent), "", std::to_string(rail.failovers),
                    rail.speed ? "speed " + in_units(*rail.speed, "B/s") : ""});
    for (size_t i = 0; all && i < rail.paths.size(); ++i)
      rows.push_back({formatted("    path {}", i), "", columns_of(rail.paths[i])});
  }
}

std::vector<Row> rows_of(const StationReport& station, bool all) {
  const auto heading = [](const char* what) { return formatted("{:>9} {:>10}", what, "rate"); };
  std::vector<Row> rows{{"", "state", heading("sent"), heading("received"), "failovers", ""}};
  for (const NicReport& nic : station.nics)
    if (all || !nic.standby || nic.sent.bytes + nic.received.bytes + nic.failovers > 0)
      rows.push_back({nic.name + (nic.standby ? " (standby)" : ""), nic.state, columns_of(nic.sent),
                      columns_of(nic.received), std::to_string(nic.failovers), nic.link == false ? "no link" : ""});
  for (const PeerReport* peer : station.notable_peers(all ? SIZE_MAX : kShownPeers)) add_peer(rows, *peer, all);
  return rows;
}

std::vector<std::string> lines_of(const StationReport& station, bool all) {
  const stats::Origin& origin = station.origin;
  stats::Who who = origin.who;
  who.pid = station.pid;
  std::string title = formatted("{}: {} on {}", name_of(who), who.device.text(), origin.backend.text());
  if (origin.communicator != 0) title += ", communicator " + station.communicator();
  if (const std::string job = origin.job.text(); !job.empty()) title += ", job " + job;
  std::vector<std::string> lines{title};

  if (station.age >= kStaleSeconds)
    lines.push_back(
        formatted("  has not run for {:.0f} s; check whether it is stopped or starved of CPU", station.age));
  if (const PeerReport* peer = station.awaited(); peer != nullptr && peer->wait)
    lines.push_back(formatted("  has waited {:.1f} s for {}, in a {} of {} bytes with tag {}", peer->wait->seconds,
                              name_of(peer->record.who), peer->wait->kind, peer->wait->bytes, peer->wait->tag));
  for (const PeerReport* peer : station.notable_peers(all ? SIZE_MAX : kShownPeers))
    if (const stats::Cause cause = peer->record.cause; cause != stats::Cause::none)
      lines.push_back(formatted("  {} {}", name_of(peer->record.who), kMeanings.at(static_cast<size_t>(cause))));
  const std::vector<Row> rows = rows_of(station, all);
  size_t width = 0;
  for (const Row& row : rows) width = std::max(width, row.name.size());
  for (const Row& row : rows) {
    std::string& line = lines.emplace_back(formatted("  {:{}}  {:10} {:20} {:20} {:>10}  {}", row.name, width,
                                                     row.state, row.sent, row.received, row.failovers, row.remark));
    line.erase(line.find_last_not_of(' ') + 1);
  }
  if (!all && station.peers.size() > kShownPeers)
    lines.push_back(formatted("  and {}; --all lists them", counted(station.peers.size() - kShownPeers, "more peer")));
  return lines;
}

}  // namespace

std::string stats_text(const StatsReport& report, bool all) {
  if (report.stations.empty())
    return formatted("No job on this host has a connection of braid's open{}.\n",
                     report.closed_processes > 0 ? ", unless it is another user's, which only root can see" : "");
  std::string text;
  for (const StationReport& station : report.stations) {
    if (!text.empty()) text += '\n';
    for (const std::string& line : lines_of(station, all)) text += printable(line) + '\n';
  }
  return text;
}

}  // namespace braid::cli
