#include "tcp/port.h"

#include <rdma/fi_endpoint.h>

#include "base/random.h"
#include "tcp/path.h"

namespace braid::ofi {
namespace {

/// Keys are never used twice, so a late write finds no region. They start at random, so a stranger cannot guess one.
uint64_t new_key() {
  static std::atomic<uint64_t> last = random_start();
  return ++last;
}

/// The provider finds a region in a table of its domain, which only the lane's lock protects.
struct OfiRegion final : Region {
  ~OfiRegion() override {
    for (auto& [lane, registration] : registrations) {
      const std::lock_guard lock(lane->lock());
      registration.reset();
    }
  }
  std::vector<std::pair<Lane*, Owned<fid_mr>>> registrations;
};

}  // namespace

OfiPort::OfiPort(const std::vector<const Interface*>& interfaces, Mover mover, int traffic_class,
                 std::shared_ptr<Workers> workers)
    : mover_(mover), workers_(std::move(workers)), channels_(workers_->size()) {
  for (const Interface* interface : interfaces) {
    const auto& info = infos_.emplace_back(fi_dupinfo(interface->info.get()));
    if (!info) throw std::bad_alloc();
    // The class is a type-of-service byte, whose top six bits are the DSCP.
    if (traffic_class >= 0) info->tx_attr->tclass = fi_tc_dscp_set(static_cast<uint8_t>(traffic_class) >> 2);
  }
  try {
    for (size_t i = 0; i < channels_.size(); ++i) (*workers_)[i].attach(channels_[i]);
  } catch (...) {
    leave_workers();
    throw;
  }
}

OfiPort::~OfiPort() { leave_workers(); }

void OfiPort::leave_workers() {
  for (size_t i = 0; i < channels_.size(); ++i) (*workers_)[i].detach(channels_[i]);
}

std::unique_ptr<Path> OfiPort::open_path(Path::Role role, size_t nic, size_t index, PathEvents& events) {
  std::optional<size_t> worker;
  if (const size_t count = channels_.size(); count > 0 && role != Path::Role::notes) {
    // With fewer paths than workers, the two directions get different workers.
    worker = (index + (role == Path::Role::receiving ? count / 2 : 0)) % count;
  }
  try {
    return std::make_unique<OfiPath>(*this, role, nic, worker, events);
  } catch (const AddressGone&) {
    return nullptr;
  }
}

std::unique_ptr<Region> OfiPort::register_memory(const Memory& wanted) {
  const std::span<std::byte> memory = wanted.bytes;
  auto region = std::make_unique<OfiRegion>();
  region->memory = memory;
  if (!wanted.written_by_peer || mover_ == Mover::tagged || memory.empty()) return region;

  region->keys.fill(new_key());
  const auto register_on = [&](Lane& lane) {
    const std::lock_guard lock(lane.lock());
    region->registrations.emplace_back(&lane, lane.register_memory(*infos_[0], memory, region->keys[0]));
  };
  if (workers_->empty()) register_on(lane_);
  for (Worker& worker : *workers_) register_on(worker.lane());
  return region;
}

void OfiPort::take_in(std::unique_lock<ProgressLock> lock, Arrivals& arrivals) {
  const auto drain = [&](Inbox& inbox) {
    inbox.drain([&](const Completion& completion) {
      if (const auto found = paths_.find(completion.endpoint); found != paths_.end())
        found->second->on_completion(completion, arrivals);
    });
  };
  if (lock) {
    inbox_.retry();
    lane_.poll();
    lock.unlock();
  }
  drain(inbox_);
  for (Channel& channel : channels_) drain(channel.inbox);
}

}  // namespace braid::ofi
