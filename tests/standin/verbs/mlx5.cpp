// The part of libmlx5 that offers Data Direct, and moves a flow.
#include <cstring>

#include "standin/verbs/nic.h"

using namespace braid::standin;

STANDIN_EXPORT bool mlx5dv_is_supported(ibv_device* device) { return static_cast<Device*>(device)->is_mlx5(); }

// The record keeps the flow label that stands for this port.
STANDIN_EXPORT int mlx5dv_modify_qp_udp_sport(ibv_qp* qp, uint16_t udp_sport) {
  return attempt([&] {
    require_known(qp, Handle::qp);
    Qp& pair = *static_cast<Qp*>(qp);
    if (!pair.opening.device.moves_flows || pair.record.attr.qp_state != IBV_QPS_RTS) refuse(EOPNOTSUPP);
    require(udp_sport >= IB_ROCE_UDP_ENCAP_VALID_PORT_MIN, "UDP port %d is not for RoCE", udp_sport);
    pair.record.attr.ah_attr.grh.flow_label = udp_sport - IB_ROCE_UDP_ENCAP_VALID_PORT_MIN;
  });
}

STANDIN_EXPORT int mlx5dv_get_data_direct_sysfs_path(ibv_context* context, char* buffer, size_t size) {
  return attempt([&] {
    const std::string& path = context_of(context).device.direct;
    if (path.empty()) refuse(ENODEV);
    if (path.size() >= size) refuse(ENOSPC);
    std::memcpy(buffer, path.c_str(), path.size() + 1);
  });
}

STANDIN_EXPORT ibv_mr* mlx5dv_reg_dmabuf_mr(ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova, int fd,
                                            int access, int mlx5_access) {
  return attempt_to_make([&] {
    require(mlx5_access == 0 || mlx5_access == 1, "mlx5 has no access flags %#x", mlx5_access);
    return register_region(pd, mlx5_access == 1 ? RegionRecord::data_direct : RegionRecord::dmabuf,
                           reinterpret_cast<void*>(offset), length, iova, access, fd, offset);
  });
}
