#include "ofi/transport.h"

#include <sched.h>

#include <atomic>
#include <thread>

#include "base/random.h"
#include "ofi/chunk_path.h"
#include "ofi/efa/releases.h"
#include "ofi/note_path.h"

namespace braid::ofi {
namespace {

using namespace std::chrono_literals;

/// A drain ends when nothing has completed for this long. Those that follow at once have had that time too.
constexpr Duration kQuietTime = 200ms;
constexpr Duration kShortQuietTime = 20ms;
/// How long a close that may never end can hold up a call.
constexpr int kQuietTimesToClose = 5;

std::array<Endpoint*, 3> endpoints_of(NicEndpoints& site) { return {&site.anchor, &site.sending, &site.receiving}; }

/// They start at random, because a closed endpoint's address may go to another process while its peer still sends
/// there.
PathId new_id() {
  static std::atomic<PathId> last = random_start();
  return ++last;
}

}  // namespace

OfiTransport::OfiTransport(const Offer& offer, const std::vector<const Interface*>& interfaces, uint32_t traffic_class,
                           const Config& config)
    : quiet_time_(std::max(kQuietTime, config.path_timeout / 20)),
      fill_time_(offer.profile->fills_after_close ? config.peer_timeout / 2 : Duration()) {
  for (const Interface* interface : interfaces)
    closers_.emplace_back(
        sites_.emplace_back(std::make_shared<NicEndpoints>(offer, *interface, traffic_class, config.path_timeout)));
}

OfiTransport::~OfiTransport() {
  if (sites_.empty()) return;
  const Offer& offer = sites_.front()->domain.offer;
  if (!offer.close_may_block && !offer.profile->closes_only_at_rest) return;
  for (size_t nic = 0; nic < sites_.size(); ++nic) {
    NicEndpoints& site = *sites_[nic];
    follow_closer(nic);
    // These come first, as a close freezes the other endpoints.
    despite_no_memory([&] {
      for (Endpoint* endpoint : {&site.sending, &site.receiving})
        if (offer.close_may_block && endpoint->is_open() && prepare_to_close(site, *endpoint).abandoned)
          close(nic, *endpoint, true);
    });
    for (Endpoint* endpoint : endpoints_of(site))
      if (endpoint->is_open()) close(nic, *endpoint, false);
  }
  for (size_t nic = 0; nic < sites_.size(); ++nic) await_close(nic);
}

std::unique_ptr<Path> OfiTransport::open_path(Path::Role role, size_t nic, size_t /*index*/, PathEvents& events) {
  NicEndpoints& site = *sites_[nic];
  if (!follow_closer(nic)) return nullptr;
  if (role == Path::Role::notes) return std::make_unique<NotePath>(*this, site, events);
  Endpoint& receiving = site.domain.offer.mover == Mover::write ? site.anchor : site.receiving;
  Endpoint& endpoint = role == Path::Role::sending ? site.sending : receiving;
  if (!endpoint.is_open()) {
    endpoint.create();
    endpoint.enable();
  }
  return std::make_unique<ChunkPath>(*this, site, nic, endpoint, events);
}

PathId OfiTransport::enrol(OfiPath& path, NicEndpoints& site) {
  const PathId id = paths_.emplace(new_id(), &path).first->first;
  ++site.paths;
  return id;
}

void OfiTransport::strike(PathId path, NicEndpoints& site) { site.paths -= paths_.erase(path); }

OfiPath* OfiTransport::find(PathId path) const {
  const auto found = paths_.find(path);
  return found != paths_.end() ? found->second : nullptr;
}

std::unique_ptr<Region> OfiTransport::register_memory(const Memory& memory) {
  auto region = std::make_unique<OfiRegion>();
  region->memory = memory.bytes;
  region->on_gpu = memory.on_gpu;
  if (memory.bytes.empty()) return region;
  region->address = sites_.front()->domain.address_of(memory);
  for (size_t nic = 0; nic < sites_.size(); ++nic) {
    NicEndpoints& site = *sites_[nic];
    fid_mr* registration = (region->registrations[nic] = site.domain.share(memory, site.anchor.get())).get();
    region->descriptors[nic] = site.domain.descriptor(registration);
    region->keys[nic] = fi_mr_key(registration);
  }
  return region;
}

bool OfiTransport::flush(size_t nic, const Region& region, const std::byte* byte, FlushMark& mark) {
  return sites_[nic]->flusher->flush(region.address + (byte - region.memory.data()), region.keys[nic], mark);
}

bool OfiTransport::drain(Endpoint& endpoint, PathId path) {
  if (endpoint.frozen()) return !endpoint.has_posts(path);
  const Time began = read_clock();
  const Duration quiet = began - gave_up_at_ < quiet_time_ ? kShortQuietTime : quiet_time_;
  for (Time stirred = began; endpoint.has_posts(path); ::sched_yield()) {
    const Time now = read_clock();
    endpoint.cancel_receives(path);
    // The peer may be draining too, and need any of these to make progress.
    for (const auto& site : sites_)
      for (const Endpoint* other : endpoints_of(*site)) other->nudge();
    if (endpoint.reap()) {
      stirred = read_clock();
    } else if (endpoint.duty() == Duty::receiving && now - began < fill_time_ &&
               began - fill_gave_up_at_ > quiet_time_) {
      if (now - stirred > kShortQuietTime) std::this_thread::sleep_for(1ms);
    } else if (now - stirred > quiet || now - began > 3 * quiet_time_) {
      gave_up_at_ = now;
      if (endpoint.duty() == Duty::receiving) fill_gave_up_at_ = now;
      return false;
    }
  }
  return true;
}

// What a full receiver has refused is posted again after a delay, by a poll of any endpoint in the domain. That must
// happen while its memory is still registered. During the delay the provider takes no other post for that peer.
void OfiTransport::await_retries(NicEndpoints& site, Endpoint& endpoint) const {
  const Time deadline = read_clock() + kQuietTimesToClose * quiet_time_;
  for (bool delayed = !endpoint.frozen(); delayed && read_clock() < deadline; ::sched_yield()) {
    delayed = !endpoint.probe_all_peers(site.nowhere().byte, site.nowhere().descriptor);
    site.anchor.nudge();
  }
}

OfiTransport::Ending OfiTransport::prepare_to_close(NicEndpoints& site, Endpoint& endpoint) {
  const Offer& offer = site.domain.offer;
  const bool receives = &endpoint == &site.receiving;
  const bool fragile = offer.close_may_block && offer.mover == Mover::tagged && efa::close_waits_for_all_packets();
  const auto unfinished = [&] { return endpoint.has_posts(0) || endpoint.has_failed(); };
  endpoint.cancel_receives(0);
  const bool probed =
      fragile && unfinished() && endpoint.probe_all_peers(site.nowhere().byte, site.nowhere().descriptor);
  drain(endpoint, 0);
  const bool reads = receives && offer.nic_reads != false;
  if (fragile && unfinished()) {
    const bool nic_is_done = probed && !endpoint.has_probes();
    if (!nic_is_done || efa::close_crashes_under_transfer()) {
      await_retries(site, endpoint);
      return {true, reads && !nic_is_done ? Doubt::for_ever : Doubt::none};
    }
  }
  if (!receives) return {false, Doubt::none};
  if (!offer.profile->close_fences) return {false, Doubt::for_ever};
  // Before 2.3 the provider itself may fill a receive until the close has ended.
  return {false, offer.close_may_block && (reads || fragile) ? Doubt::until_closed : Doubt::none};
}

void OfiTransport::retire(size_t nic, Endpoint& endpoint) {
  const Ending ending = prepare_to_close(*sites_[nic], endpoint);
  for (const auto& [id, path] : paths_) {
    if (path->endpoint != &endpoint) continue;
    path->endpoint = nullptr;
    if (endpoint.has_posts(id)) path->doubt = ending.doubt;
    endpoint.add(
        {.kind = Event::Kind::trouble, .path = id, .error = "its endpoint was closed to end a stuck transfer"});
  }
  close(nic, endpoint, ending.abandoned);
  closers_[nic].wait(quiet_time_);
  follow_closer(nic);
}

void OfiTransport::close(size_t nic, Endpoint& endpoint, bool abandoned) {
  abandoned = abandoned || !sites_[nic]->bring_to_rest(endpoint, kQuietTimesToClose * quiet_time_);
  Endpoint::Handles handles = endpoint.detach();
  if (abandoned) return closers_[nic].abandon(std::move(handles));
  if (!sites_[nic]->domain.offer.close_may_block) return;
  for (Endpoint* each : endpoints_of(*sites_[nic])) each->freeze(true);
  closers_[nic].close(std::move(handles));
}

void OfiTransport::await_close(size_t nic) {
  closers_[nic].wait(kQuietTimesToClose * quiet_time_);
  follow_closer(nic);
}

bool OfiTransport::follow_closer(size_t nic) {
  NicEndpoints& site = *sites_[nic];
  if (!site.anchor.frozen()) return true;
  if (closers_[nic].busy()) return false;
  for (Endpoint* endpoint : endpoints_of(site)) endpoint->freeze(false);
  for (const auto& [id, path] : paths_)
    if (path->doubt == Doubt::until_closed && path->is_on(site)) path->doubt = Doubt::none;
  return true;
}

void OfiTransport::poll(Arrivals& arrivals) {
  for (size_t nic = 0; nic < sites_.size(); ++nic) {
    follow_closer(nic);
    for (Endpoint* endpoint : endpoints_of(*sites_[nic])) {
      take_in(nic, *endpoint, arrivals);
      endpoint->drop_stray_errors();
    }
  }
}

void OfiTransport::progress(Arrivals& arrivals) {
  for (size_t nic = 0; nic < sites_.size(); ++nic) {
    NicEndpoints& site = *sites_[nic];
    if (site.paths > 0) take_in(nic, site.anchor, arrivals);
    for (Endpoint* endpoint : {&site.sending, &site.receiving})
      if (!endpoint->idle()) take_in(nic, *endpoint, arrivals);
  }
}

void OfiTransport::take_in(size_t nic, Endpoint& endpoint, Arrivals& arrivals) {
  for (bool more = true; more;) {
    more = endpoint.reap();
    endpoint.dispatch([&](const Event& event) { handle(nic, endpoint, event, arrivals); });
  }
  sites_[nic]->post_receives();
}

void OfiTransport::handle(size_t nic, const Endpoint& endpoint, const Event& event, Arrivals& arrivals) {
  NicEndpoints& site = *sites_[nic];
  OfiPath* path = event.path != 0 ? find(event.path) : nullptr;
  const bool fine = path != nullptr && event.error == nullptr;
  if (path != nullptr && event.error != nullptr) path->on_error(event.error);
  switch (event.kind) {
    case Event::Kind::frame_sent:
      if (const uint8_t sent = site.on_frame_sent(event); fine) path->on_sent(sent);
      return;
    case Event::Kind::frame_received: {
      Bytes frame = site.frame_of(event);
      if (OfiPath* reader = find(take<PathId>(frame).value_or(0))) reader->on_frame(site.frame_of(event));
      return site.release_frame(event);
    }
    case Event::Kind::chunk_sent:
      if (fine) path->on_sent(event.value);
      return;
    case Event::Kind::chunk_left:
      return;
    case Event::Kind::chunk_received:
      if (fine && event.receipt) path->send_receipt(*event.receipt);
      if (fine) arrivals.on_received(event.value, event.length);
      return;
    case Event::Kind::written:
      return arrivals.on_written(event.value, nic, 0);
    case Event::Kind::read:
      return site.flusher->on_read(event);
    case Event::Kind::probed:
      if (path != nullptr) path->on_probed(fine);
      return;
    case Event::Kind::trouble:
      if (event.path != 0) return;
      for (const auto& [id, each] : paths_)
        if (each->endpoint == &endpoint) each->on_error(event.error);
  }
}

}  // namespace braid::ofi
