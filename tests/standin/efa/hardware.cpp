#include "standin/efa/hardware.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace braid::efa_device {
namespace {

void initialise(Hardware& fresh) {
  for (uint32_t domain = 0; domain < decltype(fresh.domains)::kSize; ++domain) fresh.domains[domain].mutex.initialise();
  if (const auto& fault = model().fault) fresh.nics[fault->nic].set_health(fault->health, fault->after);
  fresh.initialised = true;
}

Hardware& map_hardware() {
  const std::string path = model().folder + "/hardware";
  const int file = ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  Hardware* mapped = ::flock(file, LOCK_EX) == 0 ? standin::map_sparse<Hardware>(file) : nullptr;
  if (mapped == nullptr) fatal("cannot map " + path + ": " + std::strerror(errno));
  if (!mapped->initialised) initialise(*mapped);
  ::flock(file, LOCK_UN);
  ::close(file);
  return *mapped;
}

}  // namespace

void NicState::set_health(Health health, uint32_t after) {
  packets_left_ = after;
  fate_ = health;
}

void NicState::count_packet() {
  if (fate_ != Health::up) --packets_left_;
}

void CompletionQueueState::occupy() {
  if (++occupied > size) fatal("a completion queue of " + std::to_string(size) + " entries overran");
}

bool Hardware::permits(uint32_t domain, const ibv_sge& range, uint32_t access) {
  if (range.length == 0) return true;
  const RegionState& region = regions[range.lkey % kRegions];
  return range.lkey != 0 && region.key == range.lkey && region.domain == domain && (region.access & access) == access &&
         range.addr >= region.address && range.length <= region.length &&
         range.addr - region.address <= region.length - range.length;
}

bool Hardware::permits(uint32_t domain, std::span<const ibv_sge> ranges, uint32_t access) {
  return std::ranges::all_of(ranges, [&](const ibv_sge& range) { return permits(domain, range, access); });
}

Hardware& hardware() {
  static Hardware& mapped = map_hardware();
  return mapped;
}

ibv_gid gid_of(uint32_t nic) {
  ibv_gid link_local{.raw = {0xfe, 0x80}};
  link_local.raw[sizeof link_local.raw - 1] = static_cast<uint8_t>(nic + 1);
  return link_local;
}

INTERPOSED void efa_device_set_health(uint32_t nic, Health health, uint32_t after) {
  hardware().nics.at(nic).set_health(health, after);
}

}  // namespace braid::efa_device
