// Gives the stand-in runtimes memory to allocate, of the kind that one of the stand-in NICs can reach.
#include <algorithm>
#include <list>
#include <mutex>

#ifdef STANDIN_FOR_OFI
#include "standin/ofi/standin.h"
using braid::standin::ofi::DeviceMemory;
#else
#include "standin/verbs/standin.h"
using braid::standin::DeviceMemory;
#endif
#include "standin/gpu/streams.h"

namespace {

struct Allocation {
#ifdef STANDIN_FOR_OFI
  Allocation(size_t bytes, int ordinal) : memory(bytes, ordinal), gpu(ordinal) {}
#else
  Allocation(size_t bytes, int ordinal) : memory(bytes), gpu(ordinal) {}
#endif
  size_t offset_of(const void* address) const {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(memory.addresses().data());
  }

  DeviceMemory memory;
  int gpu;
};

std::mutex mutex;
auto* const allocations = new std::list<Allocation>;

const Allocation* allocation_at(const void* address) {
  const std::lock_guard lock(mutex);
  const auto found = std::ranges::find_if(
      *allocations, [&](const Allocation& each) { return each.offset_of(address) < each.memory.addresses().size(); });
  return found != allocations->end() ? &*found : nullptr;
}

}  // namespace

STANDIN_EXPORT void* standin_allocate_on(size_t bytes, int gpu) {
  std::list<Allocation> fresh;
  void* address = fresh.emplace_back(bytes, gpu).memory.addresses().data();
  const std::lock_guard lock(mutex);
  allocations->splice(allocations->end(), fresh);
  return address;
}

STANDIN_EXPORT bool standin_free(void* address) {
  std::list<Allocation> freed;
  const std::lock_guard lock(mutex);
  const auto found = std::ranges::find_if(*allocations, [&](const auto& each) { return each.offset_of(address) == 0; });
  if (found != allocations->end()) freed.splice(freed.end(), *allocations, found);
  return !freed.empty();
}

STANDIN_EXPORT int standin_device_of(const void* address) {
  const Allocation* found = allocation_at(address);
  return found != nullptr ? found->gpu : braid::standin::gpu::kHost;
}

STANDIN_EXPORT int standin_dmabuf_of(const void* address) {
  const Allocation* found = allocation_at(address);
  return found != nullptr ? found->memory.dmabuf() : -1;
}

STANDIN_EXPORT void* standin_contents_of(const void* address) {
  const Allocation* found = allocation_at(address);
  return found != nullptr ? &found->memory.contents()[found->offset_of(address)] : nullptr;
}
