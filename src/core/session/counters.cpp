#include "core/session/counters.h"

#include <numeric>

#include "base/changed.h"

namespace braid {
namespace {

using stats::Cause;
using Kind = stats::TraceEvent::Kind;

/// The time of a smaller message is mostly latency, and says little of a rail's speed.
constexpr uint64_t kTimedBytes = 64 << 10;
/// Each new call to a stopped process forgets for a moment that its host took the last one.
constexpr Duration kHostMemory = std::chrono::seconds(1);
constexpr Duration kLongestUnseenPost = std::chrono::seconds(1);

int64_t ns_of(Time time) { return time.time_since_epoch().count(); }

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

Cause cause_of_stall(Peer& peer) {
  const Local& local = peer.local();
  if (peer.channel().only_host_answers()) peer.history.host_answered_at = local.now();
  if (!peer.stalled()) return Cause::none;
  if (peer.answering() && peer.greeted()) return Cause::blocked;
  const bool host_answers = local.now() - peer.history.host_answered_at < kHostMemory;
  return host_answers ? Cause::stopped : Cause::unreachable;
}

/// A peer that was given up for its silence keeps the cause of that.
void update_cause(Peer& peer) {
  Cause& cause = peer.history.cause;
  if (!peer.failure()) {
    const bool was_fine = std::exchange(cause, cause_of_stall(peer)) == Cause::none;
    if (was_fine && cause != Cause::none) ++peer.local().stalls.at(static_cast<size_t>(cause));
  } else if (cause == Cause::stopped) {
    cause = Cause::none;
  }
}

// The core calls a rail down only while the peer answers by another way, as only then is there one to move to.
stats::RailState state_of(const Rail& rail, const Peer& peer) {
  using enum stats::RailState;
  const Cause cause = peer.history.cause;
  if (cause == Cause::unreachable && (!rail.standby() || rail.up())) return down;
  if (peer.failure()) return cause != Cause::none && rail.reported() ? down : idle;
  if (rail.up()) return rail.held() ? held : up;
  if (!rail.wanted()) return idle;
  return rail.reported() ? down : connecting;
}

stats::PeerRecord record_of(const Peer& peer) {
  stats::PeerRecord record{
      .who = who_is(peer.identity()),
      .traffic = peer.traffic,
      .last_post_ns = ns_of(peer.posted_at),
      .number = peer.number(),
      .connections = static_cast<uint16_t>(std::min<size_t>(peer.connections().size(), UINT16_MAX)),
      .rail_count = static_cast<uint8_t>(peer.rails().size()),
      .state = state_of(peer),
      .cause = peer.history.cause};
  if (const auto request = peer.connections().oldest_request())
    record.oldest = {ns_of(request->posted), request->bytes, request->tag,
                     request->connection->sends() ? stats::RequestKind::send : stats::RequestKind::receive};
  peer.connections().for_each<Connection>([&](const Connection& connection) {
    if (!connection.has_lost_requests()) return;
    ++record.failed_connections;
    if (record.cause == Cause::none) record.cause = connection.cause();
  });
  return record;
}

void update_rails(Peer& peer) {
  stats::PeerHistory& history = peer.history;
  const Time now = peer.local().now();
  const stats::Traffic before = std::exchange(history.traffic, peer.traffic);
  const uint64_t messages = peer.traffic.sent_messages - before.sent_messages;
  const bool large = messages > 0 && (peer.traffic.sent_bytes - before.sent_bytes) / messages >= kTimedBytes;
  // One-sided transfers do not post through NCCL's calls.
  if (messages > 0 && now - peer.posted_at > kLongestUnseenPost) peer.posted_at = now;
  history.rails.resize(peer.rails().size());
  for (size_t i = 0; i < history.rails.size(); ++i) {
    const Rail& rail = peer.rails()[i];
    stats::RailHistory& past = history.rails[i];
    // A peer probes again only once it has been answered, so its frames too show that the rail works.
    const bool probed = changed(past.frames, rail.frames_received()) && rail.up();
    if (changed(past.answers, rail.answers()) || probed) past.heard_at = now;
    // It may have worked for as long as nobody asked, so other answers of that time say nothing about its NICs.
    if (state_of(rail, peer) == stats::RailState::down && past.heard_at != Time() &&
        rail.silence() >= peer.local().config().path_timeout)
      past.heard_at = std::max(past.heard_at, now - rail.silence());
    const Rail::Counts& counts = rail.counts();
    past.meter.add(std::reduce(counts.paths.begin(), counts.paths.end()), counts.busy_by(now), large);
  }
}

stats::RailRecord record_of(const Rail& rail, const Peer& peer) {
  const Rail::Counts& counts = rail.counts();
  const stats::RailHistory& past = peer.history.rails[rail.number()];
  return {.remote_nic = stats::Name::of(peer.identity().nics[rail.nics().remote].name),
          .sent_bytes = counts.sent_bytes,
          .heard_ns = ns_of(past.heard_at),
          .speed = past.meter.speed(),
          .megabits = static_cast<uint64_t>(std::max(rail.megabits(), 0)),
          .failovers = counts.failovers,
          .nic = static_cast<uint8_t>(rail.nics().local),
          .path_count = static_cast<uint8_t>(counts.paths.size()),
          .standby = rail.standby(),
          .state = state_of(rail, peer)};
}

/// Traces what has changed. While messages move it repeats the rails, as they push older events out of the file.
void trace_state(Peer& peer, const stats::PeerRecord& record) {
  stats::PeerHistory& history = peer.history;
  Local& local = peer.local();
  const stats::OpenRequest& oldest = record.oldest;
  const bool waits =
      oldest.kind != stats::RequestKind::none && Duration(ns_of(local.now()) - oldest.posted_ns) >= stats::kTracePeriod;
  const bool new_wait = changed(history.traced_wait_ns, waits ? oldest.posted_ns : 0);
  if (changed(history.traced_cause, history.cause) || new_wait)
    peer.trace({.began_ns = history.traced_wait_ns,
                .bytes = static_cast<uint32_t>(oldest.bytes),
                .tag = oldest.tag,
                .kind = Kind::peer_state,
                .chunk = static_cast<uint8_t>(waits ? oldest.kind : stats::RequestKind::none),
                .state = static_cast<uint8_t>(history.cause)});
  if ((waits || peer.stalled()) && local.now() - local.traced_waiting_at >= stats::kTracePeriod / 2) {
    local.traced_waiting_at = local.now();
    peer.trace({.kind = Kind::still_waiting});
  }

  if (peer.failure()) return;
  const bool repeat = local.now() - history.traced_at >= stats::kTracePeriod &&
                      changed(history.traced_messages, peer.traffic.sent_messages + peer.traffic.received_messages);
  if (repeat) history.traced_at = local.now();
  for (size_t i = 0; i < history.rails.size(); ++i) {
    const stats::RailRecord rail = record_of(peer.rails()[i], peer);
    if (!changed(history.rails[i].traced, rail.state) && (!repeat || rail.state == stats::RailState::idle)) continue;
    peer.rails()[i].trace({.began_ns = rail.heard_ns,
                           .bytes = static_cast<uint32_t>(std::min<uint64_t>(rail.speed / 1000, UINT32_MAX)),
                           .tag = static_cast<int32_t>(rail.megabits),
                           .kind = Kind::rail_state,
                           .state = static_cast<uint8_t>(rail.state)});
  }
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
  update_cause(peer);
  update_rails(peer);
  const stats::PeerRecord record = record_of(peer);
  if (peer.traced()) trace_state(peer, record);
  peer.record.clear();
  peer.record.add(record);
  for (size_t i = 0; i < peer.rails().size(); ++i) {
    peer.record.add(record_of(peer.rails()[i], peer));
    for (const uint64_t sent : peer.rails()[i].counts().paths) peer.record.add(sent);
  }
}

}  // namespace braid
