// What the providers offer, and which hints they accept.
#include <cstdio>
#include <cstring>

#include "standin/ofi/provider.h"

namespace braid::standin::ofi {
namespace {

constexpr uint64_t kMessageDirections = FI_SEND | FI_RECV;
constexpr uint64_t kRmaDirections = FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
constexpr uint64_t kCommon = FI_MSG | kMessageDirections | kRmaDirections | FI_SOURCE | FI_LOCAL_COMM | FI_REMOTE_COMM;

struct Card : fid_nic {
  using Handle = fid_nic;
  const Nic* nic;
  fi_device_attr device;
  fi_bus_attr bus;
  fi_link_attr link;
};

fid_nic* new_card(const Nic& nic) {
  static fi_ops operations{.size = sizeof operations,
                           .close =
                               [](fid* handle) {
                                 delete &object_of<Card>(handle);
                                 return 0;
                               },
                           .control =
                               [](fid* handle, int command, void* out) {
                                 if (command != FI_DUP) return -FI_ENOSYS;
                                 *static_cast<fid_nic**>(out) = new_card(*object_of<Card>(handle).nic);
                                 return 0;
                               }};
  auto* card = new Card{{{FI_CLASS_NIC, nullptr, &operations}}, &nic};
  card->device = {.name = const_cast<char*>(nic.name.c_str()),
                  .device_id = const_cast<char*>(nic.cxi ? "0x501" : "0xefa2")};
  card->bus.bus_type = FI_BUS_PCI;
  fi_pci_attr& pci = card->bus.attr.pci;
  std::sscanf(nic.pci.c_str(), "%hx:%hhx:%hhx.%hhx", &pci.domain_id, &pci.bus_id, &pci.device_id, &pci.function_id);
  card->link = {.speed = nic.gigabits * 1'000'000'000, .state = FI_LINK_UP};
  card->device_attr = &card->device;
  card->bus_attr = &card->bus;
  card->link_attr = &card->link;
  return card;
}

struct Abilities {
  const char* fabric;
  uint64_t caps;
  uint64_t mode = 0;
  int memory_modes;
  uint64_t order = 0;
  size_t most_sends;
  size_t most_receives;
  size_t inject;
  size_t largest;
};

Abilities abilities_of(const Nic& nic, Kind kind, uint64_t wanted) {
  const uint64_t all = kCommon | FI_RMA | FI_TAGGED | FI_DIRECTED_RECV | (nic.hmem ? FI_HMEM : 0);
  const int efa_modes = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | ((wanted & FI_HMEM) != 0 ? FI_MR_HMEM : 0);
  if (kind == Kind::cxi)
    return {"cxi", all, 0, FI_MR_ENDPOINT | FI_MR_ALLOCATED, FI_ORDER_SAS, 16384, 15360, kCxiInject, UINT32_MAX};
  if (kind == Kind::efa) return {"efa", all, 0, efa_modes, FI_ORDER_SAS, 4096, 8192, kEfaPacket / 2, SIZE_MAX};
  const bool rma = (wanted & FI_RMA) != 0;
  return {"efa-direct",
          all & ~(FI_TAGGED | FI_DIRECTED_RECV | (nic.rdma < Rdma::write ? FI_RMA : 0) |
                  (nic.rdma == Rdma::none ? FI_HMEM : 0)),
          FI_CONTEXT2 | (rma && nic.rdma == Rdma::write ? FI_RX_CQ_DATA : 0),
          efa_modes | FI_MR_LOCAL,
          0,
          4096,
          8192,
          kDirectInject,
          rma ? size_t{1} << 30 : kEfaPacket};
}

bool allows(const char* hint, const std::string& name) { return hint == nullptr || name == hint; }

bool fits(const fi_info& hints, const Nic& nic, const Abilities& can) {
  const fi_domain_attr& domain = *hints.domain_attr;
  return (hints.ep_attr->type == FI_EP_UNSPEC || hints.ep_attr->type == FI_EP_RDM) && (hints.caps & ~can.caps) == 0 &&
         (can.mode & ~hints.mode) == 0 && (can.memory_modes & ~domain.mr_mode) == 0 &&
         ((hints.tx_attr->msg_order | hints.rx_attr->msg_order) & ~can.order) == 0 &&
         hints.tx_attr->size <= can.most_sends && hints.rx_attr->size <= can.most_receives &&
         hints.tx_attr->inject_size <= can.inject && domain.cq_data_size <= (nic.cxi ? 8 : 4) &&
         (!nic.cxi || domain.data_progress != FI_PROGRESS_AUTO) && allows(hints.fabric_attr->name, can.fabric) &&
         allows(domain.name, nic.domain_name());
}

fi_info* describe(const fi_info& hints, const Nic& nic, Kind kind, const Abilities& can) {
  fi_info* info = fi_allocinfo();
  info->caps = hints.caps == 0 ? can.caps : hints.caps;
  for (const uint64_t directions : {kMessageDirections, kRmaDirections})
    if ((info->caps & directions) == 0) info->caps |= directions;
  info->mode = can.mode | (kind == Kind::direct ? hints.mode & FI_RX_CQ_DATA : 0);
  info->addr_format = nic.cxi ? FI_ADDR_CXI : FI_ADDR_EFA;
  info->src_addrlen = sizeof(Address);
  info->src_addr = new (std::malloc(sizeof(Address))) Address(address_of(nic));
  info->nic = new_card(nic);
  info->fabric_attr->name = strdup(can.fabric);

  const size_t sends = nic.cxi ? cxi_number("FI_CXI_DEFAULT_TX_SIZE", 1024) : can.most_sends;
  const uint64_t order = kind == Kind::efa ? can.order : hints.tx_attr->msg_order;
  *info->tx_attr = {.caps = info->caps,
                    .op_flags = hints.tx_attr->op_flags,
                    .msg_order = order,
                    .inject_size = can.inject,
                    .size = hints.tx_attr->size != 0 ? hints.tx_attr->size : sends,
                    .iov_limit = 1,
                    .rma_iov_limit = 1,
                    .tclass = hints.tx_attr->tclass};
  const size_t receives = nic.cxi ? 1024 : can.most_receives;
  *info->rx_attr = {.caps = info->caps,
                    .msg_order = order,
                    .size = hints.rx_attr->size != 0 ? hints.rx_attr->size : receives,
                    .iov_limit = 1};
  info->ep_attr->type = FI_EP_RDM;
  info->ep_attr->max_msg_size = can.largest;
  info->ep_attr->mem_tag_format = nic.cxi ? 0xaaaa'aaaa'aaaa : 0xaaaa'aaaa'aaaa'aaaa;

  fi_domain_attr& domain = *info->domain_attr;
  domain.name = strdup(nic.domain_name().c_str());
  domain.threading = FI_THREAD_SAFE;
  domain.control_progress = domain.data_progress = kind == Kind::direct ? FI_PROGRESS_AUTO : FI_PROGRESS_MANUAL;
  domain.mr_mode = can.memory_modes | (hints.domain_attr->mr_mode & FI_MR_PROV_KEY);
  domain.mr_key_size = nic.cxi && (domain.mr_mode & FI_MR_PROV_KEY) != 0 ? 8 : 4;
  domain.cq_data_size = nic.cxi ? 8 : 4;
  domain.cq_cnt = nic.cxi ? 32 : 512;
  domain.ep_cnt = nic.cxi ? 128 : 256;
  domain.mr_iov_limit = 1;
  domain.mr_cnt = 262144;
  return info;
}

template <bool cxi>
int get_info(uint32_t /*version*/, const char* /*node*/, const char* /*service*/, uint64_t /*flags*/,
             const fi_info* hints, fi_info** out) {
  // A null part of the hints asks for nothing, and no hints at all accept every mode.
  const std::unique_ptr<fi_info, decltype(&fi_freeinfo)> blank(fi_allocinfo(), fi_freeinfo);
  blank->mode = ~uint64_t{0};
  blank->domain_attr->mr_mode = ~0;
  fi_info whole = hints != nullptr ? *hints : *blank;
  if (whole.tx_attr == nullptr) whole.tx_attr = blank->tx_attr;
  if (whole.rx_attr == nullptr) whole.rx_attr = blank->rx_attr;
  if (whole.ep_attr == nullptr) whole.ep_attr = blank->ep_attr;
  if (whole.domain_attr == nullptr) whole.domain_attr = blank->domain_attr;
  if (whole.fabric_attr == nullptr) whole.fabric_attr = blank->fabric_attr;

  *out = nullptr;
  fi_info** last = out;
  for (const Kind kind : {Kind::cxi, Kind::direct, Kind::efa}) {
    for (const Nic& nic : nics()) {
      if (nic.cxi != cxi || cxi != (kind == Kind::cxi) || (kind == Kind::direct && !nic.direct)) continue;
      const Abilities can = abilities_of(nic, kind, whole.caps);
      if (fits(whole, nic, can)) last = &(*last = describe(whole, nic, kind, can))->next;
    }
  }
  return *out != nullptr ? 0 : -FI_ENODATA;
}

}  // namespace

fi_provider* provider(bool cxi) {
  static std::array<fi_provider, 2> both;
  if (cxi) read_cxi_environment();
  // Only a libfabric that is built for ROCr defines this.
  if (cxi) fi_param_define(nullptr, "hmem_rocr_use_dmabuf", FI_PARAM_INT, "The stand-in reaches AMD's GPUs.");
  return &(both[cxi] = {.version = FI_VERSION(9999, 0),
                        .fi_version = fi_version(),
                        .name = cxi ? "cxi" : "efa",
                        .getinfo = cxi ? get_info<true> : get_info<false>,
                        .fabric = open_fabric});
}

}  // namespace braid::standin::ofi
