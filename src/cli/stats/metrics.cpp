// The report of `braid stats` in Prometheus' text format.
#include <algorithm>
#include <map>

#include "base/format.h"
#include "base/text.h"
#include "cli/json_text.h"
#include "cli/stats/report.h"

namespace braid::cli {
namespace {

/// Without control characters, a JSON string is also a label's value: valid UTF-8, with `\` and `"` escaped.
std::string label(const char* name, const std::string& value) {
  return value.empty() ? "" : formatted(",{}={}", name, dump_line(printable(value)));
}

std::string label(const char* name, int64_t number) { return number < 0 ? "" : label(name, std::to_string(number)); }

/// A metric's samples must stand together.
class Families {
 public:
  template <class Number>
  void add(std::string_view name, const char* help, const std::string& labels, Number value) {
    std::string& text = families_[name];
    if (text.empty())
      text = formatted("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, name.ends_with("_total") ? "counter" : "gauge");
    text += formatted("{}{{{}}} {}\n", name, labels.substr(1), value);
  }

  std::string text() const {
    std::string all;
    for (const auto& [name, text] : families_) all += text;
    return all;
  }

 private:
  std::map<std::string_view, std::string> families_;
};

void add_nic(Families& out, const NicReport& nic, const std::string& of_station) {
  const std::string labels = of_station + label("nic", nic.name);
  out.add("braid_nic_sent_bytes_total", "Payload sent through the NIC.", labels, nic.sent.bytes);
  out.add("braid_nic_received_bytes_total", "Payload received through the NIC.", labels, nic.received.bytes);
  out.add("braid_nic_failovers_total", "Times that a rail of the NIC was reported down.", labels, nic.failovers);
  out.add("braid_nic_state", "1, with the NIC's state as a label.", labels + label("state", nic.state), 1);
  for (size_t state = 0; state < nic.rails.size(); ++state)
    out.add("braid_nic_rails", "The NIC's rails in each state.", labels + label("state", kRailStates.at(state)),
            nic.rails.at(state));
  out.add("braid_nic_speed_bytes_per_second", "The median speed of the NIC's rails while they are busy, or 0.", labels,
          nic.speed.value_or(0));
}

void add_rail(Families& out, const RailReport& rail, const std::string& of_peer) {
  const std::string labels = of_peer + label("nic", rail.nic) + label("peer_nic", rail.peer_nic);
  out.add("braid_rail_sent_bytes_total", "Payload sent between the two NICs.", labels, rail.sent.bytes);
  out.add("braid_rail_failovers_total", "Times that the rail was reported down.", labels, rail.failovers);
  out.add("braid_rail_state", "1, with the rail's state as a label.", labels + label("state", rail.state), 1);
  for (size_t i = 0; i < rail.paths.size(); ++i)
    out.add("braid_path_sent_bytes_total", "Payload sent as chunks on one stream or queue pair.",
            labels + label("path", std::to_string(i)), rail.paths[i].bytes);
}

void add_peer(Families& out, const PeerReport& peer, const std::string& of_station) {
  const stats::PeerRecord& record = peer.record;
  const std::string labels = of_station + label("peer", record.number) + label("peer_host", record.who.host.text()) +
                             label("peer_rank", record.who.rank);
  out.add("braid_peer_sent_bytes_total", "Bytes of finished sends.", labels, peer.sent.bytes);
  out.add("braid_peer_received_bytes_total", "Bytes of finished receives.", labels, peer.received.bytes);
  out.add("braid_peer_sent_messages_total", "Finished sends.", labels, record.traffic.sent_messages);
  out.add("braid_peer_received_messages_total", "Buffers of finished receives.", labels,
          record.traffic.received_messages);
  out.add("braid_peer_failovers_total", "Times that a rail to the peer was reported down.", labels, peer.failovers);
  out.add("braid_peer_state", "1, with the peer's state as a label.", labels + label("state", peer.state), 1);
  out.add("braid_peer_oldest_request_seconds", "How long the oldest open request has waited, or 0.", labels,
          peer.wait ? peer.wait->seconds : 0);
  for (const RailReport& rail : peer.rails) add_rail(out, rail, labels);
}

/// What its peers add up to. Every series is there from the start, so that a counter's first step is seen.
void add_station(Families& out, const StationReport& station, const std::string& labels) {
  out.add("braid_station_age_seconds", "The age of the station's counters. It grows while the process does not run.",
          labels, station.age);
  out.add("braid_station_idle_seconds", "The time since the last send or receive was posted, or 0.", labels,
          station.idle().value_or(0));
  const PeerReport* awaited = station.awaited();
  out.add("braid_station_oldest_request_seconds", "How long the oldest open request to any peer has waited, or 0.",
          labels, awaited != nullptr && awaited->wait ? awaited->wait->seconds : 0);
  for (const std::string_view state : kPeerStates)
    out.add("braid_station_peers", "The peers in each state.", labels + label("state", std::string(state)),
            std::ranges::count(station.peers, state, &PeerReport::state));
  for (size_t i = 1; i < kCauses.size(); ++i) {
    const std::string of_cause = labels + label("cause", kCauses.at(i));
    out.add("braid_station_troubled_peers", "The peers that are stalled, or have failed a request, by the cause.",
            of_cause, std::ranges::count(station.peers, std::string_view(kCauses.at(i)), &PeerReport::cause));
    if (i < station.stalls.size())
      out.add("braid_station_stalls_total", "Times that a peer stalled, by the cause.", of_cause, station.stalls.at(i));
  }
}

}  // namespace

std::string stats_metrics(const StatsReport& report, bool brief) {
  Families out;
  for (const StationReport& station : report.stations) {
    const stats::Origin& origin = station.origin;
    const std::string labels = label("host", origin.who.host.text()) + label("job_id", origin.job.text()) +
                               label("rank", origin.who.rank) + label("pid", station.pid) +
                               label("station", origin.station) + label("communicator", station.communicator()) +
                               label("device", origin.who.device.text());
    add_station(out, station, labels);
    for (const NicReport& nic : station.nics) add_nic(out, nic, labels);
    if (brief) continue;
    for (const PeerReport& peer : station.peers) add_peer(out, peer, labels);
  }
  return out.text();
}

}  // namespace braid::cli
