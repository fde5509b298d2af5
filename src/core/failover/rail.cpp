#include "core/failover/rail.h"

#include <algorithm>
#include <array>

#include "base/changed.h"

namespace braid {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestRetry = 2s;
constexpr int kRoundTripsToConnect = 8;
constexpr Duration kLongestConnect = 16s;
/// In path timeouts: how long a rail must stay up for its falls to be forgotten, and its first path may take to make.
constexpr int kForgivenAfter = 60;
constexpr int kLongestSetUp = 16;
/// A rail that fails again is held out, twice as long each time, up to 64 path timeouts.
constexpr int kMostFalls = 7;

/// It starts as no frame of notes does, and can fill the largest of Ethernet's packets.
constexpr auto kPadding = [] {
  std::array<std::byte, 9216> bytes{};
  bytes.fill(std::byte{0xff});
  return bytes;
}();
constexpr uint64_t kPaddingMark = UINT64_MAX;

}  // namespace

Rail::Rail(Remote& remote, ControlChannel& channel, RailEvents& events, size_t number, NicPair nics, bool standby)
    : local_(remote.local()),
      remote_(remote),
      channel_(channel),
      events_(events),
      number_(number),
      nics_(nics),
      nic_counts_(local_.nic_counts[nics.local]),
      standby_(standby),
      epoch_(local_.config().first_sequence),
      question_{channel.their_session(), 0},
      answer_{channel.their_session(), 1},
      may_wait_(standby) {}

bool Rail::held() const {
  return falls_ > 1 && (!up_ || local_.awake() - up_since_ < local_.config().path_timeout * (1 << (falls_ - 1)));
}

Duration Rail::silence() const { return local_.awake() - silent_since_; }

bool Rail::seems_unrouted() const {
  if (has_worked() || neighbours(here(), there())) return false;
  return !path_ || silence() >= std::max(local_.config().ask_after() / 4, kRoundTripsToConnect * channel_.round_trip());
}

std::string Rail::name() const {
  return formatted("{}/{} -> {}/{}", local_.identity().host, here().name, remote_.identity().host, there().name);
}

size_t Rail::padding_bytes() const {
  const auto bytes = std::min<size_t>({here().mtu, there().mtu, kPadding.size()});
  return bytes < NoteStream::kShortestFrame ? 0 : bytes;
}

std::string Rail::cause() const {
  if (narrow_) return formatted("small packets pass, but not those of its MTU, {} bytes", padding_bytes());
  if (has_worked() || neighbours(here(), there())) return cause_;
  return formatted("{}; it needs a route between {} and {}", cause_, to_text(here().ip), to_text(there().ip));
}

void Rail::trace(stats::TraceEvent event) const {
  event.nic = static_cast<uint8_t>(nics_.local);
  event.remote_nic = static_cast<uint8_t>(nics_.remote);
  remote_.trace(event);
}

void Rail::want(bool wanted) {
  if (!changed(wanted_, wanted)) return;
  backoff_ = {};
  if (wanted) {
    silent_since_ = wanted_at_ = local_.awake();
    attempts_ = 0;
    if (!path_) open(epoch_ + 1);
    return;
  }
  close();
  channel_.send(message::RailEnd{number_, ++epoch_});
}

std::unique_ptr<Path> Rail::open_path(Path::Role role, size_t index, PathEvents& events, bool can_wait) {
  try {
    auto path = local_.transport().open_path(role, nics_.local, index, events);
    if (!path) cause_ = "the NIC is down or has lost its address";
    return path;
  } catch (const Error& error) {
    if (!can_wait) throw;
    if (changed(cause_, std::string(error.what())))
      local_.report(formatted("cannot open a path on rail {}: {}", name(), cause_));
    return nullptr;
  }
}

void Rail::open(Epoch epoch) {
  close();
  const Duration timeout = local_.config().path_timeout;
  epoch_ = epoch;
  ++attempts_;
  // This is also how long the new path gets to connect.
  backoff_ = std::clamp(2 * backoff_, timeout / 2, std::max(kLongestRetry, timeout));
  opened_at_ = local_.awake();
  retry_at_ = opened_at_ + backoff_;
  padding_due_ = padding_bytes() > 0;
  path_ = open_path(Path::Role::notes, 0, *this, may_wait_);
  offer();
}

void Rail::offer() {
  offered_ready_ = !path_ || path_->ready();
  channel_.send(message::RailEnd{number_, epoch_, path_ ? path_->address() : PathAddress(), offered_ready_});
}

void Rail::close() {
  // Data calls may run during the fence. They leave a failed path alone.
  if (failure_ == nullptr) failure_ = "it is being closed";
  if (path_) {
    path_->fence();
    if (heard_ && !remote_.failure()) {
      // An error can overtake frames that have arrived, and their sender may not be there to repeat them.
      path_->expect();
      local_.collect();
    }
    narrow_ &= echoed_at_.has_value();
  }
  path_.reset();
  failure_ = nullptr;
  frames_posted_ = frames_received_ = 0;
  connected_ = peer_ready_ = heard_ = up_ = question_due_ = answer_due_ = asked_ = answered_ = false;
  echoed_at_.reset();
  events_.on_closed(*this);
}

void Rail::fall(const char* cause) {
  if (up_ || failure_ != nullptr) cause_ = cause;
  if (up_) {
    const bool forgiven = local_.awake() - up_since_ > kForgivenAfter * local_.config().path_timeout;
    falls_ = forgiven ? 1 : std::min(falls_ + 1, kMostFalls);
    backoff_ = {};
    retry_at_ = local_.awake();
  }
  close();
}

void Rail::on_offer(const message::RailEnd& offer) {
  if (offer.epoch < epoch_ || (offer.epoch == epoch_ && peer_ready_)) return;
  if (offer.address.empty()) {
    epoch_ = offer.epoch;
    return close();
  }
  if (offer.epoch > epoch_) {
    fall("no answer");
    open(offer.epoch);
  }
  if (!path_) return;
  if (!std::exchange(connected_, true)) path_->connect(offer.address);
  peer_ready_ = offer.ready;
  // One end posts first, so that a provider that connects on first use is never asked to by both at once.
  question_due_ |= remote_.leads();
  post_probes();
}

// Until both ends have made their first path, nothing can be sent. With thousands of peers that may take long.
bool Rail::setting_up() const {
  return attempts_ == 1 && path_ && failure_ == nullptr && !(offered_ready_ && peer_ready_) &&
         local_.awake() - wanted_at_ < kLongestSetUp * local_.config().path_timeout;
}

void Rail::resume(Time woke_at) {
  if (up_) silent_since_ = woke_at;
}

// On a congested link a probe can be lost again and again while chunks inch along.
bool Rail::crawls() {
  if (!up_ || silence() < local_.config().path_timeout / 2) return false;
  return grew(moved_, events_.bytes_moved(*this));
}

// Coming up takes several round trips, and on a saturated network each is long.
bool Rail::retry_due() const {
  const Time now = local_.awake();
  const Duration needed = std::min(kRoundTripsToConnect * channel_.round_trip(), kLongestConnect);
  return now >= retry_at_ && (!path_ || now - opened_at_ >= needed);
}

void Rail::report_down() {
  reported_ = true;
  reported_at_ = silent_since_;
  ++counts_.failovers;
  ++nic_counts_.failovers;
  trace(
      {.began_ns = (local_.now() - silence()).time_since_epoch().count(), .kind = stats::TraceEvent::Kind::rail_down});
  local_.report(formatted("rail {} is down ({}); {}. Check both NICs and the network between them", name(), cause(),
                          events_.remedy()));
}

void Rail::watch_packet_size(bool polling) {
  const Duration patience = std::max(local_.config().ask_after(), kRoundTripsToConnect * channel_.round_trip());
  if (up_ || narrow_ || !echoed_at_ || padding_bytes() == 0 || !polling || local_.awake() - *echoed_at_ < patience)
    return;
  narrow_ = true;
  if (reported_)
    local_.report(formatted("rail {} stays out ({}); give every switch port on its way that MTU", name(), cause()));
}

void Rail::tick(const PeerStatus& status) {
  const Time now = local_.awake();
  may_wait_ |= status.reached;
  expect_frames();
  if (setting_up()) {
    silent_since_ = opened_at_ = now;
    retry_at_ = now + backoff_;
  }
  if (changed(answers_seen_, answers_) || (up_ && !status.waiting) || crawls()) silent_since_ = now;
  if (silent_since_ == now) moved_.reset();
  if (failure_ != nullptr) fall(failure_);
  if (path_ && !offered_ready_ && path_->ready()) offer();

  const bool dead = status.polling && silence() >= local_.config().path_timeout;
  if (dead && up_) fall("no answer");
  watch_packet_size(status.polling);
  // An error alone is not reported: every peer that exits causes one. Nor is a standby that never reached the peer.
  if (dead && wanted_ && !reported_ && (has_worked() || (!standby_ && (narrow_ || !events_.dispensable(*this)))))
    report_down();
  if (up_ && std::exchange(reported_, false)) {
    trace({.kind = stats::TraceEvent::Kind::rail_back});
    local_.report(formatted("rail {} is back after {:.1f} s{}", name(), seconds(now - reported_at_),
                            held() ? ", but is held out for a while because it keeps failing" : ""));
  }

  const bool first_try = backoff_ == Duration();
  if (wanted_ && !up_ && retry_due() && (first_try || status.may_retry)) open(epoch_ + 1);
  question_due_ |= up_ && !asked_ && silence() >= local_.config().ask_after();
  post_probes();
}

void Rail::post_probes() {
  if (!peer_ready_ || failure_ != nullptr) return;
  // On the first path the padding leads, which saves a round trip. On later ones small probes do, to show why.
  const bool first_path = epoch_ == local_.config().first_sequence + 1;
  if (padding_due_ && (first_path ? question_due_ || heard_ : answered_))
    padding_due_ = !path_->send_frame(Bytes(kPadding).first(padding_bytes()), NoteStream::kForeignCookie);
  const auto post = [&](Probe& probe) {
    probe.frames = frames_posted_;
    probe.after_padding = padding_due_ ? 0 : 1;
    const bool posted = path_->send_frame(std::as_bytes(std::span(&probe, 1)), NoteStream::kForeignCookie);
    frames_posted_ += posted ? 1 : 0;
    return posted;
  };
  if (answer_due_ && post(answer_)) {
    answer_due_ = false;
    answered_ = true;
  }
  if (question_due_ && post(question_)) {
    question_due_ = false;
    asked_ = true;
  }
}

bool Rail::carry(NoteStream& stream) {
  if (failure_ == nullptr) frames_posted_ += stream.flush(*path_);
  return failure_ == nullptr;
}

void Rail::on_sent(uint32_t cookie) {
  if (failure_ == nullptr && cookie != NoteStream::kForeignCookie) events_.on_frame_sent(cookie);
}

void Rail::on_frame(Bytes frame) {
  static_assert(sizeof(Probe) < NoteStream::kShortestFrame);
  if (frame.size() != sizeof(Probe)) {
    if (Bytes start = frame; !heard_ || take<uint64_t>(start) == kPaddingMark) return;
    ++frames_received_;
    if (!events_.on_frame(frame, *this)) on_error("frames were lost");
    return;
  }
  const Probe probe = *take<Probe>(frame);
  if (probe.session != channel_.session()) return;
  if (probe.frames != frames_received_++) return on_error("frames were lost");
  if (!std::exchange(heard_, true)) question_due_ |= !remote_.leads();
  if (probe.is_answer != 0 && !echoed_at_) echoed_at_ = local_.awake();
  if (probe.is_answer == 0) {
    answer_due_ = true;
  } else if (!up_ && (probe.after_padding == 0 || question_.after_padding == 0)) {
    question_due_ = true;
  } else if (failure_ == nullptr) {
    asked_ = false;
    confirm();
    if (!std::exchange(up_, true)) {
      up_since_ = local_.awake();
      narrow_ = false;
      remote_.alert();
    }
  }
  events_.on_probe();
}

void Rail::on_error(const char* cause) {
  if (failure_ == nullptr) failure_ = cause;
  remote_.alert();
}

}  // namespace braid
