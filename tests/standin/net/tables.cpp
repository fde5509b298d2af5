// The stand-in's exported tables. Generic lambdas take on the types that each version gives its arguments.
#include <cstring>

#include "defect.h"
#include "setup.h"
#include "stream.h"

namespace standin {
namespace {

template <typename Properties>
int get_properties(int index, Properties* out) {
  const Device* device = find_device(defect("same_names") ? 0 : index);
  if (!device) return BRAID_NCCL_INVALID_ARGUMENT;
  const int width = static_cast<int>(device->members.size());
  Properties made{.name = const_cast<char*>(device->name),
                  .guid = static_cast<uint64_t>(index),
                  .ptr_support = BRAID_NCCL_PTR_HOST,
                  .speed = 10000 * width,
                  .max_comms = 1024,
                  .max_recvs = kMaxRecvs};
  if constexpr (requires { made.members; }) {
    for (const int member : device->members) made.members.devices[made.members.count++] = member;
    made.max_p2p_bytes = made.max_coll_bytes = size_t{1} << 30U;
  }
  if constexpr (requires { made.max_multi_request_size; }) made.max_multi_request_size = 1;
  if constexpr (requires { made.rail_id; }) {
    made.rail_id = BRAID_NET_UNSET;
    made.plane_id = defect("plane_unset") ? out->plane_id : int16_t{BRAID_NET_UNSET};
  }
  if (defect("newest_properties_for_all")) std::memset(out, 0, sizeof(braid_net_properties_v12));
  *out = made;
  return BRAID_NCCL_SUCCESS;
}

/// NCCL passes the request last, with or without profiler handles before it.
void** last(void** request) { return request; }
void** last(const void* /*phandles*/, void** request) { return request; }

template <int V, typename Table>
Table make_table() noexcept {
  Table table{.name = "standin"};
  if constexpr (V >= 11) {
    table.init = init;
    table.listen = listen;
    table.connect = connect;
    table.finalize = finalize;
  } else {
    table.init = [](braid_nccl_logger logger, auto... /*profiler*/) {
      void* context = nullptr;
      return init(&context, 0, nullptr, logger, nullptr);
    };
    table.listen = [](int device, void* handle, void** comm) { return listen(nullptr, device, handle, comm); };
  }
  if constexpr (V == 10) {
    table.connect = [](int device, braid_net_config* /*config*/, auto... rest) {
      return connect(nullptr, device, rest...);
    };
  }
  if constexpr (V >= 7 && V <= 9) table.connect = [](auto... all) { return connect(nullptr, all...); };
  if constexpr (V == 6) {
    table.connect = [](auto... all) { return connect(nullptr, all..., nullptr); };
    table.accept = [](auto... all) { return accept(all..., nullptr); };
  } else {
    table.accept = accept;
  }
  if constexpr (V >= 9) {
    table.make_vdevice = [](int* index, auto* members) {
      return add_device(index, std::span(members->devices, members->count));
    };
  }
  table.devices = devices;
  table.get_properties = get_properties;
  table.reg_mr = [](void* comm, void* data, auto /*size*/, int /*type*/, void** mhandle) -> int {
    ++static_cast<Stream*>(comm)->registrations;
    *mhandle = data;
    return BRAID_NCCL_SUCCESS;
  };
  table.dereg_mr = [](void* comm, void* /*mhandle*/) -> int {
    auto* stream = static_cast<Stream*>(comm);
    if (--stream->registrations > 0 && defect("dereg_drops_overlaps")) stream->cut();
    return BRAID_NCCL_SUCCESS;
  };
  table.isend = [](void* comm, void* data, auto size, int tag, void* /*mhandle*/, auto... rest) {
    return static_cast<Stream*>(comm)->post({{static_cast<char*>(data), static_cast<size_t>(size), tag}},
                                            last(rest...));
  };
  table.irecv = [](void* comm, int n, void** data, auto* sizes, int* tags, void** /*mhandles*/, auto... rest) {
    std::vector<Piece> pieces(n);
    for (int i = 0; i < n; ++i) pieces[i] = {static_cast<char*>(data[i]), static_cast<size_t>(sizes[i]), tags[i]};
    return static_cast<Stream*>(comm)->post(std::move(pieces), last(rest...));
  };
  table.iflush = [](void*, int, void**, int*, void**, void** request) -> int {
    *request = nullptr;
    return BRAID_NCCL_SUCCESS;
  };
  if (defect("no_iflush")) table.iflush = nullptr;
  table.test = [](void* request, int* done, int* sizes) {
    auto* held = static_cast<Request*>(request);
    return held->stream->test(held, done, sizes);
  };
  table.close_send = table.close_recv = close_stream;
  table.close_listen = close_listen;
  return table;
}

}  // namespace
}  // namespace standin

#define EXPORT_TABLE(version)                                                                             \
  extern "C" __attribute__((visibility("default"))) const braid_net_v##version ncclNetPlugin_v##version = \
      standin::make_table<version, braid_net_v##version>()

EXPORT_TABLE(6);
EXPORT_TABLE(7);
EXPORT_TABLE(8);
EXPORT_TABLE(9);
EXPORT_TABLE(10);
EXPORT_TABLE(11);
EXPORT_TABLE(12);
