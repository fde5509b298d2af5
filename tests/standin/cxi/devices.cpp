// libcxi's calls for devices and services. The job has one service, with one VNI, on each NIC that is not withheld.
#include <cstdlib>

#include "standin/cxi/cassini.h"
#include "standin/cxi/model.h"

namespace {

using namespace braid::standin::cxi;

constexpr unsigned kService = 2;

// On a simulator the provider needs no retry handler, and rings only the plain doorbell.
cxil_devinfo describe(uint32_t index) {
  cxil_devinfo info{};
  info.dev_id = index;
  info.nid = index + 1;
  info.pid_bits = kPidBits;
  info.pid_count = 1U << kPidBits;
  info.pid_granule = 256;
  info.rdzv_get_idx = 255;
  name_of(info.nid).copy(info.device_name, CXIL_DEVNAME_MAX);
  std::string_view("cxi_ss1").copy(info.driver_name, CXIL_DRVNAME_MAX);
  info.device_platform = C_PLATFORM_NETSIM;
  info.cassini_version = CASSINI_2_0;
  info.pci_bus = 0xf0 + index;
  info.link_mtu = 2112;
  return info;
}

bool has_service(const cxil_dev& device) { return model().no_vni.find(name_of(device.info.nid)) == std::string::npos; }

cxi_svc_desc service() {
  cxi_svc_desc described{};
  described.enable = described.restricted_vnis = described.num_vld_vnis = 1;
  described.vnis[0] = kVni;
  described.svc_id = kService;
  return described;
}

/// A list whose items follow it in memory.
template <class List, class Item>
List* new_list(size_t count) {
  auto* list = static_cast<List*>(std::calloc(1, sizeof(List) + count * sizeof(Item)));
  list->count = count;
  return list;
}

}  // namespace

int cxil_get_device_list(cxil_device_list** dev_list) {
  *dev_list = new_list<cxil_device_list, cxil_devinfo>(model().nics);
  for (uint32_t i = 0; i < model().nics; ++i) (*dev_list)->info[i] = describe(i);
  return 0;
}

void cxil_free_device_list(cxil_device_list* dev_list) { std::free(dev_list); }

int cxil_open_device(uint32_t dev_id, cxil_dev** dev) {
  *dev = new cxil_dev{describe(dev_id)};
  return 0;
}

void cxil_close_device(cxil_dev* dev) { delete dev; }

int cxil_get_svc(cxil_dev* dev, unsigned svc_id, cxi_svc_desc* svc_desc) {
  *svc_desc = service();
  return has_service(*dev) && svc_id == kService ? 0 : -EINVAL;
}

int cxil_get_svc_list(cxil_dev* dev, cxil_svc_list** svc_list) {
  *svc_list = new_list<cxil_svc_list, cxi_svc_desc>(has_service(*dev) ? 1 : 0);
  if (has_service(*dev)) (*svc_list)->descs[0] = service();
  return 0;
}

void cxil_free_svc_list(cxil_svc_list* svc_list) { std::free(svc_list); }

int cxil_get_amo_remap_to_pcie_fadd(cxil_dev* /*dev*/, int* amo_remap_to_pcie_fadd) {
  *amo_remap_to_pcie_fadd = -1;
  return 0;
}
