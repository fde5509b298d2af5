#include "core/failover/outbound.h"

#include <algorithm>

#include "base/changed.h"
#include "base/log.h"
#include "core/transfer/sender.h"

namespace braid {
namespace {

using namespace std::chrono_literals;

/// In path timeouts. A path can die alone, as when a firewall forgets it, but far more often it is only slow.
constexpr int kFirstPatience = 8;
constexpr int kMostTolerance = 64;
/// How long a path may lag at first, where it can take a new route without a fence.
constexpr Duration kQuickTolerance = 20ms;
constexpr Duration kLongestBackoff = 200ms;
constexpr Duration kPacePeriod = 5ms;
/// A peer with one path on each rail is judged by its share of the traffic each time that it has been sent this much.
constexpr uint64_t kWideningBytes = 32 << 20;

}  // namespace

Outbound::Outbound(Remote& remote, ControlChannel& channel, Rails& rails, const Connections& connections)
    : local_(remote.local()),
      remote_(remote),
      channel_(channel),
      rails_(rails),
      connections_(connections),
      epoch_(local_.config().first_sequence),
      next_route_(static_cast<uint32_t>(local_.random_name())),
      tolerance_(kQuickTolerance),
      patience_(kFirstPatience * local_.config().path_timeout) {}

void Outbound::open() {
  if (state_ == State::closed) state_ = State::failed;
}

bool Outbound::waiting() const {
  return in_flight_ > 0 || state_ == State::failed || state_ == State::fencing ||
         std::ranges::any_of(ends_, &End::refused);
}

std::optional<size_t> Outbound::pick(size_t length) {
  if (state_ == State::dormant) {
    state_ = State::failed;
    remote_.alert();
  }
  return state_ == State::up && !draining_ ? scheduler_.pick(length) : std::nullopt;
}

std::optional<size_t> Outbound::named(Epoch epoch, size_t path) const {
  if (state_ != State::up || draining_ || epoch != epoch_ || path >= ends_.size() || !scheduler_.has_room(path))
    return {};
  return path;
}

bool Outbound::post(size_t path, const Chunk& chunk) {
  End& end = ends_[path];
  end.refused = !end.path->send_chunk(chunk);
  if (end.refused) return false;
  scheduler_.on_posted(path, chunk.bytes.size(), local_.now());
  end.rail.counts().begin_chunk(local_.now());
  ++in_flight_;
  ++posted_;
  if (remote_.traced()) end.trace(stats::TraceEvent::Kind::chunk_posted, chunk.cookie, chunk.bytes.size());
  return true;
}

Outbound::End::End(Outbound& outbound, size_t position, Rail& on, size_t place_on_rail)
    : owner(outbound), index(position), rail(on), place(place_on_rail), rail_epoch(on.epoch()) {
  if (std::vector<uint64_t>& sent = rail.counts().paths; sent.size() <= place) sent.resize(place + 1);
}

void Outbound::End::trace(stats::TraceEvent::Kind kind, uint32_t cookie, size_t length) const {
  rail.trace({.bytes = static_cast<uint32_t>(length),
              .tag = static_cast<int32_t>(cookie),
              .connection = static_cast<uint16_t>(Sender::connection_of(cookie)),
              .kind = kind,
              .path = static_cast<uint8_t>(index),
              .chunk = Sender::chunk_of(cookie)});
}

void Outbound::End::on_sent(uint32_t cookie) {
  Local& local = owner.local_;
  auto& sender = static_cast<Sender&>(*local.connections.at(Sender::connection_of(cookie)));
  const size_t length = sender.length_of(cookie);
  owner.scheduler_.on_sent(index, length, local.now());
  sender.on_sent(cookie, index);
  rail.count_sent(length);
  rail.counts().paths[place] += length;
  rail.counts().end_chunk(local.now());
  owner.sent_bytes_ += length;
  local.chunk_bytes_sent += length;
  if (owner.remote_.traced()) trace(stats::TraceEvent::Kind::chunk_delivered, cookie, length);
  --owner.in_flight_;
  ++owner.answers_;
  owner.backoff_ = {};
  owner.last_error_ = nullptr;
  if (const Duration timeout = local.config().path_timeout; std::exchange(silence, {}) < timeout)
    owner.patience_ = kFirstPatience * timeout;
  rail.confirm();
}

void Outbound::End::on_error(const char* cause) {
  if (error == nullptr) error = cause;
  if (owner.state_ == State::failed || owner.state_ == State::closed) return;
  owner.remote_.alert();
  owner.state_ = State::failed;
  owner.cause_ = owner.last_error_ = cause;
  owner.routes_[index] = owner.next_route_++;
}

void Outbound::close() {
  // Data calls may run during a fence, and must post nothing.
  state_ = State::closed;
  for (End& end : ends_)
    if (end.path) end.path->fence();
  if (in_flight_ > 0) local_.collect();
  if (in_flight_ > 0 && !local_.config().fences && !remote_.failure()) give_up_chunks();
  if (in_flight_ > 0) remote_.trace({.kind = stats::TraceEvent::Kind::paths_closed});
  for (End& end : ends_) end.rail.counts().drop_chunks(local_.now());
  ends_.clear();
  in_flight_ = 0;
  draining_ = false;
  connections_.for_each<Sender>([](Sender& sender) { sender.on_paths_closed(); });
}

void Outbound::give_up_chunks() {
  const auto lost = std::ranges::find_if(ends_, [&](const End& end) { return !scheduler_.idle(end.index); });
  const std::string path = lost->rail.name();
  const char* cause = lost->error != nullptr ? lost->error : "it was closed after another failed or was aborted";
  connections_.for_each<Sender>([&](Sender& sender) { sender.on_chunks_lost(path, cause); });
}

void Outbound::retire(const char* cause) {
  close();
  state_ = State::failed;
  cause_ = cause;
}

// A receiver that aborts may close the paths of all its peers again and again, for as long as they rebuild them.
void Outbound::on_lost(const message::PathsLost& lost) {
  if (lost.epoch != epoch_ || state_ == State::dormant) return;
  const bool reconciled = state_ == State::up && !look_again_at_;
  retire("the receiver closed them");
  if (reconciled && posted_ == posted_before_ && local_.identity().mover == Mover::write) state_ = State::dormant;
}

void Outbound::tick() {
  const bool fences = local_.config().fences;
  watch_paths();
  reroute_laggard();
  measure_share();
  follow_threads();
  // A loss that is final must be told at once.
  if (!fences && state_ == State::failed && in_flight_ > 0) retire(cause_);
  draining_ = !fences && state_ == State::up && rails_.chosen().any() && outdated();
  if (draining_ && in_flight_ > 0) return;
  // With no rail to move to, the old paths are left to recover if they can.
  if (rails_.chosen().none() || !rails_.settled() || local_.awake() < retry_at_) return;
  if ((state_ == State::up || state_ == State::fencing) && outdated())
    cause_ = used_rails_ == rails_.chosen() && paths_per_rail_ != paths_for(used_rails_.count())
                 ? "the traffic needs more"
                 : "the working NICs changed";
  else if (state_ != State::failed)
    return;
  if (cause_ != nullptr)
    log::info("rebuilding the paths {} -> {} ({})", local_.identity().name(), remote_.name(), cause_);
  close();
  rebuild();
}

void Outbound::watch_paths() {
  const Duration elapsed = local_.awake() - std::exchange(ticked_, local_.awake());
  const Duration timeout = local_.config().path_timeout;
  for (End& end : ends_) {
    const bool owes = std::exchange(end.refused, false) || !scheduler_.idle(end.index);
    // A transport backs off during an outage, so a path may stay silent long after its rail is back. A delivery does
    // not clear it: that may be of a chunk from before the outage.
    end.suspect |= end.rail.silence() >= timeout;
    const bool crawling = end.silence >= timeout / 2 && grew(end.moved, end.path->bytes_moved());
    answers_ += crawling ? 1 : 0;
    if (end.silence < timeout / 2) end.moved.reset();
    const Duration before = end.silence;
    if (!owes || crawling)
      end.silence = {};
    else if (end.rail.up() && end.rail.silence() < timeout / 2)
      end.silence += elapsed;
    if (const Duration long_wait = timeout * 3 / 4; before < long_wait && end.silence >= long_wait) end.rail.doubt();
    if (end.silence < (end.suspect ? timeout : patience_) || state_ != State::up || !local_.config().fences) continue;
    if (!end.suspect) patience_ *= 2;
    end.on_error("one was silent");
  }
}

void Outbound::reroute_laggard() {
  if (state_ != State::up) return;
  const Duration timeout = local_.config().path_timeout;
  const auto path = scheduler_.laggard(tolerance_);
  if (!path) return;
  End& end = ends_[*path];
  if (local_.awake() - std::exchange(rerouted_at_, local_.awake()) > 2 * kMostTolerance * timeout)
    tolerance_ = kQuickTolerance;
  if (end.path->steer(next_route_)) {
    routes_[*path] = next_route_++;
    scheduler_.forget(*path);
    tolerance_ += tolerance_ / 4;
  } else if (tolerance_ < timeout) {
    tolerance_ = timeout;
  } else {
    tolerance_ *= 2;
    end.on_error("one was much slower than the others, and takes a new route");
  }
  tolerance_ = std::min(tolerance_, kMostTolerance * timeout);
}

void Outbound::measure_share() {
  if (wide_ || sent_bytes_ < kWideningBytes) return;
  const uint64_t all = local_.chunk_bytes_sent - std::exchange(context_bytes_, local_.chunk_bytes_sent);
  wide_ = std::exchange(sent_bytes_, 0) * local_.config().wide_peers >= all;
}

void Outbound::follow_threads() {
  const Config& config = local_.config();
  scheduler_.start_from(local_.transport().serial ? config.serial.first_paths : config.first_paths);
}

size_t Outbound::paths_for(size_t rails) const {
  return wide_ ? std::min(local_.config().paths_per_pair, kMaxPaths / rails) : 1;
}

std::optional<uint64_t> Outbound::take_pace(size_t path) {
  if (used_rails_.count() < 2 || local_.now() < ends_[path].tell_at) return {};
  ends_[path].tell_at = local_.now() + kPacePeriod;
  return scheduler_.pace(path);
}

uint64_t Outbound::bytes_moved(const Rail& rail) const {
  uint64_t sum = 0;
  for (const End& end : ends_) sum += &end.rail == &rail ? end.path->bytes_moved() : 0;
  return sum;
}

// A rail that was lost and found again may have taken these paths with it.
bool Outbound::outdated() const {
  if (look_again_at_ && local_.awake() >= *look_again_at_ && state_ == State::up) return true;
  return used_rails_ != rails_.chosen() || paths_per_rail_ != paths_for(used_rails_.count()) ||
         std::ranges::any_of(ends_, [](const End& end) { return end.rail_epoch != end.rail.epoch(); });
}

void Outbound::rebuild() {
  retry_at_ = local_.awake() + backoff_;
  backoff_ = std::min(2 * backoff_ + 1ms, kLongestBackoff);
  used_rails_ = rails_.chosen();
  state_ = State::failed;

  const size_t each = paths_per_rail_ = paths_for(used_rails_.count());
  while (routes_.size() < each * used_rails_.count()) routes_.push_back(next_route_++);
  message::Fence fence{.epoch = ++epoch_, .paths_per_rail = each, .posted = posted_before_ = posted_};
  for (size_t rail = 0; rail < kMaxRails; ++rail) {
    for (size_t i = 0; used_rails_[rail] && i < each; ++i) {
      End& end = ends_.emplace_back(*this, ends_.size(), rails_[rail], i);
      end.path = end.rail.open_path(Path::Role::sending, end.index, end, answers_ > 0);
      if (!end.path) return retire(cause_);
      end.path->steer(routes_[end.index]);
      fence.paths.push_back({rail, end.path->address()});
    }
  }
  const Config& config = local_.config();
  // A path that one chunk fills would stand idle until that is acknowledged.
  const size_t queue_bytes = std::max(config.path_queue_bytes, 2 * config.stripe_bytes);
  scheduler_ = {used_rails_.count(), each, queue_bytes, config.paths_differ};
  follow_threads();
  if (std::ranges::any_of(ends_, [](const End& end) { return end.error != nullptr; })) return;
  state_ = State::fencing;
  channel_.send(fence);
}

void Outbound::on_fenced(const message::Fenced& fenced) {
  if (state_ != State::fencing || fenced.epoch != epoch_) return;
  if (fenced.addresses.size() != ends_.size()) throw Error(Fault::remote, "it opened the wrong number of paths");
  for (End& end : ends_) end.path->connect(fenced.addresses[end.index]);
  message::Resume resume{epoch_};
  // Writes with no fence may still land. Whoever had lost one has failed, and the others only carry on.
  const bool final = local_.config().fences || local_.identity().mover == Mover::tagged;
  const bool second_look = look_again_at_ && local_.awake() >= *look_again_at_;
  if (second_look) look_again_at_.reset();
  for (const message::ConnectionLedger& ledger : fenced.ledgers) {
    auto* sender = connections_.find<Sender>(ledger.connection);
    if (sender == nullptr || !sender->accepted()) continue;
    if (final)
      resume.delivered.push_back(sender->recover(ledger, fenced.doubtful));
    else if (sender->misses_chunk(ledger, second_look) && !look_again_at_)
      look_again_at_ = local_.awake() + local_.config().path_timeout;
  }
  // A path may have failed while the others were being connected.
  if (state_ == State::fencing) state_ = State::up;
  channel_.send(resume);
}

}  // namespace braid
