// Protection domains, and the regions and address handles in them.
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "standin/bus/bus.h"
#include "standin/efa/engine.h"

#undef ibv_reg_mr

namespace braid::efa_device {
namespace {

struct Region : ibv_mr {
  std::shared_ptr<const standin::bus::Window> window;
};

bool is_mapped(void* address, size_t length) {
  const size_t lead = reinterpret_cast<uintptr_t>(address) % static_cast<size_t>(::sysconf(_SC_PAGESIZE));
  return ::msync(static_cast<std::byte*>(address) - lead, lead + length, MS_ASYNC) == 0;
}

/// The kernel's verdict: 0 or an error.
int check_access(uint32_t access) {
  uint32_t supported = IBV_ACCESS_LOCAL_WRITE | uint32_t{IBV_ACCESS_OPTIONAL_RANGE};
  if (model().has(kRdmaRead)) supported |= IBV_ACCESS_REMOTE_READ;
  if (model().has(kRdmaWrite)) supported |= IBV_ACCESS_REMOTE_WRITE;
  if ((access & IBV_ACCESS_REMOTE_WRITE) != 0 && (access & IBV_ACCESS_LOCAL_WRITE) == 0) return EINVAL;
  return (access & ~supported) != 0 ? EOPNOTSUPP : 0;
}

}  // namespace

INTERPOSED ibv_pd* ibv_alloc_pd(ibv_context* context) {
  const auto number = hardware().domains.claim(::getpid());
  if (!number) return refuse(ENOMEM);
  auto* domain = new Domain{{context, *number}};
  domain->state().nic = static_cast<Context*>(context)->nic;
  for (auto& count : domain->state().address_handles) count = 0;
  return domain;
}

INTERPOSED int ibv_dealloc_pd(ibv_pd* pd) {
  auto* domain = static_cast<Domain*>(pd);
  if (domain->users > 0) return EBUSY;
  hardware().domains.release(domain->handle);
  delete domain;
  return 0;
}

INTERPOSED ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, size_t length, uint64_t iova, unsigned access) {
  if (const int error = check_access(access)) return refuse(error);
  if (length == 0 || iova != reinterpret_cast<uintptr_t>(addr)) return refuse(EINVAL);
  const auto window = standin::bus::Window::onto(iova);
  if (window ? !window->covers(iova, length) : !is_mapped(addr, length)) return refuse(EFAULT);
  const auto number = hardware().regions.claim(::getpid());
  if (!number) return refuse(ENOMEM);
  RegionState& region = hardware().regions[*number];
  region.domain = pd->handle;
  region.access = access;
  region.address = iova;
  region.length = length;
  region.on_bus = window ? window->on_bus(iova) : 0;
  // A key has 24 bits.
  const uint32_t key = (region.uses++ % 255 + 1) * Hardware::kRegions + *number;
  region.key = key;
  ++static_cast<Domain*>(pd)->users;
  return new Region{{pd->context, pd, addr, length, *number, key, key}, window};
}

INTERPOSED ibv_mr* ibv_reg_mr(ibv_pd* pd, void* addr, size_t length, int access) {
  return ibv_reg_mr_iova2(pd, addr, length, reinterpret_cast<uintptr_t>(addr), access);
}

// A GPU's DMA-BUF cannot be looked into, so its address stands for it.
INTERPOSED ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* pd, uint64_t /*offset*/, size_t length, uint64_t iova, int fd,
                                     int access) {
  const auto window = standin::bus::Window::onto(iova);
  if (!window) return refuse(EOPNOTSUPP);
  if (::fcntl(fd, F_GETFD) < 0) return refuse(EBADF);
  return ibv_reg_mr_iova2(pd, reinterpret_cast<void*>(iova), length, iova, access);
}

INTERPOSED int efadv_query_mr(ibv_mr* /*region*/, void* /*attributes*/, uint32_t /*size*/) { return EOPNOTSUPP; }

INTERPOSED int ibv_dereg_mr(ibv_mr* mr) {
  auto& domain = *static_cast<Domain*>(mr->pd);
  {
    const auto paused = Engine::of_this_process().pause();
    const std::lock_guard lock(domain.state().mutex);
    hardware().regions[mr->handle].key = 0;
  }
  hardware().regions.release(mr->handle);
  --domain.users;
  delete static_cast<Region*>(mr);
  return 0;
}

INTERPOSED ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attr) {
  auto& domain = *static_cast<Domain*>(pd);
  for (uint32_t nic = 0; nic < model().nics && attr->is_global != 0; ++nic) {
    if (std::memcmp(gid_of(nic).raw, attr->grh.dgid.raw, sizeof(ibv_gid)) != 0) continue;
    ++domain.state().address_handles[nic];
    ++domain.users;
    return new AddressHandle{{pd->context, pd}, nic};
  }
  return refuse(EINVAL);
}

INTERPOSED int efadv_query_ah(ibv_ah* handle, AhAttributes* attributes, uint32_t /*size*/) {
  *attributes = {.number = static_cast<uint16_t>(static_cast<AddressHandle*>(handle)->nic)};
  return 0;
}

INTERPOSED int ibv_destroy_ah(ibv_ah* ah) {
  auto* handle = static_cast<AddressHandle*>(ah);
  auto& domain = *static_cast<Domain*>(handle->pd);
  --domain.state().address_handles[handle->nic];
  --domain.users;
  delete handle;
  return 0;
}

}  // namespace braid::efa_device
