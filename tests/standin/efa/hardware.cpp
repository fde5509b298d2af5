#include "standin/efa/hardware.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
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
  const bool sized = file >= 0 && ::flock(file, LOCK_EX) == 0 && ::ftruncate(file, sizeof(Hardware)) == 0;
  void* pages = sized ? ::mmap(nullptr, sizeof(Hardware), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
  if (pages == MAP_FAILED) fatal("cannot map " + path + ": " + std::strerror(errno));
  // Reading ahead, or dumping core, would fill in gigabytes of holes.
  ::madvise(pages, sizeof(Hardware), MADV_RANDOM);
  ::madvise(pages, sizeof(Hardware), MADV_DONTDUMP);
  auto& mapped = *static_cast<Hardware*>(pages);
  if (!mapped.initialised) initialise(mapped);
  ::flock(file, LOCK_UN);
  ::close(file);
  return mapped;
}

}  // namespace

void SharedMutex::initialise() {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&mutex_, &attributes);
}

void SharedMutex::lock() { acquired(pthread_mutex_lock(&mutex_)); }
bool SharedMutex::try_lock() { return acquired(pthread_mutex_trylock(&mutex_)); }

bool SharedMutex::acquired(int result) {
  return result == 0 || (result == EOWNERDEAD && pthread_mutex_consistent(&mutex_) == 0);
}

bool is_alive(pid_t process) { return process != 0 && (::kill(process, 0) == 0 || errno != ESRCH); }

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
