// Regions and their keys, DMA, and the memory of a GPU.
#include <algorithm>
#include <cstring>

#include "standin/dma.h"
#include "standin/ofi/endpoint.h"

namespace braid::standin::ofi {
namespace {

/// As libfabric 1.20 has them.
constexpr uint64_t kDmabufFlag = uint64_t{1} << 40;
struct Dmabuf {
  int fd;
  uint64_t offset;
  size_t length;
  std::byte* base;
};

struct Unflushed {
  const Nic* nic;
  std::byte* target;
  std::vector<std::byte> bytes;
};

struct Memory {
  std::deque<RegionRecord> records;
  std::vector<const DeviceMemory*> allocations;
  std::vector<Unflushed> unflushed;
  std::map<const void*, std::shared_ptr<Region>> open;  ///< By descriptor.
};

Memory& memory() {
  static auto* const only = new Memory;
  return *only;
}

bool covers(uint64_t start, uint64_t size, uint64_t address, uint64_t length) {
  return address >= start && length <= size && address - start <= size - length;
}

uintptr_t number_of(const void* address) { return reinterpret_cast<uintptr_t>(address); }

const DeviceMemory* allocation_at(const void* address) {
  for (const DeviceMemory* each : memory().allocations)
    if (covers(number_of(each->addresses().data()), each->addresses().size(), number_of(address), 1)) return each;
  return nullptr;
}

Bytes contents_at(const DeviceMemory& device, size_t offset, size_t length) {
  require(covers(0, device.contents().size(), offset, length), "a buffer goes beyond its device memory");
  return device.contents().subspan(offset, length);
}

int close_region(fid* handle) {
  return attempt([&] {
    const std::shared_ptr<Region> region = memory().open.at(&object_of<Region>(handle));
    Domain& domain = *region->domain;
    require(std::ranges::none_of(domain.endpoints, [&](const Endpoint* each) { return each->receives_into(*region); }),
            "a region is closed while a posted receive uses it", FI_EBUSY);
    region->record->closed = true;
    region->reachable = region->enabled && domain.nic.cxi && cxi_number("FI_CXI_MR_MATCH_EVENTS", 0) == 0;
    if (!region->reachable || !domain.provider_keys) domain.regions.erase(region->secret);
    if (region->endpoint != nullptr) --region->endpoint->users;
    --domain.users;
    memory().open.erase(region.get());
  });
}

int bind_region(fid* handle, fid* target, uint64_t /*flags*/) {
  return attempt([&] {
    auto& region = object_of<Region>(handle);
    require(region.domain->nic.cxi && target->fclass == FI_CLASS_EP, "a region is bound where none can be");
    auto& endpoint = object_of<Endpoint>(target);
    require(endpoint.enabled, "a region is bound to an endpoint that is not enabled");
    require(region.endpoint == nullptr, "a region is bound to a second endpoint");
    region.endpoint = &endpoint;
    ++endpoint.users;
  });
}

int enable_region(fid* handle, int command, void* /*argument*/) {
  return attempt([&] {
    auto& region = object_of<Region>(handle);
    if (command != FI_ENABLE) refuse(FI_ENOSYS);
    require(region.endpoint != nullptr, "a region is enabled before it is bound");
    region.enabled = true;
    region.key = region.secret;
  });
}

/// Fills in where the region is, and what kind.
void locate(Region& region, RegionRecord& record, const fi_mr_attr& attributes, bool by_dmabuf) {
  const Domain& domain = *region.domain;
  iovec range = *attributes.mr_iov;
  const DeviceMemory* device = allocation_at(range.iov_base);
  size_t offset = device != nullptr ? number_of(range.iov_base) - number_of(device->addresses().data()) : 0;
  if (by_dmabuf) {
    require(domain.fabric->api_version >= FI_VERSION(1, 20), "FI_MR_DMABUF is used below API 1.20");
    require(!domain.nic.cxi || domain.nic.has_writedata, "cxi before 2.5 takes a DMA-BUF for an iov");
    if (!domain.nic.dmabuf) refuse(FI_EOPNOTSUPP);
    const auto& dmabuf = *reinterpret_cast<const Dmabuf*>(attributes.mr_iov);
    const auto found =
        std::ranges::find_if(memory().allocations, [&](const auto* each) { return each->is_exported_as(dmabuf.fd); });
    if (found == memory().allocations.end()) refuse(FI_EBADF);
    device = *found;
    offset = dmabuf.offset;
    range = {dmabuf.base + dmabuf.offset, dmabuf.length};
    require(offset % 4096 == number_of(range.iov_base) % 4096, "a DMA-BUF's offset and address differ within the page");
  }
  region.start = number_of(range.iov_base);
  region.memory = {static_cast<std::byte*>(range.iov_base), range.iov_len};
  record.length = range.iov_len;
  if (range.iov_len == 0 && attributes.iface != FI_HMEM_SYSTEM) refuse(FI_EINVAL);
  require((device != nullptr) == (attributes.iface != FI_HMEM_SYSTEM), "memory is registered as the wrong kind");
  if (device == nullptr) return;
  require((domain.caps & FI_HMEM) != 0, "device memory is registered without FI_HMEM");
  // Linux may pin a range that verbs takes for read-only as zero pages, before it asks the GPU's driver.
  require(domain.nic.cxi || (attributes.access & (FI_RECV | FI_READ | FI_REMOTE_WRITE)) != 0,
          "device memory is registered with no right that has it pinned for writing");
  require(attributes.iface != FI_HMEM_CUDA || attributes.device.cuda == device->ordinal, "the GPU's ordinal is wrong");
  region.memory = contents_at(*device, offset, range.iov_len);
  record.kind = by_dmabuf ? RegionRecord::dmabuf : RegionRecord::device;
}

uint64_t choose_key(const Domain& domain, uint64_t requested) {
  if (!domain.provider_keys) {
    require(requested <= UINT32_MAX, "a key has more than 32 bits", FI_EKEYREJECTED);
    require(!domain.regions.contains(requested), "a key is in use", FI_ENOKEY);
    return requested;
  }
  static uint64_t last = 0;
  return ++last | (domain.nic.cxi ? dice().next() << 32 | uint64_t{1} << 63 : 0);
}

int register_region(fid* parent, const fi_mr_attr* attributes, uint64_t flags, fid_mr** out) {
  static fi_ops operations{
      .size = sizeof operations, .close = close_region, .bind = bind_region, .control = enable_region};
  return attempt([&] {
    auto& domain = object_of<Domain>(parent);
    require(attributes->iov_count == 1, "a region has more than one iov");
    const auto region = std::make_shared<Region>();
    region->domain = &domain;
    RegionRecord record{.nic = domain.nic.name, .iface = attributes->iface, .ordinal = attributes->device.cuda};
    locate(*region, record, *attributes, (flags & kDmabufFlag) != 0);
    region->secret = choose_key(domain, attributes->requested_key);
    region->access = attributes->access;
    region->enabled = !domain.nic.cxi;
    region->record = &memory().records.emplace_back(record);
    *(*out = region.get()) = {{FI_CLASS_MR, attributes->context, &operations},
                              region.get(),
                              region->enabled || !domain.provider_keys ? region->secret : FI_KEY_NOTAVAIL};
    domain.regions[region->secret] = memory().open[region.get()] = region;
    ++domain.users;
  });
}

int register_range(fid* domain, const void* start, size_t length, uint64_t access, uint64_t /*offset*/, uint64_t key,
                   uint64_t flags, fid_mr** out, void* context) {
  const iovec range{const_cast<void*>(start), length};
  const fi_mr_attr attributes{&range, 1, access, 0, key, context};
  return register_region(domain, &attributes, flags, out);
}

Buffer part_of(const std::shared_ptr<Region>& region, size_t offset, size_t length) {
  return {region->memory.subspan(offset, length), region->record->kind != RegionRecord::host, region};
}

}  // namespace

fi_ops_mr region_makers{.size = sizeof(fi_ops_mr), .reg = register_range, .regattr = register_region};

Buffer local_buffer(Domain& domain, const iovec& range, void* descriptor, uint64_t access) {
  const DeviceMemory* device = allocation_at(range.iov_base);
  if (domain.nic.cxi || descriptor == nullptr) {
    require(domain.kind != Kind::direct, "a buffer has no descriptor");
    if (device == nullptr) return {{static_cast<std::byte*>(range.iov_base), range.iov_len}};
    require(domain.nic.cxi && (domain.caps & FI_HMEM) != 0, "device memory has no descriptor");
    return {contents_at(*device, number_of(range.iov_base) - number_of(device->addresses().data()), range.iov_len),
            true};
  }
  const auto found = memory().open.find(descriptor);
  require(found != memory().open.end() && found->second->domain == &domain, "a descriptor is not one of this domain");
  const std::shared_ptr<Region>& region = found->second;
  if (range.iov_len == 0) return {};
  require(covers(region->start, region->memory.size(), number_of(range.iov_base), range.iov_len),
          "a buffer is outside its descriptor's region");
  require((region->access & access) != 0, "a buffer's region lacks the access right");
  return part_of(region, number_of(range.iov_base) - region->start, range.iov_len);
}

std::optional<Buffer> remote_buffer(const Endpoint& endpoint, uint64_t key, uint64_t address, size_t length,
                                    uint64_t access) {
  const Domain& domain = *endpoint.domain;
  const auto found = domain.regions.find(key);
  if (found == domain.regions.end() || !found->second->enabled) return {};
  const Region& region = *found->second;
  const uint64_t start = domain.nic.cxi ? 0 : region.start;
  if (domain.nic.cxi && region.endpoint != &endpoint)
    breach("a key is used on another endpoint than its region's");
  else if (!covers(start, region.memory.size(), address, length))
    breach("a remote address is outside its key's region");
  else if ((region.access & access) == 0)
    breach("a key's region lacks the access right");
  else
    return part_of(found->second, address - start, length);
  return {};
}

bool Buffer::read(size_t offset, Bytes into) const {
  if (region && !region->reachable) return false;
  dma(into.data(), bytes.data() + offset, into.size());
  return true;
}

bool Buffer::write(const Nic& nic, size_t offset, std::span<const std::byte> from) const {
  if (region && !region->reachable) return false;
  if (on_device)
    memory().unflushed.push_back({&nic, bytes.data() + offset, {from.begin(), from.end()}});
  else
    dma(bytes.data() + offset, from.data(), from.size());
  return true;
}

void flush_writes(const Nic& nic) {
  for (const Unflushed& write : memory().unflushed)
    if (write.nic == &nic) dma(write.target, write.bytes.data(), write.bytes.size());
  std::erase_if(memory().unflushed, [&](const Unflushed& write) { return write.nic == &nic; });
}

std::vector<RegionRecord> regions() {
  std::vector<RegionRecord> all;
  attempt([&] { all.assign(memory().records.begin(), memory().records.end()); });
  return all;
}

DeviceMemory::DeviceMemory(size_t size, int gpu) : Pages(size), ordinal(gpu) {
  attempt([&] { memory().allocations.push_back(this); });
}

DeviceMemory::~DeviceMemory() {
  const auto inside = [&](const void* byte) {
    return covers(number_of(contents().data()), contents().size(), number_of(byte), 1);
  };
  attempt([&] {
    for (const auto& [descriptor, region] : memory().open)
      if (inside(region->memory.data())) breach("device memory is freed while it is registered");
    std::erase(memory().allocations, this);
    std::erase_if(memory().unflushed, [&](const Unflushed& write) { return inside(write.target); });
  });
}

extern "C" void standin_flush_writes() {
  attempt([] {
    for (const Nic& nic : nics()) flush_writes(nic);
  });
}

extern "C" int standin_device_of(const void* address) {
  int ordinal = -1;
  attempt([&] {
    if (const DeviceMemory* device = allocation_at(address)) ordinal = device->ordinal;
  });
  return ordinal;
}

extern "C" void* standin_contents_of(const void* address) {
  void* place = nullptr;
  attempt([&] {
    if (const DeviceMemory* device = allocation_at(address))
      place = &device->contents()[number_of(address) - number_of(device->addresses().data())];
  });
  return place;
}

}  // namespace braid::standin::ofi
