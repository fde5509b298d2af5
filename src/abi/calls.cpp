#include "abi/calls.h"

#include "abi/guarded.h"
#include "abi/plugin.h"
#include "base/log.h"

namespace braid::abi {
namespace {

// A comm crosses the ABI as a pointer to its Connection, whichever end it is.
void* to_comm(Connection* connection) { return connection; }
Connection& from_comm(void* comm) { return *static_cast<Connection*>(comm); }

std::span<std::byte> bytes(void* data, size_t size) { return {static_cast<std::byte*>(data), size}; }

}  // namespace

int init(void** context, uint64_t comm_id, braid_net_config* config, braid_nccl_logger logger,
         braid_nccl_profiler profiler) {
  *context = nullptr;
  const int traffic_class = config != nullptr ? config->traffic_class : BRAID_NET_UNSET;
  return guarded([&] { *context = &Plugin::get().init(logger, {traffic_class, comm_id, profiler}); });
}

int init_shared(braid_nccl_logger logger) {
  return guarded([&] { Plugin::get().init_shared(logger); });
}

int finalize(void* context) {
  return guarded([&] { Plugin::get().finalize(static_cast<Context*>(context)); });
}

int devices(int* count) {
  return guarded([&] { *count = Plugin::get().device_count(); });
}

int get_properties(int device, braid_net_properties_v12* properties) {
  return guarded([&] {
    const auto& [chosen, members, name, lane_of] = Plugin::get().device(device);
    const NicFacts& facts = chosen.facts;
    *properties = {
        .name = const_cast<char*>(name.c_str()),
        .pci_path = facts.pci_path.empty() ? nullptr : const_cast<char*>(facts.pci_path.c_str()),
        .guid = facts.guid != 0 ? facts.guid : static_cast<uint64_t>(device),
        .ptr_support = BRAID_NCCL_PTR_HOST | (facts.peer_memory ? BRAID_NCCL_PTR_CUDA : 0) |
                       (facts.dmabuf ? BRAID_NCCL_PTR_DMABUF : 0),
        .force_flush = facts.direct ? 1 : 0,
        .speed = facts.megabits,
        .port = facts.port,
        .latency = facts.latency_us,
        .max_comms = kMaxConnections,
        .max_recvs = kMaxGroup,
        .members = {.count = static_cast<int>(members.size())},
        .max_p2p_bytes = kMaxMessageBytes,
        .max_coll_bytes = kMaxMessageBytes,
        .max_multi_request_size = 1,
        .rail_id = chosen.labels.rail,
        .plane_id = chosen.labels.plane,
    };
    std::ranges::copy(members, properties->members.devices);
  });
}

int make_vdevice(int* device, int count, std::span<const int> members) {
  return guarded([&] {
    if (count < 0 || static_cast<size_t>(count) > members.size())
      throw Error(Fault::argument, "makeVDevice was given {} members; this ABI version allows {}", count,
                  members.size());
    *device = Plugin::get().join_devices(members.first(count));
  });
}

int listen(void* context, int device, void* handle, void** listen_comm) {
  *listen_comm = nullptr;
  return guarded([&] { *listen_comm = &Plugin::get().listen(static_cast<Context*>(context), device, handle); });
}

int connect(void* context, int device, const braid_net_config* config, void* handle, void** send_comm) {
  *send_comm = nullptr;
  const int traffic_class = config != nullptr ? config->traffic_class : BRAID_NET_UNSET;
  return guarded([&] {
    *send_comm = to_comm(Plugin::get().connect(static_cast<Context*>(context), device, traffic_class, handle));
  });
}

int accept(void* listen_comm, void** recv_comm) {
  *recv_comm = nullptr;
  auto& listener = *static_cast<Listener*>(listen_comm);
  return guarded([&] { *recv_comm = to_comm(Engine::of(listener).accept(listener)); });
}

int close_listen(void* listen_comm) {
  return guarded([&] {
    if (listen_comm != nullptr) Plugin::get().close(*static_cast<Listener*>(listen_comm));
  });
}

int close_comm(void* comm) {
  return guarded([&] {
    if (comm != nullptr) Plugin::get().close(from_comm(comm));
  });
}

// RCCL passes no descriptor for a buffer of several segments, which is then registered by its address.
Memory memory_of(void* data, size_t size, int type, uint64_t offset, int fd) {
  return {.bytes = bytes(data, size),
          .on_gpu = type != BRAID_NCCL_PTR_HOST,
          .dmabuf = fd,
          .dmabuf_offset = fd < 0 ? 0 : offset};
}

int reg_mr(void* comm, void* data, size_t size, int type, void** mhandle) {
  return reg_mr_dmabuf(comm, data, size, type, 0, -1, mhandle);
}

int reg_mr_dmabuf(void* comm, void* data, size_t size, int type, uint64_t offset, int fd, void** mhandle) {
  *mhandle = nullptr;
  Connection& connection = from_comm(comm);
  Memory memory = memory_of(data, size, type, offset, fd);
  memory.written_by_peer = !connection.sends();
  return guarded([&] { *mhandle = &Engine::of(connection).register_memory(connection, memory); });
}

int dereg_mr(void* comm, void* mhandle) {
  return guarded([&] {
    if (mhandle != nullptr) Engine::of(from_comm(comm)).deregister(from_comm(comm), *static_cast<Region*>(mhandle));
  });
}

int isend(void* send_comm, void* data, size_t size, int tag, void* mhandle, void* phandle, void** request) {
  *request = nullptr;
  auto& sender = static_cast<Sender&>(from_comm(send_comm));
  return guarded([&] {
    *request = Engine::of(sender).send(sender, bytes(data, size), tag, static_cast<Region*>(mhandle), phandle);
  });
}

template <class Size>
int irecv(void* recv_comm, int n, void** data, Size* sizes, int* tags, void** mhandles, void** request) {
  *request = nullptr;
  return guarded([&] {
    if (n < 1 || static_cast<size_t>(n) > kMaxGroup)
      throw Error(Fault::argument, "irecv was given {} buffers; group 1 to {}, as the device's properties ask", n,
                  kMaxGroup);
    std::array<Receiver::Posted, kMaxGroup> group;
    for (int i = 0; i < n; ++i)
      group[i] = {bytes(data[i], static_cast<size_t>(sizes[i])), tags[i], static_cast<Region*>(mhandles[i])};
    auto& receiver = static_cast<Receiver&>(from_comm(recv_comm));
    *request = Engine::of(receiver).receive(receiver, std::span(group).first(n));
  });
}
template int irecv(void*, int, void**, int*, int*, void**, void**);
template int irecv(void*, int, void**, size_t*, int*, void**, void**);

// Host memory needs no flush, and a null request says that it is done. One buffer will do, as all are on one GPU.
// NOLINTNEXTLINE(readability-non-const-parameter): the ABI's type.
int iflush(void* recv_comm, int n, void** data, int* sizes, void** mhandles, void** request) {
  *request = nullptr;
  return guarded([&] {
    for (int i = 0; i < n && *request == nullptr; ++i) {
      const auto* region = static_cast<const Region*>(mhandles[i]);
      if (sizes[i] != 0 && region != nullptr && region->on_gpu)
        *request = &static_cast<Receiver&>(from_comm(recv_comm)).flush(*region, static_cast<std::byte*>(data[i]));
    }
  });
}

int test(void* request, int* done, int* sizes) {
  *done = 0;
  auto& open = *static_cast<Request*>(request);
  return guarded([&] { *done = Engine::of(*open.connection).test(open, sizes) ? 1 : 0; });
}

}  // namespace braid::abi
