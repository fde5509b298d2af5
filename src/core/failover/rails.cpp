#include "core/failover/rails.h"

#include <algorithm>

#include "base/changed.h"

namespace braid {
namespace {

using namespace std::chrono_literals;

/// Rails that come up together do so within this time of each other.
constexpr Duration kSettleTime = 50ms;
/// Dead rails are retried only while the peer is in use: a job may have thousands of peers that are not.
constexpr Duration kInUseFor = 10s;

}  // namespace

RailPlan Rails::plan() const {
  if (remote_.leads()) return plan_rails(local_.identity(), remote_.identity());
  RailPlan theirs = plan_rails(remote_.identity(), local_.identity());
  for (NicPair& pair : theirs.pairs) std::swap(pair.local, pair.remote);
  return theirs;
}

void Rails::add_rails(const RailPlan& plan, size_t count) {
  for (size_t i = rails_.size(); i < count; ++i)
    rails_.emplace_back(remote_, channel_, static_cast<RailEvents&>(*this), i, plan.pairs[i], i >= own_);
  open_.reserve(count);
}

void Rails::add_unlikely_rails() {
  if (rails_.size() < planned_) add_rails(plan(), planned_);
}

void Rails::open() {
  const RailPlan all = plan();
  own_ = all.own;
  likely_ = all.likely;
  planned_ = all.pairs.size();
  for (const auto [here, there] : std::span(all.pairs).subspan(likely_))
    fastest_unlikely_ =
        std::max(fastest_unlikely_, megabits_of(local_.identity().nics[here], remote_.identity().nics[there]));
  add_rails(all, likely_);
  acknowledged_ = stream_.acknowledged();
  for (size_t i = 0; i < own_; ++i) rails_[i].want(true);
}

void Rails::close() {
  for (Rail& rail : rails_) rail.close();
}

void Rails::on_offer(const message::RailEnd& offer) {
  if (offer.rail >= planned_) throw Error(Fault::remote, "it offered a path that cannot exist");
  if (offer.rail >= rails_.size()) add_unlikely_rails();
  rails_[offer.rail].on_offer(offer);
}

void Rails::resume(Time woke_at) {
  for (Rail& rail : rails_) rail.resume(woke_at);
}

bool Rails::in_use() const { return local_.awake() - used_at_ < kInUseFor; }

bool Rails::idle() const {
  const auto is_steady = [](const Rail& rail) { return rail.standby() ? !rail.is_open() : !rail.reported(); };
  const bool healthy = own_ > 0 && chosen_ == all_own() && !troubled_at_ && std::ranges::all_of(rails_, is_steady);
  return std::ranges::all_of(rails_, &Rail::quiet) && !stream_.needs_flush() && (healthy || !in_use());
}

void Rails::tick(const Liveness& peer) {
  const bool waiting = peer.waiting;
  const Time now = local_.awake();
  if (changed(acknowledged_, stream_.acknowledged()) && carrier_ != nullptr) carrier_->confirm();
  if (changed(answers_seen_, answers()) || waiting) used_at_ = now;

  const Rail::PeerStatus status{waiting, peer.polling, reached_, in_use() && !channel_.waiting()};
  for (Rail& rail : rails_) rail.tick(status);
  if (changed(chosen_, choose())) chosen_at_ = now;
  manage_standbys(peer.answering);
  open_.clear();
  for (Rail& rail : rails_)
    if (rail.is_open()) open_.push_back(&rail);

  // Silence says nothing about a rail unless the peer is known to be polling, and the control link can tell.
  const Duration overdue = local_.config().ask_after() * 3 / 2;
  const bool doubtful = std::ranges::any_of(rails_, [&](const Rail& r) { return r.up() && r.silence() >= overdue; });
  if (waiting && (doubtful || chosen_.none())) channel_.ask();

  stream_.acknowledge();
  if (stream_.needs_flush()) remote_.wake();
}

// The device's own rails, or else as many of the fastest standbys. One that is held out is still better than none.
Rails::Set Rails::choose() const {
  for (const bool even_held : {false, true}) {
    for (const bool standby : {false, true}) {
      Set set;
      int fastest = 0;
      for (const Rail& rail : rails_) {
        if (rail.standby() != standby || !rail.up() || (!even_held && rail.held())) continue;
        const int megabits = standby ? rail.megabits() : 0;
        if (megabits > fastest) set.reset();
        fastest = std::max(fastest, megabits);
        if (megabits == fastest && set.count() < own_) set.set(rail.number());
      }
      if (set.any()) return set;
    }
  }
  return {};
}

// Where hosts are cabled directly, the peer is often on another port than the device's own.
bool Rails::wrong_guess(const Rail& rail) const {
  return rail.seems_unrouted() && std::ranges::any_of(rails_, [&](const Rail& other) {
           return other.standby() && neighbours(other.here(), other.there()) && other.megabits() >= rail.megabits();
         });
}

// Standbys open at half the path timeout, to be ready when a rail is declared down. A stopped peer gets none.
void Rails::manage_standbys(bool answering) {
  if (planned_ == own_) return;
  const Duration timeout = local_.config().path_timeout;
  const bool fine = std::ranges::any_of(rails_, [&](const Rail& rail) {
    return !rail.standby() && !rail.held() && !rail.reported() && !rail.unplugged() && rail.silence() < timeout / 2 &&
           !wrong_guess(rail);
  });
  if (!fine && (answering || troubled_at_)) troubled_at_ = local_.awake();
  if (troubled_at_ && local_.awake() - *troubled_at_ >= timeout) troubled_at_.reset();
  if (!fine && troubled_at_ && answering && should_search()) searched_at_ = local_.awake();
  if (searched_at_ && local_.awake() - *searched_at_ >= timeout) searched_at_.reset();
  if (searched_at_) add_unlikely_rails();
  for (size_t i = own_; i < rails_.size(); ++i)
    rails_[i].want(troubled_at_ && (i < likely_ || searched_at_ || chosen_[i]));
}

// Every pair is tried while no standby works, and for a moment after traffic has moved to one that may be too slow.
bool Rails::should_search() const {
  const Duration timeout = local_.config().path_timeout;
  const bool just_moved = local_.awake() - chosen_at_ < timeout;
  return std::ranges::none_of(rails_, [&](const Rail& rail) {
    if (!rail.standby() || (rail.wanted() && rail.silence() >= timeout / 2)) return false;
    return rail.up() ? !just_moved || rail.megabits() >= fastest_unlikely_ : rail.number() < likely_;
  });
}

// What has replaced a guess is reported itself if it fails, and ends without a word if the peer exits.
// A virtual interface may lead anywhere. A card's is taken to be routed, unless cables are seen to join subnets.
bool Rails::dispensable(const Rail& rail) const {
  if (rail.unplugged()) return true;
  if (neighbours(rail.here(), rail.there())) return false;
  const bool cards = rail.here().kind == Nic::Kind::card && rail.there().kind == Nic::Kind::card;
  const auto replaces = [&](const Rail& other) {
    return other.answers() > 0 && (other.standby() || by_overlay(rail.here(), rail.there())) &&
           other.megabits() >= rail.megabits() && (!cards || neighbours(other.here(), other.there()));
  };
  const bool searching = chosen_.none() && planned_ > own_ && rail.silence() < 3 * local_.config().path_timeout;
  return searching || std::ranges::any_of(rails_, replaces);
}

bool Rails::settled() const { return chosen_ == all_own() || local_.awake() - chosen_at_ >= kSettleTime; }

uint64_t Rails::answers() const {
  uint64_t sum = 0;
  for (const Rail& rail : rails_) sum += rail.answers();
  return sum;
}

bool Rails::post() {
  if (std::exchange(probes_due_, false))
    for (Rail& rail : rails_) rail.post_probes();
  if (carrier_ == nullptr) {
    const Set set = choose();
    if (set.none()) return false;
    carrier_ = &rails_[std::countr_zero(set.to_ullong())];
    stream_.greet();
  }
  if (copied_bytes_ > 0) carrier_->count_sent(std::exchange(copied_bytes_, 0));
  return carrier_->carry(stream_) && stream_.needs_flush();
}

bool Rails::on_frame(Bytes frame, Rail& rail) {
  reading_ = &rail;
  const auto notes = stream_.on_frame(frame);
  if (!notes) return false;
  user_.on_notes(*notes);
  remote_.arm();
  if (stream_.needs_flush()) remote_.wake();
  return true;
}

void Rails::on_frame_sent(uint32_t cookie) {
  stream_.on_sent(cookie);
  if (stream_.needs_flush()) remote_.wake();
}

void Rails::on_probe() {
  reached_ = probes_due_ = true;
  remote_.wake();
}

void Rails::on_closed(const Rail& rail) {
  if (carrier_ != &rail) return;
  carrier_ = nullptr;
  stream_.rewind();
  remote_.wake();
}

std::string Rails::remedy() const {
  const Set set = choose();
  std::string names;
  for (size_t i = 0; i < rails_.size(); ++i) {
    if (!set[i]) continue;
    names += (names.empty() ? "" : ", ") + rails_[i].name();
    if (rails_[i].standby() && rails_[i].megabits() < rails_[0].megabits()) names += ", which is slower";
  }
  if (set.none()) return "no other path works yet";
  if (local_.config().fences) return "traffic moved to " + names;
  return formatted("{} cannot fail over as it is set up, so a message that was under way may fail; later ones take {}",
                   local_.identity().backend, names);
}

std::string Rails::describe() const {
  std::string text;
  for (size_t i = 0; i < own_; ++i) {
    const Rail& rail = rails_[i];
    const bool by_port = remote_.identity().interfaces.empty();
    text +=
        formatted("{}{} {} to {} {}", i == 0 ? "" : ", ", rail.here().name, to_text(rail.here().ip), rail.there().name,
                  by_port ? to_text(channel_.addresses()[rail.nics().remote]) : to_text(rail.there().ip));
    if (!rail.up()) text += ": " + rail.cause();
  }
  return text;
}

}  // namespace braid
