#include "core/failover/outbound.h"

#include <algorithm>

#include "base/changed.h"
#include "base/log.h"
#include "core/session/device_context.h"
#include "core/session/peer.h"
#include "core/transfer/sender.h"

namespace braid {
namespace {

using namespace std::chrono_literals;

/// In path timeouts. A path can die alone, as when a firewall forgets it, but far more often it is only slow.
constexpr int kFirstPatience = 8;
constexpr int kMostTolerance = 64;
constexpr Duration kLongestBackoff = 200ms;
constexpr Duration kPacePeriod = 5ms;

}  // namespace

Outbound::Outbound(Peer& peer)
    : peer_(peer),
      epoch_(peer.context().config().first_sequence),
      next_route_(static_cast<uint32_t>(peer.context().random_name())),
      tolerance_(peer.context().config().path_timeout),
      patience_(kFirstPatience * peer.context().config().path_timeout) {}

void Outbound::open() {
  if (state_ == State::closed) state_ = State::failed;
}

bool Outbound::waiting() const {
  return in_flight_ > 0 || state_ == State::failed || state_ == State::fencing ||
         std::ranges::any_of(ends_, &End::refused);
}

std::optional<size_t> Outbound::pick(size_t length) const {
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
  scheduler_.on_posted(path, chunk.bytes.size(), peer_.context().now());
  ++in_flight_;
  if (peer_.traced()) end.trace(stats::TraceEvent::Kind::chunk_posted, chunk.cookie, chunk.bytes.size());
  return true;
}

Outbound::End::End(Outbound& outbound, size_t position, Rail& on, size_t place_on_rail)
    : owner(outbound),
      index(position),
      rail(on),
      place(place_on_rail),
      rail_epoch(on.epoch()),
      path(rail.open_path(Path::Role::sending, index, *this, owner.answers_ > 0)) {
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
  DeviceContext& context = owner.peer_.context();
  auto& sender = static_cast<Sender&>(*context.connection_at(Sender::connection_of(cookie)));
  const size_t length = sender.on_sent(cookie);
  owner.scheduler_.on_sent(index, length, context.now());
  rail.count_sent(length);
  rail.counts().paths[place] += length;
  if (owner.peer_.traced()) trace(stats::TraceEvent::Kind::chunk_delivered, cookie, length);
  if (context.identity().mover == Mover::tagged && owner.rails_.count() > 1 && context.now() >= tell_at) {
    // It is only advice, so it may be dropped for want of room.
    owner.peer_.notes().add(sender.remote(), PaceNote{owner.epoch_, index, owner.scheduler_.pace(index)});
    owner.peer_.wake();
    tell_at = context.now() + kPacePeriod;
  }
  --owner.in_flight_;
  ++owner.answers_;
  owner.backoff_ = {};
  owner.last_error_ = nullptr;
  if (const Duration timeout = context.config().path_timeout; std::exchange(silence, {}) < timeout)
    owner.patience_ = kFirstPatience * timeout;
  rail.confirm();
}

void Outbound::End::on_error(const char* cause) {
  if (error == nullptr) error = cause;
  if (owner.state_ == State::failed) return;
  owner.state_ = State::failed;
  owner.cause_ = owner.last_error_ = cause;
  owner.routes_[index] = owner.next_route_++;
}

void Outbound::close() {
  for (End& end : ends_) end.path->fence();
  if (in_flight_ > 0) peer_.context().collect();
  if (in_flight_ > 0 && !peer_.context().config().fences && !peer_.failure()) give_up_chunks();
  if (in_flight_ > 0) peer_.trace({.kind = stats::TraceEvent::Kind::paths_closed});
  ends_.clear();
  in_flight_ = 0;
  draining_ = false;
  state_ = State::closed;
  peer_.for_each<Sender>([](Sender& sender) { sender.on_paths_closed(); });
}

void Outbound::give_up_chunks() {
  const auto lost = std::ranges::find_if(ends_, [&](const End& end) { return !scheduler_.idle(end.index); });
  const std::string path = lost->rail.name();
  const char* cause = lost->error != nullptr ? lost->error : "it was closed after another failed or was aborted";
  peer_.for_each<Sender>([&](Sender& sender) { sender.on_chunks_lost(path, cause); });
}

void Outbound::retire(const char* cause) {
  close();
  state_ = State::failed;
  cause_ = cause;
}

void Outbound::on_lost(const message::PathsLost& lost) {
  if (lost.epoch == epoch_) retire("the receiver closed them");
}

void Outbound::tick() {
  const bool fences = peer_.context().config().fences;
  watch_paths();
  reroute_laggard();
  const Rails& rails = peer_.rails();
  // A loss that is final must be told at once.
  if (!fences && state_ == State::failed && in_flight_ > 0) retire(cause_);
  draining_ = !fences && state_ == State::up && rails.chosen().any() && outdated();
  if (draining_ && in_flight_ > 0) return;
  // With no rail to move to, the old paths are left to recover if they can.
  if (rails.chosen().none() || !rails.settled() || peer_.context().awake() < retry_at_) return;
  if ((state_ == State::up || state_ == State::fencing) && outdated())
    cause_ = "the working NICs changed";
  else if (state_ != State::failed)
    return;
  if (cause_ != nullptr)
    log::info("rebuilding the paths {} -> {} ({})", peer_.context().identity().name(), peer_.name(), cause_);
  close();
  rebuild();
}

void Outbound::watch_paths() {
  const DeviceContext& context = peer_.context();
  const Duration elapsed = context.awake() - std::exchange(ticked_, context.awake());
  const Duration timeout = context.config().path_timeout;
  for (End& end : ends_) {
    const bool owes = std::exchange(end.refused, false) || !scheduler_.idle(end.index);
    // A transport backs off during an outage, so a path may stay silent long after its rail is back. A delivery does
    // not clear it: that may be of a chunk from before the outage.
    end.suspect |= end.rail.silence() >= timeout;
    const bool crawling = end.silence >= timeout / 2 && grew(end.moved, end.path->bytes_moved());
    answers_ += crawling ? 1 : 0;
    if (end.silence < timeout / 2) end.moved.reset();
    if (!owes || crawling)
      end.silence = {};
    else if (end.rail.up() && end.rail.silence() < timeout / 2)
      end.silence += elapsed;
    if (end.silence < (end.suspect ? timeout : patience_) || state_ != State::up || !context.config().fences) continue;
    if (!end.suspect) patience_ *= 2;
    end.on_error("one was silent");
  }
}

void Outbound::reroute_laggard() {
  const Config& config = peer_.context().config();
  const auto path = state_ == State::up && config.reroutes ? scheduler_.laggard(tolerance_) : std::nullopt;
  if (!path) return;
  tolerance_ = std::min(2 * tolerance_, kMostTolerance * config.path_timeout);
  ends_[*path].on_error("one was much slower than the others, and takes a new route");
}

uint64_t Outbound::bytes_moved(const Rail& rail) const {
  uint64_t sum = 0;
  for (const End& end : ends_) sum += &end.rail == &rail ? end.path->bytes_moved() : 0;
  return sum;
}

// A rail that was lost and found again may have taken these paths with it.
bool Outbound::outdated() const {
  if (look_again_at_ && peer_.context().awake() >= *look_again_at_ && state_ == State::up) return true;
  return rails_ != peer_.rails().chosen() ||
         std::ranges::any_of(ends_, [](const End& end) { return end.rail_epoch != end.rail.epoch(); });
}

void Outbound::rebuild() {
  DeviceContext& context = peer_.context();
  retry_at_ = context.awake() + backoff_;
  backoff_ = std::min(2 * backoff_ + 1ms, kLongestBackoff);
  rails_ = peer_.rails().chosen();
  state_ = State::failed;

  const size_t each = std::min(context.config().paths_per_pair, kMaxPaths / rails_.count());
  while (routes_.size() < each * rails_.count()) routes_.push_back(next_route_++);
  message::Fence fence{++epoch_, each};
  for (size_t rail = 0; rail < kMaxRails; ++rail) {
    for (size_t i = 0; rails_[rail] && i < each; ++i) {
      const End& end = ends_.emplace_back(*this, ends_.size(), peer_.rails()[rail], i);
      if (!end.path) return ends_.clear();
      end.path->steer(routes_[end.index]);
      fence.paths.push_back({rail, end.path->address()});
    }
  }
  scheduler_ = {rails_.count(), each, context.config().path_queue_bytes, context.config().reroutes};
  state_ = State::fencing;
  peer_.send(fence);
}

void Outbound::on_fenced(const message::Fenced& fenced) {
  if (state_ != State::fencing || fenced.epoch != epoch_) return;
  if (fenced.addresses.size() != ends_.size()) throw Error(Fault::remote, "it opened the wrong number of paths");
  for (End& end : ends_) end.path->connect(fenced.addresses[end.index]);
  message::Resume resume{epoch_};
  const DeviceContext& context = peer_.context();
  // Writes with no fence may still land. Whoever had lost one has failed, and the others only carry on.
  const bool final = context.config().fences || context.identity().mover == Mover::tagged;
  const bool second_look = look_again_at_ && context.awake() >= *look_again_at_;
  if (second_look) look_again_at_.reset();
  for (const message::ConnectionLedger& ledger : fenced.ledgers) {
    auto* sender = peer_.find<Sender>(ledger.connection);
    if (sender == nullptr || !sender->accepted()) continue;
    if (final)
      resume.delivered.push_back(sender->recover(ledger, fenced.doubtful));
    else if (sender->misses_chunk(ledger, second_look) && !look_again_at_)
      look_again_at_ = context.awake() + context.config().path_timeout;
  }
  state_ = State::up;
  peer_.send(resume);
}

}  // namespace braid
