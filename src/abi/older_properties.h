#pragma once

#include <braid/nccl_net.h>

#include <algorithm>
#include <iterator>

namespace braid::abi {

/// Calls `get`, which fills in the newest properties, and passes on those that an older version has.
template <auto get, class Properties>
int get_older_properties(int device, Properties* out) {
  braid_net_properties_v12 all{};
  if (const int result = get(device, &all); result != BRAID_NCCL_SUCCESS) return result;
  *out = {.name = all.name,
          .pci_path = all.pci_path,
          .guid = all.guid,
          .ptr_support = all.ptr_support,
          .speed = all.speed,
          .port = all.port,
          .latency = all.latency,
          .max_comms = all.max_comms,
          .max_recvs = all.max_recvs};
  if constexpr (requires { out->device_type; }) out->device_type = all.device_type;
  if constexpr (requires { out->members; }) {
    out->force_flush = all.force_flush;
    out->members.count = std::min<int>(all.members.count, std::size(out->members.devices));
    std::copy_n(all.members.devices, out->members.count, out->members.devices);
    out->max_p2p_bytes = all.max_p2p_bytes;
    out->max_coll_bytes = all.max_coll_bytes;
  }
  if constexpr (requires { out->max_multi_request_size; }) out->max_multi_request_size = all.max_multi_request_size;
  return BRAID_NCCL_SUCCESS;
}

}  // namespace braid::abi
