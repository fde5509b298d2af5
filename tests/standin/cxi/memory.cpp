#include "standin/cxi/memory.h"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "standin/cxi/model.h"

namespace braid::standin::cxi {
namespace {

/// As Linux 5.14 numbers it.
constexpr int kPopulateForWriting = 23;

/// Pinned pages outlive their place in the process, so it is no fault if that is gone.
template <class Copy>
void copy_by_kernel(Copy copy, uint64_t address, const std::byte* own, size_t length) {
  const iovec here{const_cast<std::byte*>(own), length};
  const iovec there{reinterpret_cast<void*>(address), length};
  if (copy(::getpid(), &here, 1, &there, 1, 0) < 0 && errno != EFAULT)
    breach("this process may not copy by the kernel");
}

}  // namespace

int Memory::map(uint32_t nic, void* start, size_t length, cxi_md** out) {
  const auto page = static_cast<uint64_t>(::sysconf(_SC_PAGESIZE));
  const uint64_t first = reinterpret_cast<uintptr_t>(start) / page * page;
  const uint64_t size = (reinterpret_cast<uintptr_t>(start) + length + page - 1) / page * page - first;
  if (pinned_ + size > model().pinned_bytes) return -ENOMEM;
  const auto window = bus::Window::onto(reinterpret_cast<uintptr_t>(start));
  if (window && !window->covers(reinterpret_cast<uintptr_t>(start), length)) return -EFAULT;
  if (!window) ::madvise(reinterpret_cast<void*>(first), size, kPopulateForWriting);
  auto* mapping = mappings_.emplace_back(new Mapping{{}, nic, window});
  mapping->iova = mapping->va = first;
  mapping->len = size;
  mapping->page_shift = std::countr_zero(page);
  pinned_ += size;
  *out = mapping;
  return 0;
}

void Memory::unmap(cxi_md* mapping) {
  pinned_ -= mapping->len;
  std::erase(mappings_, mapping);
  delete static_cast<Mapping*>(mapping);
}

const Memory::Mapping* Memory::find(uint32_t nic, uint64_t address, size_t length) const {
  const auto found = std::ranges::find_if(mappings_, [&](const Mapping* each) {
    return each->nic == nic && address >= each->va && address + length <= each->va + each->len;
  });
  return found != mappings_.end() ? *found : nullptr;
}

bool Memory::read(uint32_t nic, uint64_t address, std::span<std::byte> into) const {
  const Mapping* mapping = find(nic, address, into.size());
  if (mapping == nullptr || into.empty()) return into.empty();
  if (mapping->window)
    bus::read(mapping->window->on_bus(address), into);
  else
    copy_by_kernel(::process_vm_readv, address, into.data(), into.size());
  return true;
}

bool Memory::write(uint32_t nic, uint64_t address, std::span<const std::byte> from) const {
  const Mapping* mapping = find(nic, address, from.size());
  if (mapping == nullptr || from.empty()) return from.empty();
  if (mapping->window)
    bus::write(mapping->window->on_bus(address), from);
  else
    copy_by_kernel(::process_vm_writev, address, from.data(), from.size());
  return true;
}

}  // namespace braid::standin::cxi
