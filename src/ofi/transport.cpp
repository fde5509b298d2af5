#include "ofi/transport.h"

#include <atomic>

#include "base/random.h"
#include "ofi/chunk_path.h"
#include "ofi/note_path.h"

namespace braid::ofi {
namespace {

/// They start at random, because a closed endpoint's address may go to another process while its peer still sends
/// there.
PathId new_id() {
  static std::atomic<PathId> last = random_start();
  return ++last;
}

}  // namespace

OfiTransport::OfiTransport(const Offer& offer, const std::vector<const Interface*>& interfaces, uint32_t traffic_class,
                           const Config& config, ProgressLock& lock)
    : drain_(nics_, *offer.profile, config, lock) {
  for (const Interface* interface : interfaces) {
    nics_.push_back(std::make_shared<NicEndpoints>(offer, *interface, traffic_class, config.path_timeout));
    teardowns_.push_back(offer.provider->make_teardown(nics_.back(), drain_));
  }
}

OfiTransport::~OfiTransport() {
  for (size_t nic = 0; nic < nics_.size(); ++nic) {
    follow_closer(nic);
    teardowns_[nic]->close_all();
  }
  for (size_t nic = 0; nic < nics_.size(); ++nic) await_close(nic);
}

std::unique_ptr<Path> OfiTransport::open_path(Path::Role role, size_t nic, size_t /*index*/, PathEvents& events) {
  NicEndpoints& endpoints = *nics_[nic];
  if (!follow_closer(nic)) return nullptr;
  if (role == Path::Role::notes) return std::make_unique<NotePath>(*this, endpoints, events);
  const Offer& offer = endpoints.domain.offer;
  Endpoint& receiving = offer.fences() ? endpoints.receiving : endpoints.anchor;
  Endpoint& endpoint = role == Path::Role::sending ? endpoints.sending : receiving;
  if (!endpoint.is_open()) {
    const auto open = [&] {
      endpoint.create();
      endpoint.enable();
    };
    // Data calls leave an endpoint alone only while it has no events.
    if (endpoint.idle())
      drain_.lock().unlocked(open);
    else
      open();
    if (role == Path::Role::receiving && offer.mover == Mover::write) endpoints.take_writes(true);
  }
  return std::make_unique<ChunkPath>(*this, endpoints, nic, endpoint, events);
}

PathId OfiTransport::add_path(OfiPath& path, NicEndpoints& endpoints) {
  const PathId id = paths_.emplace(new_id(), &path).first->first;
  ++endpoints.paths;
  return id;
}

void OfiTransport::remove_path(PathId path, NicEndpoints& endpoints) { endpoints.paths -= paths_.erase(path); }

OfiPath* OfiTransport::find(PathId path) const {
  const auto found = paths_.find(path);
  return found != paths_.end() ? found->second : nullptr;
}

std::unique_ptr<Region> OfiTransport::register_memory(const Memory& memory) {
  auto region = std::make_unique<OfiRegion>();
  region->memory = memory.bytes;
  region->on_gpu = memory.on_gpu;
  if (memory.bytes.empty()) return region;
  region->address = nics_.front()->domain.address_of(memory);
  for (size_t nic = 0; nic < nics_.size(); ++nic) {
    NicEndpoints& endpoints = *nics_[nic];
    fid_mr* registration = (region->registrations[nic] = endpoints.domain.share(memory, endpoints.anchor.get())).get();
    region->descriptors[nic] = endpoints.domain.descriptor(registration);
    region->keys[nic] = fi_mr_key(registration);
  }
  return region;
}

bool OfiTransport::flush(size_t nic, const Region& region, const std::byte* byte, FlushMark& mark) {
  return nics_[nic]->flusher->flush(region.address + (byte - region.memory.data()), region.keys[nic], mark);
}

void OfiTransport::retire(size_t nic, Endpoint& endpoint) {
  Teardown& teardown = *teardowns_[nic];
  endpoint.closing = true;
  const Teardown::Ending ending = teardown.prepare(endpoint);
  endpoint.for_each_posting_path([&](PathId id) {
    if (OfiPath* path = find(id); path != nullptr && path->endpoint == &endpoint) path->doubt = ending.doubt;
  });
  evict_paths(endpoint);
  teardown.close(endpoint, ending.abandoned);
  teardown.wait(drain_.quiet_time());
  follow_closer(nic);
}

void OfiTransport::evict_paths(Endpoint& endpoint) {
  for (const auto& [id, path] : paths_) {
    if (path->endpoint != &endpoint) continue;
    path->endpoint = nullptr;
    endpoint.add(
        {.kind = Event::Kind::trouble, .path = id, .error = "its endpoint was closed to end a stuck transfer"});
  }
}

// All close together. A peer that lost only some of its paths would fence the rest, and that could go round for ever.
void OfiTransport::stop_writes() {
  for (const auto& nic : nics_) {
    Endpoint& endpoint = nic->receiving;
    if (!endpoint.is_open()) continue;
    std::vector<OfiPath*> evicted;
    for (const auto& [id, path] : paths_)
      if (path->endpoint == &endpoint) evicted.push_back(path);
    for (OfiPath* path : evicted) path->doubt = Doubt::for_ever;
    evict_paths(endpoint);
    // The close drops what is left in the queue, and only a sender that still runs can make up for that.
    while (endpoint.reap()) continue;
    nic->take_writes(false);
    Endpoint::Handles handles = endpoint.detach();
    if (!drain_.lock().unlocked([&] { return Endpoint::Handles(std::move(handles)).close_checked(); })) continue;
    for (OfiPath* path : evicted) path->doubt = Doubt::none;
  }
}

void OfiTransport::await_close(size_t nic) {
  teardowns_[nic]->wait(drain_.longest_close());
  follow_closer(nic);
}

bool OfiTransport::follow_closer(size_t nic) {
  NicEndpoints& endpoints = *nics_[nic];
  if (!endpoints.anchor.frozen()) return true;
  if (teardowns_[nic]->busy()) return false;
  for (Endpoint* endpoint : endpoints.all()) endpoint->freeze(false);
  for (const auto& [id, path] : paths_)
    if (path->doubt == Doubt::until_closed && path->is_on(endpoints)) path->doubt = Doubt::none;
  return true;
}

void OfiTransport::poll(Arrivals& arrivals) {
  for (size_t nic = 0; nic < nics_.size(); ++nic) {
    follow_closer(nic);
    for (Endpoint* endpoint : nics_[nic]->all()) {
      while (take_batch(nic, *endpoint, arrivals)) drain_.lock().pause();
      endpoint->drop_stray_errors();
    }
  }
}

void OfiTransport::progress(Arrivals& arrivals) {
  for (size_t nic = 0; nic < nics_.size(); ++nic) {
    NicEndpoints& endpoints = *nics_[nic];
    if (endpoints.paths == 0) continue;
    take_batch(nic, endpoints.anchor, arrivals);
    for (Endpoint* endpoint : {&endpoints.sending, &endpoints.receiving})
      if (!endpoint->idle()) take_batch(nic, *endpoint, arrivals);
  }
}

bool OfiTransport::take_batch(size_t nic, Endpoint& endpoint, Arrivals& arrivals) {
  const bool any = endpoint.reap();
  endpoint.dispatch([&](const Event& event) { handle(nic, endpoint, event, arrivals); });
  nics_[nic]->post_receives();
  return any;
}

void OfiTransport::handle(size_t nic, const Endpoint& endpoint, const Event& event, Arrivals& arrivals) {
  NicEndpoints& endpoints = *nics_[nic];
  OfiPath* path = event.path != 0 ? find(event.path) : nullptr;
  const bool fine = path != nullptr && event.error == nullptr;
  if (path != nullptr && event.error != nullptr) path->on_error(event.error);
  switch (event.kind) {
    case Event::Kind::frame_sent:
      if (const uint8_t sent = endpoints.on_frame_sent(event); fine) path->on_sent(sent);
      return;
    case Event::Kind::frame_received: {
      Bytes frame = endpoints.frame_of(event);
      if (OfiPath* reader = find(take<PathId>(frame).value_or(0))) reader->on_frame(endpoints.frame_of(event));
      return endpoints.release_frame(event);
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
      return arrivals.on_written(event.value, nic, event.length);
    case Event::Kind::receive_spent:
      return endpoints.on_receive_spent();
    case Event::Kind::read:
      return endpoints.flusher->on_read(event);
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
