#include "core/failover/watchdog.h"

#include <algorithm>

#include "base/changed.h"
#include "core/transfer/sender.h"

namespace braid {

Duration Watchdog::Silence::observe(bool waiting, uint64_t answers, Time now) {
  if (changed(answers_, answers) || !waiting) since_.reset();
  if (waiting && !since_) since_ = now;
  return since_ ? now - *since_ : Duration();
}

bool Watchdog::answering() const {
  return answered_at_ && local_.awake() - *answered_at_ < local_.config().path_timeout / 2;
}

bool Watchdog::polling() const {
  const Duration margin = local_.config().path_timeout / 8;
  return answered_at_ && local_.awake() - *answered_at_ <= margin && *answered_at_ - answering_since_ >= margin;
}

void Watchdog::note_answers(Time now) {
  if (!changed(answers_, channel_.answers() + rails_.answers())) return;
  if (!answering()) answering_since_ = now;
  answered_at_ = now;
}

void Watchdog::check_for_death() {
  const auto proof = channel_.proof_of_death(answered_at_);
  if (!proof) return;
  const char* meaning =
      rails_.reached()
          ? "has exited, destroyed its communicator or given this end up; see its log"
          : "cannot be reached, or its handle is stale; see its log, and check BRAID_NICS and any firewall";
  throw Error(Fault::remote, "{} {} ({})", remote_.identity().host, meaning, *proof);
}

void Watchdog::tick() {
  const Time now = local_.awake();
  note_answers(now);
  check_for_death();

  bool connecting = !rails_.reached();
  bool requests = false;
  connections_.for_each<Connection>([&](const Connection& connection) {
    if (connection.failed()) return;
    connecting |= !connection.accepted();
    requests |= connection.busy() || connection.awaits_last_frames();
  });
  // Between a fence and the next post the paths are empty, but the wait for delivery goes on.
  bool sending = outbound_.waiting();
  connections_.for_each<Sender>([&](Sender& sender) { sending |= sender.has_chunks_to_post(); });
  waiting_ = connecting || requests || sending || notes_.has_unacknowledged();
  const uint64_t heard = rails_.answers();

  // A process that is stopped on a live host, perhaps for a debugger or a checkpoint, has no deadline.
  const bool timed = !remote_.greeted() || !channel_.only_host_answers() || answering();
  const uint64_t delivered = outbound_.answers();
  const Sequence acknowledged = notes_.acknowledged();
  const Duration longest = std::max(
      {on_rails_.observe(timed && waiting_, heard, now), on_connects_.observe(timed && connecting, accepts_, now),
       on_chunks_.observe(timed && sending, delivered, now),
       on_notes_.observe(timed && notes_.has_unacknowledged(), acknowledged, now),
       on_packets_.observe(timed && channel_.waiting(), channel_.answers() + delivered + acknowledged, now)});
  // A path is made only when it has a chunk to carry.
  const bool setting_up = connecting || (sending && answering());
  report_stall(std::max(longest, stall_.observe(waiting_, heard, now)), setting_up);
  if (longest < local_.config().peer_timeout) return;
  // No connection may be left to raise the error.
  if (notes_.has_undelivered()) remote_.report_undelivered(diagnosis());
  const char* doing = sending || notes_.has_unacknowledged() || !requests ? "sending" : "receiving";
  throw Error(Fault::remote, "no answer for {:.0f} s while {}; {}, or raise BRAID_PEER_TIMEOUT", seconds(longest),
              connecting ? "connecting" : doing, diagnosis());
}

void Watchdog::report_stall(Duration silence, bool setting_up) {
  const Config& config = local_.config();
  if (silence < reported_) {
    reported_ = {};
    if (answering()) local_.report(formatted("{} and {}: moving again", local_.identity().name(), remote_.name()));
  }
  if (silence < std::max(std::min(3 * config.path_timeout, config.peer_timeout / 2), 2 * reported_)) return;
  reported_ = silence;
  if (setting_up) local_.raise_shortage();

  if (const auto oldest = connections_.oldest_request())
    local_.report(formatted("{}: stalled, the oldest {} has waited {:.1f} s; {}", oldest->connection->name(),
                            oldest->connection->sends() ? "send" : "receive", seconds(local_.now() - oldest->posted),
                            diagnosis()));
  else
    local_.report(formatted("{} -> {}: stalled, {} has waited {:.1f} s; {}", local_.identity().name(), remote_.name(),
                            notes_.has_unacknowledged() ? "the oldest send" : "a connection", seconds(silence),
                            diagnosis()));
}

std::string Watchdog::diagnosis() const {
  const std::string& host = remote_.identity().host;
  if (channel_.only_host_answers() && !answering())
    return formatted("{} is up, but its process is silent; check whether it is stopped or starved of CPU", host);
  if (answering() && remote_.greeted()) {
    const char* error = outbound_.last_error();
    return formatted(
        "{} answers, but data does not get through ({}{}{}); check those NICs, their MTUs, `ulimit -n` and any "
        "firewall",
        host, rails_.describe(), error != nullptr ? "; " : "", error != nullptr ? error : "");
  }
  return formatted("{} cannot be reached ({}); check that it is up, and the NICs, routes and any firewall", host,
                   remote_.greeted() ? rails_.describe() : channel_.trouble());
}

}  // namespace braid
