// The report of `braid stats` for people.
#include "base/text.h"

#include <algorithm>

#include "cli/say.h"
#include "cli/stats/report.h"
#include "cli/who.h"

namespace braid::cli {
namespace {

constexpr size_t kShownPeers = 8;
/// Counters are posted five times a second.
constexpr double kStaleSeconds = 2;

std::string in_units(double amount, const char* unit) {
  const char* prefix = " kMGTPE";
  for (; amount >= 999.5 && prefix[1] != '\0'; ++prefix) amount /= 1000;
  return *prefix == ' ' ? formatted("{:.0f} {}", amount, unit) : formatted("{:.3g} {}{}", amount, *prefix, unit);
}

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
  std::string wait;
};

bool troubled(const PeerReport& peer) { return peer.record.state != stats::PeerState::up || peer.failovers > 0; }

void add_peer(std::vector<Row>& rows, const PeerReport& peer, bool all) {
  rows.push_back({"to " + name_of(peer.record.who), peer.state, columns_of(peer.sent), columns_of(peer.received),
                  std::to_string(peer.failovers),
                  peer.wait ? formatted("{:.1f} s, {}", peer.wait->seconds, peer.wait->kind) : ""});
  for (const RailReport& rail : peer.rails) {
    if (!all && (!troubled(peer) || (rail.standby && rail.sent.bytes == 0))) continue;
    rows.push_back({formatted("  {} -> {}{}", rail.nic, rail.peer_nic, rail.standby ? " (standby)" : ""), rail.state,
                    columns_of(rail.sent), "", std::to_string(rail.failovers)});
    for (size_t i = 0; all && i < rail.paths.size(); ++i)
      rows.push_back({formatted("    path {}", i), "", columns_of(rail.paths[i])});
  }
}

std::vector<Row> rows_of(const StationReport& station, bool all) {
  const auto heading = [](const char* what) { return formatted("{:>9} {:>10}", what, "rate"); };
  std::vector<Row> rows{{"", "state", heading("sent"), heading("received"), "failovers", "oldest request"}};
  for (const NicReport& nic : station.nics)
    if (all || !nic.standby || nic.sent.bytes + nic.received.bytes + nic.failovers > 0)
      rows.push_back({nic.name + (nic.standby ? " (standby)" : ""), nic.state, columns_of(nic.sent),
                      columns_of(nic.received), std::to_string(nic.failovers)});
  std::vector<const PeerReport*> peers;
  peers.reserve(station.peers.size());
  for (const PeerReport& peer : station.peers) peers.push_back(&peer);
  if (!all && peers.size() > kShownPeers) {
    std::ranges::stable_sort(peers, std::greater(), [](const PeerReport* peer) {
      return std::pair(troubled(*peer), peer->wait ? peer->wait->seconds : -1);
    });
    peers.resize(kShownPeers);
  }
  for (const PeerReport* peer : peers) add_peer(rows, *peer, all);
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
  const std::vector<Row> rows = rows_of(station, all);
  size_t width = 0;
  for (const Row& row : rows) width = std::max(width, row.name.size());
  for (const Row& row : rows) {
    std::string& line = lines.emplace_back(formatted("  {:{}}  {:10} {:20} {:20} {:>10}  {}", row.name, width,
                                                     row.state, row.sent, row.received, row.failovers, row.wait));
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
