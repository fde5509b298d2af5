#include "core/session/counters.h"

namespace braid {
namespace {

stats::Who who_is(const Identity& identity) {
  return {stats::Name::of(identity.host), decltype(stats::Who::device)::of(identity.device), identity.pid,
          identity.rank};
}

stats::PeerState state_of(const Peer& peer) {
  using enum stats::PeerState;
  if (peer.failure()) return failed;
  if (!peer.ready()) return connecting;
  return peer.stalled() ? stalled : up;
}

stats::RailState state_of(const Rail& rail, const Peer& peer) {
  using enum stats::RailState;
  if (peer.failure()) return idle;
  if (rail.up()) return rail.held() ? held : up;
  if (!rail.wanted()) return idle;
  return rail.reported() ? down : connecting;
}

stats::PeerRecord record_of(const Peer& peer) {
  stats::PeerRecord record{
      .who = who_is(peer.identity()),
      .traffic = peer.traffic,
      .number = peer.number(),
      .connections = static_cast<uint16_t>(std::min<size_t>(peer.connections().size(), UINT16_MAX)),
      .rail_count = static_cast<uint8_t>(peer.rails().size()),
      .state = state_of(peer)};
  if (const auto request = peer.connections().oldest_request())
    record.oldest = {request->posted.time_since_epoch().count(), request->bytes, request->tag,
                     request->connection->sends() ? stats::RequestKind::send : stats::RequestKind::receive};
  return record;
}

void add_rail(const Rail& rail, const Peer& peer, stats::Snapshot& snapshot) {
  const Rail::Counts& counts = rail.counts();
  snapshot.add(stats::RailRecord{.remote_nic = stats::Name::of(peer.identity().nics[rail.nics().remote].name),
                                 .sent_bytes = counts.sent_bytes,
                                 .failovers = counts.failovers,
                                 .nic = static_cast<uint8_t>(rail.nics().local),
                                 .path_count = static_cast<uint8_t>(counts.paths.size()),
                                 .standby = rail.standby(),
                                 .state = state_of(rail, peer)});
  for (const uint64_t sent : counts.paths) snapshot.add(sent);
}

}  // namespace

stats::Origin origin_of(const Local& local) {
  const Identity& identity = local.identity();
  stats::Origin origin{.who = who_is(identity),
                       .backend = decltype(origin.backend)::of(identity.backend),
                       .nic_count = static_cast<uint32_t>(identity.nics.size()),
                       .own_nic_count = static_cast<uint32_t>(identity.own_nics().size()),
                       .alias = identity.alias};
  for (size_t i = 0; i < identity.nics.size(); ++i) origin.nics.at(i) = stats::Name::of(identity.nics[i].name);
  return origin;
}

void take_record(Peer& peer) {
  peer.record.clear();
  peer.record.add(record_of(peer));
  for (size_t i = 0; i < peer.rails().size(); ++i) add_rail(peer.rails()[i], peer, peer.record);
}

}  // namespace braid
