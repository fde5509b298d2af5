#include "core/failover/watchdog.h"

#include <algorithm>

#include "base/changed.h"
#include "core/session/device_context.h"
#include "core/session/peer.h"

namespace braid {

Duration Watchdog::Silence::observe(bool waiting, uint64_t answers, Time now) {
  if (changed(answers_, answers) || !waiting) since_.reset();
  if (waiting && !since_) since_ = now;
  return since_ ? now - *since_ : Duration();
}

bool Watchdog::answering() const {
  const DeviceContext& context = peer_.context();
  return answered_at_ && context.awake() - *answered_at_ < context.config().path_timeout / 2;
}

bool Watchdog::polling() const {
  const Duration margin = peer_.context().config().path_timeout / 8;
  return answered_at_ && peer_.context().awake() - *answered_at_ <= margin &&
         *answered_at_ - answering_since_ >= margin;
}

void Watchdog::note_answers(Time now) {
  if (!changed(answers_, peer_.channel().answers() + peer_.rails().answers())) return;
  if (!answering()) answering_since_ = now;
  answered_at_ = now;
}

void Watchdog::check_for_death() {
  const auto proof = peer_.channel().proof_of_death(answered_at_);
  if (!proof) return;
  const char* meaning = peer_.ready() ? "has exited, destroyed its communicator or given this end up; see its log"
                                      : "cannot be reached, or its handle is stale; see its log and check BRAID_NICS";
  throw Error(Fault::remote, "{} {} ({})", peer_.identity().host, meaning, *proof);
}

void Watchdog::tick() {
  const DeviceContext& context = peer_.context();
  const Time now = context.awake();
  note_answers(now);
  check_for_death();

  bool connecting = !peer_.ready();
  bool requests = false;
  peer_.for_each<Connection>([&](const Connection& connection) {
    if (connection.failed()) return;
    connecting |= !connection.accepted();
    requests |= connection.busy();
  });
  // Between a fence and the next post the paths are empty, but the wait for delivery goes on.
  bool sending = peer_.outbound().waiting();
  peer_.for_each<Sender>([&](Sender& sender) { sending |= sender.has_chunks_to_post(); });
  waiting_ = connecting || requests || sending || peer_.has_unacknowledged_notes();
  const uint64_t heard = peer_.rails().answers();

  // A process that is stopped on a live host, perhaps for a debugger or a checkpoint, has no deadline.
  const ControlChannel& channel = peer_.channel();
  const bool timed = !peer_.greeted() || !channel.only_host_answers() || answering();
  const uint64_t delivered = peer_.outbound().answers();
  const Sequence acknowledged = peer_.notes().acknowledged();
  const Duration longest = std::max(
      {rails_.observe(timed && waiting_, heard, now), connects_.observe(timed && connecting, peer_.accepts(), now),
       chunks_.observe(timed && sending, delivered, now),
       notes_.observe(timed && peer_.has_unacknowledged_notes(), acknowledged, now),
       packets_.observe(timed && channel.waiting(), channel.answers() + delivered + acknowledged, now)});
  // A path is made only when it has a chunk to carry.
  const bool setting_up = connecting || (sending && answering());
  report_stall(std::max(longest, stall_.observe(waiting_, heard, now)), setting_up);
  if (longest < context.config().peer_timeout) return;
  // No connection may be left to raise the error.
  if (peer_.has_undelivered()) peer_.report_undelivered(diagnosis());
  const char* doing = sending || peer_.has_unacknowledged_notes() || !requests ? "sending" : "receiving";
  throw Error(Fault::remote, "no answer for {:.0f} s while {}; {}, or raise BRAID_PEER_TIMEOUT", seconds(longest),
              connecting ? "connecting" : doing, diagnosis());
}

void Watchdog::report_stall(Duration silence, bool setting_up) {
  DeviceContext& context = peer_.context();
  const Config& config = context.config();
  if (silence < reported_) {
    reported_ = {};
    if (answering()) context.report(formatted("{} and {}: moving again", context.identity().name(), peer_.name()));
  }
  if (silence < std::max(std::min(3 * config.path_timeout, config.peer_timeout / 2), 2 * reported_)) return;
  reported_ = silence;
  if (setting_up) context.raise_shortage();

  if (const auto oldest = peer_.oldest_request())
    context.report(formatted("{}: stalled, the oldest {} has waited {:.1f} s; {}", oldest->connection->name(),
                             oldest->connection->sends() ? "send" : "receive", seconds(context.now() - oldest->posted),
                             diagnosis()));
  else
    context.report(formatted("{} -> {}: stalled, {} has waited {:.1f} s; {}", context.identity().name(), peer_.name(),
                             peer_.has_unacknowledged_notes() ? "the oldest send" : "a connection", seconds(silence),
                             diagnosis()));
}

std::string Watchdog::diagnosis() const {
  const std::string& host = peer_.identity().host;
  if (peer_.channel().only_host_answers() && !answering())
    return formatted("{} is up, but its process is silent; check whether it is stopped or starved of CPU", host);
  if (answering() && peer_.greeted()) {
    const char* error = peer_.outbound().last_error();
    return formatted(
        "{} answers, but data does not get through ({}{}{}); check those NICs, their MTUs, `ulimit -n` and any "
        "firewall",
        host, peer_.rails().describe(), error != nullptr ? "; " : "", error != nullptr ? error : "");
  }
  return formatted("{} cannot be reached ({}); check that it is up, and the NICs, routes and any firewall", host,
                   peer_.greeted() ? peer_.rails().describe() : peer_.channel().trouble());
}

}  // namespace braid
