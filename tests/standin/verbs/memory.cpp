// Regions and their keys, DMA, and the memory of a GPU.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cinttypes>
#include <cstring>
#include <numeric>

#include "standin/dma.h"
#include "standin/verbs/nic.h"

namespace braid::standin {
namespace {

constexpr unsigned kRemote = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
constexpr uint64_t kPage = 4096;

struct Unflushed {
  const Device* device;
  bool direct;
  std::byte* target;
  std::vector<std::byte> bytes;
};

struct Memory {
  /// A local key is even, and its remote key is the next number. Processes differ, so a peer's key is not ours.
  const uint32_t first_key = (getpid() % 2048 + 1) << 20;
  uint32_t next_key = first_key;
  std::map<uint32_t, Region*> regions;
  std::deque<RegionRecord> records;
  size_t locked = 0;
  std::vector<const DeviceMemory*> allocations;
  std::vector<Unflushed> unflushed;
  std::deque<std::vector<std::byte>> zeros;
};

Memory& memory() {
  static auto* const only = new Memory;
  return *only;
}

bool covers(uint64_t start, uint64_t size, uint64_t address, uint64_t length) {
  return address >= start && length <= size && address - start <= size - length;
}

bool covers(Bytes range, const void* address, size_t length) {
  return covers(reinterpret_cast<uintptr_t>(range.data()), range.size(), reinterpret_cast<uintptr_t>(address), length);
}

void copy_unseen(std::byte* to, const std::byte* from, size_t size) {
#ifdef __SANITIZE_THREAD__
  dma(to, from, size);
#else
  std::memcpy(to, from, size);
#endif
}

std::byte* find_dmabuf(int fd, uint64_t offset, size_t length, uint64_t iova) {
  struct stat given {};
  if (fstat(fd, &given) != 0) refuse(EBADF);
  for (const DeviceMemory* each : memory().allocations) {
    if (!each->is_exported_as(fd)) continue;
    require(covers(0, each->contents().size(), offset, length), "a region goes beyond its DMA-BUF");
    require(offset % kPage == iova % kPage, "a DMA-BUF's offset and address differ within the page");
    return each->contents().data() + offset;
  }
  refuse(EINVAL);
}

std::byte* pin(const Device& device, RegionRecord::Kind& kind, std::byte* address, size_t length, unsigned access) {
  for (const DeviceMemory* each : memory().allocations) {
    if (!covers(each->addresses(), address, 1)) continue;
    if ((access & IBV_ACCESS_LOCAL_WRITE) == 0) {
      memory().locked += length;
      return memory().zeros.emplace_back(length).data();
    }
    if (!device.peer_memory || !covers(each->addresses(), address, length)) refuse(EFAULT);
    kind = RegionRecord::peer_memory;
    return each->contents().data() + (address - each->addresses().data());
  }
  const size_t lead = reinterpret_cast<uintptr_t>(address) % kPage;
  if (msync(address - lead, length + lead, MS_ASYNC) != 0) refuse(EFAULT);
  if (memory().locked + length > device.memlock) refuse(ENOMEM);
  memory().locked += length;
  return address;
}

/// A real GPU's DMA-BUF cannot be looked into, so its address stands for it.
void pin_on_gpu(const Device& device, RegionRecord::Kind& kind, bool in_one_allocation, int fd) {
  if (!in_one_allocation || (kind == RegionRecord::host && !device.peer_memory)) refuse(EFAULT);
  if (kind != RegionRecord::host && fcntl(fd, F_GETFD) < 0) refuse(EBADF);
  if (kind == RegionRecord::host) kind = RegionRecord::peer_memory;
}

template <class Predicate>
void land(Predicate covered) {
  for (const Unflushed& write : memory().unflushed) {
    if (covered(write)) copy_unseen(write.target, write.bytes.data(), write.bytes.size());
  }
  std::erase_if(memory().unflushed, covered);
}

const DeviceMemory* allocation_at(const void* address) {
  const DeviceMemory* found = nullptr;
  attempt([&] {
    for (const DeviceMemory* each : memory().allocations)
      if (covers(each->addresses(), address, 1)) found = each;
  });
  return found;
}

}  // namespace

ibv_mr* register_region(ibv_pd* pd, RegionRecord::Kind kind, void* address, size_t length, uint64_t iova,
                        unsigned access, int fd, uint64_t offset) {
  Pd& domain = pd_of(pd);
  const Device& device = context_of(pd->context).device;
  if (kind == RegionRecord::dmabuf && !device.dmabuf) refuse(EOPNOTSUPP);
  if (kind == RegionRecord::data_direct && device.direct.empty()) refuse(EOPNOTSUPP);
  if (fd >= 0 && device.gpu_fault == "refused") refuse(EOPNOTSUPP);
  require((access & IBV_ACCESS_REMOTE_WRITE) == 0 || (access & IBV_ACCESS_LOCAL_WRITE) != 0,
          "a region has REMOTE_WRITE without LOCAL_WRITE");
  if (kind == RegionRecord::host && length == 0) refuse(EINVAL);
  const auto window = bus::Window::onto(iova);
  auto* start = reinterpret_cast<std::byte*>(iova);
  if (window)
    pin_on_gpu(device, kind, window->covers(iova, length), fd);
  else if (kind == RegionRecord::host)
    start = pin(device, kind, static_cast<std::byte*>(address), length, access);
  else
    start = find_dmabuf(fd, offset, length, iova);
  const uint32_t key = std::exchange(memory().next_key, memory().next_key + 2);
  memory().records.push_back({device.name, iova, length, access, kind});
  auto* region =
      new Region{{pd->context, pd, address, length, 0, key, key + 1}, memory().records.back(), device, start, window};
  memory().regions[key] = region;
  ++domain.users;
  hand_out(region, Handle::region);
  return region;
}

void deregister_region(ibv_mr* mr) {
  require_known(mr, Handle::region);
  const std::unique_ptr<Region> region(static_cast<Region*>(mr));
  take_back(mr);
  memory().regions.erase(mr->lkey);
  --pd_of(mr->pd).users;
  if (region->record.kind == RegionRecord::host) memory().locked -= mr->length;
  region->record.destroyed = true;
}

const Region* find_region(const Access& access, bool may_be_gone) {
  const bool remote = (access.rights & kRemote) != 0;
  const uint32_t local_key = access.key - (remote ? 1 : 0);
  const auto found = memory().regions.find(local_key);
  const Region* region = found != memory().regions.end() ? found->second : nullptr;
  const char* fault = nullptr;
  if (region == nullptr) {
    const bool gone = local_key % 2 == 0 && local_key >= memory().first_key && local_key < memory().next_key;
    if (gone && may_be_gone) return nullptr;
    fault = gone ? "is deregistered" : "is unknown";
  } else if (region->pd != access.pd) {
    fault = "belongs to another PD";
  } else if (!covers(region->record.address, region->length, access.address, access.length)) {
    fault = "has other bounds";
  } else if ((region->record.access & access.rights) != access.rights) {
    fault = "lacks the access right";
  } else {
    return region;
  }
  breach("%s key %#x, used for %" PRIu64 " bytes at %#" PRIx64 ", %s", remote ? "remote" : "local", access.key,
         access.length, access.address, fault);
  return nullptr;
}

void dma_read(const Region& region, uint64_t address, Bytes into) {
  if (region.window) return bus::read(region.window->on_bus(address), into);
  copy_unseen(into.data(), region.memory + (address - region.record.address), into.size());
}

void dma_write(const Region& region, uint64_t address, Bytes from) {
  if (region.window) return bus::write(region.window->on_bus(address), from);
  std::byte* target = region.memory + (address - region.record.address);
  if (region.record.kind != RegionRecord::host) {
    memory().unflushed.push_back(
        {&region.device, region.record.kind == RegionRecord::data_direct, target, {from.begin(), from.end()}});
    return;
  }
  constexpr size_t kWord = 8;
  std::array<uint8_t, 64> order{};
  const size_t words = (from.size() + kWord - 1) / kWord;
  if (words > order.size()) return copy_unseen(target, from.data(), from.size());
  // What is small enough to be polled for lands word by word in any order, at times slowly enough to be seen torn.
  std::iota(order.begin(), order.end(), 0);
  dice().shuffle(std::span(order).first(words));
  const size_t pause_at = dice().below(50 * words + 1);
  for (size_t step = 0; step < words; ++step) {
    if (step == pause_at) usleep(20);
    const size_t offset = order[step] * kWord;
    copy_unseen(target + offset, &from[offset], std::min(kWord, from.size() - offset));
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
}

void flush_writes(const Region& region) {
  if (region.record.kind == RegionRecord::host) return;
  if (region.device.gpu_fault == "relaxed") {
    const auto here = [&](const Unflushed& write) { return covers({region.memory, region.length}, write.target, 1); };
    if ((region.record.access & IBV_ACCESS_RELAXED_ORDERING) != 0 || std::ranges::none_of(memory().unflushed, here))
      return;
  }
  const bool direct = region.record.kind == RegionRecord::data_direct;
  land([&](const Unflushed& write) { return write.device == &region.device && write.direct == direct; });
}

std::vector<RegionRecord> regions() {
  std::vector<RegionRecord> all;
  attempt([&] { all.assign(memory().records.begin(), memory().records.end()); });
  return all;
}

DeviceMemory::DeviceMemory(size_t size) : Pages(size) {
  attempt([&] { memory().allocations.push_back(this); });
}

DeviceMemory::~DeviceMemory() {
  attempt([&] {
    for (const auto& [key, region] : memory().regions)
      require(!covers(contents(), region->memory, 1), "device memory is freed while it is registered");
  });
  attempt([&] {
    std::erase(memory().allocations, this);
    std::erase_if(memory().unflushed, [&](const Unflushed& write) { return covers(contents(), write.target, 1); });
  });
}

STANDIN_EXPORT int standin_device_of(const void* address) { return allocation_at(address) != nullptr ? 0 : -1; }

STANDIN_EXPORT int standin_dmabuf_of(const void* address) {
  const DeviceMemory* allocation = allocation_at(address);
  return allocation != nullptr ? allocation->dmabuf() : -1;
}

STANDIN_EXPORT void* standin_allocate(size_t bytes) {
  static auto* const kept = new std::deque<DeviceMemory>;
  return kept->emplace_back(bytes).addresses().data();
}

// The driver knows nothing of a direct link.
STANDIN_EXPORT void standin_flush_writes() {
  attempt([] { land([](const Unflushed& write) { return !write.direct; }); });
}

}  // namespace braid::standin
