// The exported tables. Each adapter is a generic lambda, which takes its parameter types from the table's field.
#include <strings.h>

#include <cstdlib>
#include <string_view>

#include "abi/calls.h"
#include "abi/older_properties.h"

namespace braid::abi {
namespace {

/// The name in every table. NCCL compares it with NCCL_NET before init.
char net_name[16] = "braid";

/// Job scripts for aws-ofi-nccl ask for one of its names.
[[gnu::constructor]] void take_wanted_name() {
  const char* wanted = std::getenv("NCCL_NET");
  for (const std::string_view name : {"AWS Libfabric", "Libfabric", "OFI"})
    if (wanted != nullptr && ::strcasecmp(wanted, name.data()) == 0)
      net_name[name.copy(net_name, sizeof net_name - 1)] = '\0';
}

// The device-handle argument of connect and accept is never written: RCCL may point it at four bytes of its own.
template <class Table, int Version>
constexpr Table make_table() {
  Table table{.name = net_name};
  table.devices = devices;
  if constexpr (Version >= 12)
    table.get_properties = get_properties;
  else
    table.get_properties = get_older_properties<get_properties>;

  if constexpr (Version >= 11) {
    table.init = init;
    table.finalize = finalize;
    table.listen = listen;
    table.connect = [](void* context, int device, void* handle, void** comm, void**) {
      return connect(context, device, nullptr, handle, comm);
    };
  } else {
    table.init = [](braid_nccl_logger logger, auto...) { return init_shared(logger); };
    table.listen = [](int device, void* handle, void** comm) { return listen(nullptr, device, handle, comm); };
    if constexpr (Version == 10)
      table.connect = [](int device, braid_net_config* config, void* handle, void** comm, void**) {
        return connect(nullptr, device, config, handle, comm);
      };
    else
      table.connect = [](int device, void* handle, void** comm, auto...) {
        return connect(nullptr, device, nullptr, handle, comm);
      };
  }
  table.accept = [](void* listener, void** comm, auto...) { return accept(listener, comm); };
  table.close_send = table.close_recv = close_comm;
  table.close_listen = close_listen;

  table.reg_mr = [](void* comm, void* data, auto size, int type, void** mhandle) {
    return reg_mr(comm, data, static_cast<size_t>(size), type, mhandle);
  };
  table.reg_mr_dmabuf = reg_mr_dmabuf;
  table.dereg_mr = dereg_mr;

  if constexpr (Version >= 10) {
    table.isend = isend;
    table.irecv = [](void* comm, int n, void** data, size_t* sizes, int* tags, void** mhandles, void**,
                     void** request) { return irecv(comm, n, data, sizes, tags, mhandles, request); };
  } else {
    table.isend = [](void* comm, void* data, auto size, int tag, void* mhandle, void** request) {
      return isend(comm, data, static_cast<size_t>(size), tag, mhandle, nullptr, request);
    };
    table.irecv = irecv;
  }
  table.iflush = iflush;
  table.test = test;

  if constexpr (Version >= 9)
    table.make_vdevice = [](int* device, auto* members) {
      return make_vdevice(device, members->count, members->devices);
    };
  return table;
}

}  // namespace
}  // namespace braid::abi

#pragma GCC visibility push(default)
extern "C" {
extern constinit const braid_net_v6 ncclNetPlugin_v6 = braid::abi::make_table<braid_net_v6, 6>();
extern constinit const braid_net_v7 ncclNetPlugin_v7 = braid::abi::make_table<braid_net_v7, 7>();
extern constinit const braid_net_v8 ncclNetPlugin_v8 = braid::abi::make_table<braid_net_v8, 8>();
extern constinit const braid_net_v9 ncclNetPlugin_v9 = braid::abi::make_table<braid_net_v9, 9>();
extern constinit const braid_net_v10 ncclNetPlugin_v10 = braid::abi::make_table<braid_net_v10, 10>();
extern constinit const braid_net_v11 ncclNetPlugin_v11 = braid::abi::make_table<braid_net_v11, 11>();
extern constinit const braid_net_v12 ncclNetPlugin_v12 = braid::abi::make_table<braid_net_v12, 12>();
}
#pragma GCC visibility pop
