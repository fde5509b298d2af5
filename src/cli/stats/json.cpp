// The report of `braid stats` in JSON.
#include "cli/json_text.h"
#include "cli/stats/report.h"

namespace braid::cli {
namespace {

constexpr size_t kBriefPeers = 16;

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json rank_of(const stats::Who& who) { return who.rank != stats::kNoRank ? Json(who.rank) : Json(); }

void add(Json& json, const std::string& direction, const Flow& flow) {
  json[direction + "_bytes"] = flow.bytes;
  json[direction + "_bytes_per_second"] = or_null(flow.rate);
}

Json json_of(const stats::Who& who) {
  return {{"host", who.host.text()},
          {"pid", who.pid != 0 ? Json(who.pid) : Json()},
          {"rank", rank_of(who)},
          {"device", text_or_null(who.device.text())}};
}

Json oldest_request_of(const PeerReport* peer) {
  if (peer == nullptr || !peer->wait) return {};
  return {{"kind", peer->wait->kind},
          {"seconds", peer->wait->seconds},
          {"bytes", peer->wait->bytes},
          {"tag", peer->wait->tag},
          {"waits_for", json_of(peer->record.who)}};
}

Json json_of(const NicReport& nic) {
  Json json{{"name", nic.name},
            {"standby", nic.standby},
            {"state", nic.state},
            {"failovers", nic.failovers},
            {"link", or_null(nic.link)}};
  add(json, "sent", nic.sent);
  add(json, "received", nic.received);
  return json;
}

Json json_of(const RailReport& rail, bool brief) {
  Json json{{"nic", rail.nic},
            {"peer_nic", rail.peer_nic},
            {"standby", rail.standby},
            {"state", rail.state},
            {"failovers", rail.failovers},
            {"silent_seconds", or_null(rail.silence)},
            {"speed_bytes_per_second", or_null(rail.speed)},
            {"megabits", rail.megabits}};
  add(json, "sent", rail.sent);
  if (brief) return json;
  Json& paths = json["paths"] = Json::array();
  for (const Flow& path : rail.paths) add(paths.emplace_back(), "sent", path);
  return json;
}

Json json_of(const PeerReport& peer, bool brief) {
  Json json = json_of(peer.record.who);
  json.update({{"peer", peer.record.number},
               {"state", peer.state},
               {"cause", text_or_null(peer.cause())},
               {"connections", peer.record.connections},
               {"failed_connections", peer.record.failed_connections},
               {"idle_seconds", or_null(peer.idle)},
               {"failovers", peer.failovers},
               {"sent_messages", peer.record.traffic.sent_messages},
               {"received_messages", peer.record.traffic.received_messages}});
  add(json, "sent", peer.sent);
  add(json, "received", peer.received);
  json["oldest_request"] = oldest_request_of(&peer);
  Json& rails = json["rails"] = Json::array();
  for (const RailReport& rail : peer.rails)
    if (!brief || !rail.standby || std::string_view(rail.state) != "idle") rails.push_back(json_of(rail, brief));
  return json;
}

Json json_of(const StationReport& station, bool brief) {
  Json json = json_of(station.origin.who);
  json.update({{"pid", station.pid},
               {"own_pid", station.origin.who.pid},
               {"station", station.origin.station},
               {"job", text_or_null(station.origin.job.text())},
               {"communicator", text_or_null(station.communicator())},
               {"backend", station.origin.backend.text()},
               {"age_seconds", station.age},
               {"idle_seconds", or_null(station.idle())},
               {"peer_count", station.peers.size()},
               {"oldest_request", oldest_request_of(station.awaited())},
               {"nics", Json::array()},
               {"peers", Json::array()}});
  for (const NicReport& nic : station.nics) json["nics"].push_back(json_of(nic));
  for (const PeerReport* peer : station.notable_peers(brief ? kBriefPeers : SIZE_MAX))
    json["peers"].push_back(json_of(*peer, brief));
  return json;
}

}  // namespace

std::string stats_json(const StatsReport& report, bool one_line, bool brief) {
  Json json{{"version", PACKAGE_VERSION}, {"host", report.host}, {"time", report.time}, {"stations", Json::array()}};
  for (const StationReport& station : report.stations) json["stations"].push_back(json_of(station, brief));
  return one_line ? dump_line(json) + "\n" : dump(json);
}

}  // namespace braid::cli
