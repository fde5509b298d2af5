// Finding, opening and describing the NICs.
#include <sys/utsname.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "standin/efa/objects.h"
#include "standin/track/client.h"

#undef ibv_query_port

namespace braid::efa_device {
namespace {

constexpr uint32_t kAmazon = 0x1d0f;

std::atomic<bool> forks_prepared = false;

std::array<ibv_device, kMostNics> describe_devices() {
  std::array<ibv_device, kMostNics> described{};
  for (uint32_t nic = 0; nic < kMostNics; ++nic) {
    ibv_device& device = described[nic];
    device.node_type = IBV_NODE_UNSPECIFIED;
    device.transport_type = IBV_TRANSPORT_UNSPECIFIED;
    std::snprintf(device.name, sizeof device.name, "efa_%u", nic);
    std::snprintf(device.ibdev_path, sizeof device.ibdev_path, "%s/sys/class/infiniband/efa_%u", model().folder.c_str(),
                  nic);
  }
  return described;
}

ibv_device* devices() {
  static auto described = describe_devices();
  return described.data();
}

}  // namespace

INTERPOSED ibv_device** ibv_get_device_list(int* num_devices) {
  auto** list = new ibv_device* [model().nics + 1] {};
  for (uint32_t nic = 0; nic < model().nics; ++nic) list[nic] = devices() + nic;
  if (num_devices != nullptr) *num_devices = static_cast<int>(model().nics);
  return list;
}

INTERPOSED void ibv_free_device_list(ibv_device** list) { delete[] list; }

INTERPOSED ibv_context* ibv_open_device(ibv_device* device) {
  auto* context = new Context{};
  context->device = device;
  context->cmd_fd = context->async_fd = -1;
  context->ops.post_recv = post_receive;
  context->nic = static_cast<uint32_t>(device - devices());
  return context;
}

INTERPOSED int ibv_close_device(ibv_context* context) {
  delete static_cast<Context*>(context);
  return 0;
}

INTERPOSED int ibv_fork_init() {
  forks_prepared = true;
  return 0;
}

// Nothing is pinned, but the provider is told what an older kernel, such as `setarch --uname-2.6` plays, would need.
INTERPOSED ibv_fork_status ibv_is_fork_initialized() {
  if (utsname system{}; ::uname(&system) == 0 && ::strverscmp(system.release, "5.13") >= 0) return IBV_FORK_UNNEEDED;
  return forks_prepared || std::getenv("RDMAV_FORK_SAFE") != nullptr ? IBV_FORK_ENABLED : IBV_FORK_DISABLED;
}

INTERPOSED int ibv_query_device(ibv_context* /*context*/, ibv_device_attr* device_attr) {
  *device_attr = {.max_mr_size = uint64_t{96} << 30,
                  .vendor_id = kAmazon,
                  .vendor_part_id = model().generation.part,
                  .max_qp = decltype(Hardware::queue_pairs)::kSize,
                  .max_qp_wr = kMostSends,
                  .max_sge = kMostSendSegments,
                  .max_sge_rd = 1,
                  .max_cq = decltype(Hardware::completion_queues)::kSize,
                  .max_cqe = kMostCompletions,
                  .max_mr = Hardware::kRegions,
                  .max_pd = decltype(Hardware::domains)::kSize,
                  .max_ah = kUnknownAh,
                  .phys_port_cnt = 1};
  return 0;
}

INTERPOSED int efadv_query_device(ibv_context* /*context*/, DeviceAttributes* attributes, uint32_t size) {
  if (size < sizeof *attributes) return EINVAL;
  std::memset(attributes, 0, size);
  *attributes = {.most_sends = kMostSends,
                 .most_receives = kMostReceives,
                 .most_send_segments = kMostSendSegments,
                 .most_receive_segments = kMostReceiveSegments,
                 .inline_bytes = kInlineBytes,
                 .wide_inline_bytes = kInlineBytes,
                 .capabilities = model().generation.capabilities,
                 .most_rdma_bytes = model().has(kRdmaRead) ? kMostRdmaBytes : 0};
  return 0;
}

// The caller's header has zeroed the struct. The port stays active whatever befalls the NIC, as a real one does.
INTERPOSED int ibv_query_port(ibv_context* /*context*/, uint8_t port_num, _compat_ibv_port_attr* port_attr) {
  if (port_num != 1) return EINVAL;
  auto& port = *reinterpret_cast<ibv_port_attr*>(port_attr);
  port.state = IBV_PORT_ACTIVE;
  port.max_mtu = port.active_mtu = IBV_MTU_4096;
  port.gid_tbl_len = 1;
  port.max_msg_sz = kMostSendBytes;
  // Four lanes of 25 Gb/s, unless the track has fewer.
  port.active_width = standin::track::folder().empty() ? 2 : standin::track::shared().width();
  port.active_speed = 32;
  return 0;
}

INTERPOSED int ibv_query_gid(ibv_context* context, uint8_t port_num, int index, ibv_gid* gid) {
  if (port_num != 1 || index != 0) return -1;
  *gid = gid_of(static_cast<Context*>(context)->nic);
  return 0;
}

}  // namespace braid::efa_device
