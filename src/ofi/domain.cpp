#include "ofi/domain.h"

#include <unistd.h>

#include <atomic>

namespace braid::ofi {
namespace {

size_t page_size() { return static_cast<size_t>(::sysconf(_SC_PAGESIZE)); }

size_t place_in_page(const Memory& memory) { return reinterpret_cast<uintptr_t>(memory.bytes.data()) % page_size(); }

/// NCCL's offset is that of the first page, and RCCL's that of the first byte.
Dmabuf dmabuf_of(const Memory& memory) {
  const uint64_t offset = memory.dmabuf_offset / page_size() * page_size();
  const size_t lead = place_in_page(memory);
  return {memory.dmabuf, offset, lead + memory.bytes.size(), memory.bytes.data() - lead - offset};
}

}  // namespace

Domain::Domain(const Offer& offered, const Interface& interface, uint32_t traffic_class)
    : offer(offered), where_(offer.host + "/" + interface.nic.name), info_(fi_dupinfo(interface.info.get())) {
  if (!info_) throw std::bad_alloc();
  if (traffic_class != FI_TC_UNSPEC) info_->domain_attr->tclass = info_->tx_attr->tclass = traffic_class;
  fabric_ = make<fid_fabric>("fi_fabric", [&](auto out) { return fi_fabric(info_->fabric_attr, out, nullptr); });
  domain_ = make<fid_domain>("fi_domain", [&](auto out) {
    const int result = fi_domain(fabric_.get(), info_.get(), out, nullptr);
    if (result != 0 && offer.profile->failed_domain_lingers) std::ignore = fabric_.release();
    offer.provider->explain_domain_error(-result, where_);
    return result;
  });
}

Owned<fi_info> Domain::info_for(Duty duty) const {
  Owned<fi_info> info(fi_dupinfo(info_.get()));
  if (!info) throw std::bad_alloc();
  offer.provider->amend(*info);
  if (offer.profile->shapes.empty()) return info;
  const Shape& shape = offer.profile->shapes[static_cast<size_t>(duty)];
  info->tx_attr->size = shape.sends;
  info->rx_attr->size = std::max<size_t>(shape.receives, 1);
  if (shape.receives == 0) {
    info->caps &= ~(FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE);
    info->rx_attr->caps = 0;
  }
  return info;
}

size_t Domain::completions_for(Duty duty) const {
  const Profile& profile = *offer.profile;
  return profile.shapes.empty() ? profile.completions : profile.shapes[static_cast<size_t>(duty)].completions;
}

Owned<fid_mr> Domain::register_memory(const Memory& memory, uint64_t access, fid_ep* anchor) const {
  static std::atomic<uint32_t> last_key = 0;
  const iovec range{memory.bytes.data(), memory.bytes.size()};
  const Dmabuf dmabuf = by_dmabuf(memory) ? dmabuf_of(memory) : Dmabuf{};
  Padded<fi_mr_attr> padded;
  fi_mr_attr& attributes = padded.known;
  attributes.mr_iov = by_dmabuf(memory) ? reinterpret_cast<const iovec*>(&dmabuf) : &range;
  attributes.iov_count = 1;
  attributes.access = access;
  attributes.requested_key = has_mode(FI_MR_PROV_KEY) ? 0 : ++last_key;
  if (memory.on_gpu) {
    const auto ordinal = offer.gpu->device_of(memory.bytes.data());
    if (!ordinal)
      throw Error(Fault::argument, "{}: {} does not know the GPU memory at {}; register host memory as such", where_,
                  offer.gpu->description(), static_cast<void*>(memory.bytes.data()));
    attributes.iface = offer.gpu->vendor() == host::Gpu::Vendor::nvidia ? FI_HMEM_CUDA : FI_HMEM_ROCR;
    attributes.device.cuda = *ordinal;  // ROCr's has the same place.
  }

  fid_mr* made = nullptr;
  int result = fi_mr_regattr(get(), &attributes, by_dmabuf(memory) ? kMrDmabuf : 0, &made);
  Owned<fid_mr> region(result == 0 ? made : nullptr);
  if (result == 0 && has_mode(FI_MR_ENDPOINT)) {
    result = fi_mr_bind(made, &anchor->fid, 0);
    if (result == 0) result = fi_mr_enable(made);
  }
  if (result != 0)
    throw Error(Fault::system, "{} cannot register {} bytes of {} memory: {}; {}, and FI_LOG_LEVEL=warn says more",
                where_, memory.bytes.size(), memory.on_gpu ? "GPU" : "host", fi_strerror(-result),
                memory.on_gpu ? "check that the GPU's driver has DMA-BUF or peer memory" : "check `ulimit -l`");
  return region;
}

std::shared_ptr<fid_mr> Domain::share(const Memory& memory, fid_ep* anchor) {
  const bool writes = offer.mover == Mover::write;
  // A provider may have the receiver of a tagged message read its source. A flush reads the destination.
  uint64_t access = writes ? FI_WRITE : FI_SEND;
  if (memory.written_by_peer) access = (writes ? FI_REMOTE_WRITE : FI_RECV) | (memory.on_gpu ? FI_REMOTE_READ : 0);
  // Linux may pin a read-only range as zero pages before it asks the GPU's driver. Of the rights that every provider
  // takes, only this one has verbs pin for writing.
  if (memory.on_gpu) access |= FI_RECV;
  // Where no fence is proved, only the end of its key stops an aborted connection's writes, so that must be its own.
  if (writes && memory.written_by_peer) return register_memory(memory, access, anchor);
  return shared_.share({memory.bytes.data(), memory.bytes.size(), memory.written_by_peer, by_dmabuf(memory)},
                       [&] { return register_memory(memory, access, anchor); });
}

uint64_t Domain::address_of(const Memory& memory) const {
  if (has_mode(FI_MR_VIRT_ADDR)) return reinterpret_cast<uintptr_t>(memory.bytes.data());
  return by_dmabuf(memory) ? place_in_page(memory) : 0;
}

}  // namespace braid::ofi
