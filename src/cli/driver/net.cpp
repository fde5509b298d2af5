#include "cli/driver/net.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <tuple>
#include <type_traits>

#include "cli/driver/call.h"
#include "cli/driver/guarded.h"
#include "cli/driver/outcome.h"

namespace braid::cli {
namespace {

using Tables =
    std::tuple<braid_net_v6, braid_net_v7, braid_net_v8, braid_net_v9, braid_net_v10, braid_net_v11, braid_net_v12>;

/// Names the struct that a function fills through its second argument.
template <typename First, typename Struct>
Struct second_argument(int (*function)(First, Struct*));

/// NCCL gives each post a handle for its profiler, even when it has none.
char step;

/// A group as the parallel arrays that the ABI wants.
template <typename Size>
struct Columns {
  explicit Columns(std::span<const Part> parts) {
    require(parts.size() <= kMaxGroup, "a group holds at most {} buffers", kMaxGroup);
    for (const Part& part : parts) {
      data[count] = part.data;
      sizes[count] = static_cast<Size>(part.size);
      tags[count] = part.tag;
      phandles[count] = &step;
      mhandles[count++] = part.mhandle;
    }
  }

  int count = 0;
  void* data[kMaxGroup]{};
  Size sizes[kMaxGroup]{};
  int tags[kMaxGroup]{};
  void* mhandles[kMaxGroup]{};
  void* phandles[kMaxGroup]{};
};

template <int V, typename Native>
Properties widen(const Native& in) {
  Properties out{.name = in.name,
                 .pci_path = in.pci_path,
                 .guid = in.guid,
                 .ptr_support = in.ptr_support,
                 .speed = in.speed,
                 .port = in.port,
                 .latency = in.latency,
                 .max_comms = in.max_comms,
                 .max_recvs = in.max_recvs,
                 .max_p2p_bytes = kLargestMessage,
                 .max_coll_bytes = kLargestMessage,
                 .max_multi_request_size = 1,
                 .rail_id = BRAID_NET_UNSET,
                 .plane_id = BRAID_NET_UNSET};
  if constexpr (V >= 7) {
    out.device_type = in.device_type;
    out.device_version = in.device_version;
  }
  if constexpr (V >= 8) out.reg_is_global = in.reg_is_global;
  if constexpr (V >= 9) {
    out.force_flush = in.force_flush;
    out.members.count = in.members.count;
    std::copy(std::begin(in.members.devices), std::end(in.members.devices), out.members.devices);
    out.max_p2p_bytes = in.max_p2p_bytes;
    out.max_coll_bytes = in.max_coll_bytes;
  }
  if constexpr (V >= 11) out.max_multi_request_size = in.max_multi_request_size;
  if constexpr (V >= 12) {
    out.rail_id = in.rail_id;
    out.plane_id = in.plane_id;
  }
  return out;
}

template <int V>
class Adapter final : public Net {
 public:
  using Table = std::tuple_element_t<V - kOldestAbi, Tables>;

  explicit Adapter(const void* table) : table_(*static_cast<const Table*>(table)) {}

  int version() const override { return V; }
  const char* name() const override { return table_.name; }

  bool has(std::string_view function) const override {
    // After the name, a table is nothing but function pointers, and versions only append to it.
    constexpr std::string_view kOrder[] = {
        "init",        "devices",     "getProperties", "listen",        "connect",     "accept",   "regMr",
        "regMrDmaBuf", "deregMr",     "isend",         "irecv",         "iflush",      "test",     "closeSend",
        "closeRecv",   "closeListen", "getDeviceMr",   "irecvConsumed", "makeVDevice", "finalize", "setNetAttr"};
    std::array<void*, 1 + std::size(kOrder) + 1> slots{};
    std::memcpy(slots.data(), &table_, sizeof table_);
    return slots[1 + (std::find(std::begin(kOrder), std::end(kOrder), function) - kOrder)] != nullptr;
  }

  int init(void** context, uint64_t comm_id, braid_net_config* config, braid_nccl_logger logger) override {
    const braid_nccl_profiler no_profiler = [](void**, int, void*, int64_t, void*) { return 0; };
    if constexpr (V >= 11) return call("init", table_.init, context, comm_id, config, logger, no_profiler);
    if constexpr (V == 10) return call("init", table_.init, logger, no_profiler);
    if constexpr (V <= 9) return call("init", table_.init, logger);
  }

  int devices(int* count) override { return call("devices", table_.devices, count); }

  int get_properties(int device, Properties* properties, unsigned char fill) override {
    Guarded<decltype(second_argument(table_.get_properties))> native;
    std::memset(&native.value, fill, sizeof native.value);
    const int result = call("getProperties", table_.get_properties, device, &native.value);
    require(native.intact(), "getProperties wrote beyond the {} bytes of its v{} struct", sizeof native.value, V);
    *properties = widen<V>(native.value);
    return result;
  }

  int listen(void* context, int device, void* handle, void** listen_comm) override {
    if constexpr (V >= 11) return call("listen", table_.listen, context, device, handle, listen_comm);
    if constexpr (V <= 10) return call("listen", table_.listen, device, handle, listen_comm);
  }

  int connect(void* context, int device, braid_net_config* config, void* handle, void** send_comm,
              void** device_handle) override {
    if constexpr (V >= 11) return call("connect", table_.connect, context, device, handle, send_comm, device_handle);
    if constexpr (V == 10) return call("connect", table_.connect, device, config, handle, send_comm, device_handle);
    if constexpr (V >= 7 && V <= 9) return call("connect", table_.connect, device, handle, send_comm, device_handle);
    if constexpr (V == 6) return call("connect", table_.connect, device, handle, send_comm);
  }

  int accept(void* listen_comm, void** recv_comm, void** device_handle) override {
    if constexpr (V >= 7) return call("accept", table_.accept, listen_comm, recv_comm, device_handle);
    if constexpr (V == 6) return call("accept", table_.accept, listen_comm, recv_comm);
  }

  int reg_mr(void* comm, void* data, size_t size, int type, void** mhandle) override {
    return call("regMr", table_.reg_mr, comm, data, size, type, mhandle);
  }

  int reg_mr_dmabuf(void* comm, void* data, size_t size, uint64_t offset, int fd, void** mhandle) override {
    return call("regMrDmaBuf", table_.reg_mr_dmabuf, comm, data, size, BRAID_NCCL_PTR_CUDA, offset, fd, mhandle);
  }

  int dereg_mr(void* comm, void* mhandle) override { return call("deregMr", table_.dereg_mr, comm, mhandle); }

  int isend(void* send_comm, const Part& part, void** request) override {
    const auto [data, size, tag, mhandle] = part;
    if constexpr (V >= 10) return call("isend", table_.isend, send_comm, data, size, tag, mhandle, &step, request);
    if constexpr (V <= 9) return call("isend", table_.isend, send_comm, data, size, tag, mhandle, request);
  }

  int irecv(void* recv_comm, std::span<const Part> parts, void** request) override {
    Columns<std::conditional_t<(V >= 9), size_t, int>> group(parts);
    const auto post = [&](auto... last) {
      return call("irecv", table_.irecv, recv_comm, group.count, group.data, group.sizes, group.tags, group.mhandles,
                  last...);
    };
    if constexpr (V >= 10) return post(group.phandles, request);
    if constexpr (V <= 9) return post(request);
  }

  int iflush(void* recv_comm, std::span<const Part> parts, void** request) override {
    Columns<int> group(parts);
    return call("iflush", table_.iflush, recv_comm, group.count, group.data, group.sizes, group.mhandles, request);
  }

  int test(void* request, int* done, int* sizes) override { return call("test", table_.test, request, done, sizes); }
  int close_send(void* send_comm) override { return call("closeSend", table_.close_send, send_comm); }
  int close_recv(void* recv_comm) override { return call("closeRecv", table_.close_recv, recv_comm); }
  int close_listen(void* listen_comm) override { return call("closeListen", table_.close_listen, listen_comm); }

  int make_vdevice(int* device, std::span<const int> members) override {
    if constexpr (V >= 9) {
      decltype(second_argument(table_.make_vdevice)) native{.count = static_cast<int>(members.size())};
      if (table_.make_vdevice && members.size() <= std::size(native.devices)) {
        std::copy(members.begin(), members.end(), native.devices);
        return call("makeVDevice", table_.make_vdevice, device, &native);
      }
    }
    return BRAID_NCCL_INVALID_USAGE;
  }

  int finalize(void* context) override {
    if constexpr (V >= 11) return call("finalize", table_.finalize, context);
    return BRAID_NCCL_SUCCESS;
  }

  int set_net_attr(void* context, braid_net_attr* attr) override {
    if constexpr (V >= 11) {
      if (table_.set_net_attr) return call("setNetAttr", table_.set_net_attr, context, attr);
    }
    return BRAID_NCCL_SUCCESS;
  }

 private:
  const Table& table_;
};

template <int V>
std::unique_ptr<Net> adapt_from(int version, const void* table) {
  if (version == V) return std::make_unique<Adapter<V>>(table);
  if constexpr (V < kNewestAbi) return adapt_from<V + 1>(version, table);
  return nullptr;
}

}  // namespace

std::unique_ptr<Net> Net::adapt(int version, const void* table) { return adapt_from<kOldestAbi>(version, table); }

}  // namespace braid::cli
