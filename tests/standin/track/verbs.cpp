// The verbs library of the track's NICs, which are RoCE. It checks little: tests/standin/verbs is the strict one.
#include <dlfcn.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstring>
#include <string_view>

// What it declares is what this library exports.
#pragma GCC visibility push(default)
#include <infiniband/verbs.h>
#pragma GCC visibility pop
#undef ibv_query_port
#undef ibv_reg_mr

#include "standin/bus/bus.h"
#include "standin/track/client.h"

namespace braid::standin::track {
namespace {

struct Context : ibv_context {
  uint32_t port;
  uint32_t changes_told;
};

struct MemoryRegion : ibv_mr {
  std::shared_ptr<const bus::Window> window;
};

struct CompletionQueue : ibv_cq {
  Completions& entries;
  SpinLock lock;
};

struct QueuePair : ibv_qp {
  Connection connection;
  bool signals_all;
};

ibv_device* devices() {
  static auto described = [] {
    std::array<ibv_device, kMostNics> made{};
    for (uint32_t nic = 0; nic < kMostNics; ++nic) {
      made[nic] = {.node_type = IBV_NODE_CA, .transport_type = IBV_TRANSPORT_IB};
      std::snprintf(made[nic].name, sizeof made[nic].name, "track%u", nic);
      std::snprintf(made[nic].ibdev_path, sizeof made[nic].ibdev_path, "%s/sys/class/infiniband/track%u",
                    folder().c_str(), nic);
    }
    return made;
  }();
  return described.data();
}

uint32_t port_of(const ibv_context* context) { return static_cast<const Context*>(context)->port; }

/// Returns once the track has obeyed.
template <class Fill>
void order(Command::Kind kind, uint32_t subject, Fill fill) {
  Client& client = Client::of_this_process();
  client.await(client.post(kind, subject, fill));
}

std::nullptr_t refuse(int error) {
  errno = error;
  return nullptr;
}

// A NIC may read a source at any time after the post. Doing so here spares the track a system call.
void describe(const QueuePair& pair, const ibv_send_wr& given, Command& command) {
  const ibv_sge local = given.num_sge > 0 ? *given.sg_list : ibv_sge{};
  const bool in_host = (given.send_flags & IBV_SEND_INLINE) != 0 || !is_gpu_key(local.lkey);
  command.request = {.id = given.wr_id,
                     .opcode = given.opcode,
                     .immediate = given.imm_data,
                     .local = local,
                     .remote_address = given.wr.rdma.remote_addr,
                     .remote_key = given.wr.rdma.rkey,
                     .signalled = pair.signals_all || (given.send_flags & IBV_SEND_SIGNALED) != 0,
                     .copied = in_host && local.length <= kInlineBytes && given.opcode != IBV_WR_RDMA_READ};
  if (command.request.copied)
    std::copy_n(reinterpret_cast<const std::byte*>(local.addr), local.length, command.bytes.begin());
}

/// Sends are modelled only without payload, as NCCL makes them when it tries a port that has failed.
bool is_modelled(const ibv_send_wr& request) {
  if (request.opcode == IBV_WR_SEND_WITH_IMM) return request.num_sge == 0;
  return request.num_sge <= 1 && (request.opcode == IBV_WR_RDMA_WRITE || request.opcode == IBV_WR_RDMA_READ ||
                                  request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM);
}

int post_send(ibv_qp* qp, ibv_send_wr* request, ibv_send_wr** bad) {
  for (; request != nullptr; request = request->next) {
    if (qp->state < IBV_QPS_RTS || !is_modelled(*request)) {
      *bad = request;
      return EINVAL;
    }
    Client::of_this_process().post(Command::send, qp->qp_num, [&](Command& command) {
      describe(*static_cast<QueuePair*>(qp), *request, command);
    });
  }
  return 0;
}

int post_recv(ibv_qp* qp, ibv_recv_wr* request, ibv_recv_wr** /*bad*/) {
  for (; request != nullptr; request = request->next)
    Client::of_this_process().post(Command::receive, qp->qp_num,
                                   [&](Command& command) { command.request.id = request->wr_id; });
  return 0;
}

int poll_cq(ibv_cq* cq, int most, ibv_wc* entries) {
  auto& queue = *static_cast<CompletionQueue*>(cq);
  const std::lock_guard lock(queue.lock);
  int taken = 0;
  while (taken < most && queue.entries.count() > 0) entries[taken++] = queue.entries.pop();
  return taken;
}

/// NCCL looks for the NICs and for nvidia_peermem in /sys, whatever the verbs library says.
std::string redirected(const char* path) {
  const std::string_view given(path);
  const bool ours = given.starts_with("/sys/class/infiniband/track") || given.starts_with("/sys/module/nvidia_peermem");
  return ours ? folder() + path : path;
}

}  // namespace
}  // namespace braid::standin::track

using namespace braid::standin;
using namespace braid::standin::track;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
extern "C" [[gnu::visibility("default")]] int access(const char* path, int mode) noexcept {
  static auto* const real = reinterpret_cast<int (*)(const char*, int)>(::dlsym(RTLD_NEXT, "access"));
  return real(redirected(path).c_str(), mode);
}

extern "C" [[gnu::visibility("default")]] char* realpath(const char* path, char* resolved) noexcept {
  static auto* const real = reinterpret_cast<char* (*)(const char*, char*)>(::dlsym(RTLD_NEXT, "realpath"));
  return real(redirected(path).c_str(), resolved);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

int ibv_fork_init() { return 0; }

ibv_device** ibv_get_device_list(int* num_devices) {
  auto** list = new ibv_device*[shared().nics + 1]();
  for (uint32_t nic = 0; nic < shared().nics; ++nic) list[nic] = devices() + nic;
  if (num_devices != nullptr) *num_devices = static_cast<int>(shared().nics);
  return list;
}

void ibv_free_device_list(ibv_device** list) { delete[] list; }

const char* ibv_get_device_name(ibv_device* device) { return device->name; }

ibv_context* ibv_open_device(ibv_device* device) {
  const uint32_t port = track::port_of(own_host(), static_cast<uint32_t>(device - devices()));
  auto* context = new Context{{.device = device, .async_fd = eventfd(0, EFD_CLOEXEC)}, port, shared().changes[port]};
  context->ops.post_send = post_send;
  context->ops.post_recv = post_recv;
  context->ops.poll_cq = poll_cq;
  return context;
}

int ibv_close_device(ibv_context* context) {
  close(context->async_fd);
  delete static_cast<Context*>(context);
  return 0;
}

int ibv_query_device(ibv_context* /*context*/, ibv_device_attr* device_attr) {
  *device_attr = {.max_mr_size = UINT64_MAX, .max_qp = 1 << 16, .max_qp_wr = 1 << 15, .max_sge = 1};
  device_attr->sys_image_guid = own_host() + 1;
  device_attr->max_cqe = kMostCompletions;
  device_attr->phys_port_cnt = 1;
  return 0;
}

int ibv_query_port(ibv_context* context, uint8_t /*port_num*/, _compat_ibv_port_attr* port_attr) {
  auto& port = *reinterpret_cast<ibv_port_attr*>(port_attr);
  port.state = shared().is_up(port_of(context)) ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
  port.max_mtu = port.active_mtu = IBV_MTU_4096;
  port.gid_tbl_len = port.pkey_tbl_len = 1;
  port.max_msg_sz = 1 << 30;
  port.active_width = shared().width();
  port.active_speed = Shared::kLaneSpeed;
  port.link_layer = IBV_LINK_LAYER_ETHERNET;
  return 0;
}

// 198.18.NIC.HOST, with hosts counted from 1.
int ibv_query_gid(ibv_context* context, uint8_t /*port_num*/, int index, ibv_gid* gid) {
  const auto nic = static_cast<uint8_t>(port_of(context) / kMostHosts);
  const auto host = static_cast<uint8_t>(port_of(context) % kMostHosts + 1);
  *gid = {.raw = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 198, 18, nic, host}};
  return index == 0 ? 0 : -1;
}

// The descriptor never becomes readable. It only says whether the caller wants to wait.
int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  auto& own = *static_cast<Context*>(context);
  for (; own.changes_told == shared().changes[own.port]; usleep(10'000)) {
    errno = EAGAIN;
    if ((fcntl(own.async_fd, F_GETFL) & O_NONBLOCK) != 0) return -1;
  }
  const bool down = ++own.changes_told % 2 == 1;
  *event = {.element = {.port_num = 1}, .event_type = down ? IBV_EVENT_PORT_ERR : IBV_EVENT_PORT_ACTIVE};
  return 0;
}

void ibv_ack_async_event(ibv_async_event* /*event*/) {}

const char* ibv_event_type_str(ibv_event_type event) {
  return event == IBV_EVENT_PORT_ERR ? "port error" : "port active";
}

ibv_pd* ibv_alloc_pd(ibv_context* context) { return new ibv_pd{.context = context}; }

int ibv_dealloc_pd(ibv_pd* pd) {
  delete pd;
  return 0;
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, size_t length, uint64_t iova, unsigned access) {
  const auto address = reinterpret_cast<uintptr_t>(addr);
  const auto window = bus::Window::onto(address);
  if (window && !window->covers(address, length)) return refuse(EFAULT);
  const uint32_t key = 2 * ++shared().last_number + (window ? 1 : 0);
  const Region region{key, access, iova, length, window ? window->on_bus(address) : address};
  order(Command::add_region, 0, [&](Command& command) { command.region = region; });
  return new MemoryRegion{{pd->context, pd, addr, length, 0, key, key}, window};
}

ibv_mr* ibv_reg_mr(ibv_pd* pd, void* addr, size_t length, int access) {
  return ibv_reg_mr_iova2(pd, addr, length, reinterpret_cast<uintptr_t>(addr), access);
}

// GPU memory is registered by its address, as with nvidia_peermem.
ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* /*pd*/, uint64_t /*offset*/, size_t /*length*/, uint64_t /*iova*/, int /*fd*/,
                          int /*access*/) {
  return refuse(EOPNOTSUPP);
}

int ibv_dereg_mr(ibv_mr* mr) {
  order(Command::remove_region, 0, [&](Command& command) { command.region.key = mr->lkey; });
  delete static_cast<MemoryRegion*>(mr);
  return 0;
}

ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* cq_context, ibv_comp_channel* /*channel*/,
                      int /*comp_vector*/) {
  // As on mlx5, the size is rounded up to a power of two with an entry to spare.
  const auto number = claim_completions(std::min(std::bit_ceil(static_cast<uint32_t>(cqe) + 1), kMostCompletions));
  if (!number) return refuse(ENOMEM);
  return new CompletionQueue{{.context = context, .cq_context = cq_context, .handle = *number, .cqe = cqe},
                             shared().completion_queues[*number]};
}

int ibv_destroy_cq(ibv_cq* cq) {
  shared().completion_queues.release(cq->handle);
  delete static_cast<CompletionQueue*>(cq);
  return 0;
}

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  const ibv_qp_init_attr& wanted = *qp_init_attr;
  const bool reliable = wanted.qp_type == IBV_QPT_RC;
  if (wanted.cap.max_inline_data > kInlineBytes || (!reliable && wanted.qp_type != IBV_QPT_UC)) return refuse(EINVAL);
  auto* pair = new QueuePair{{.context = pd->context,
                              .qp_context = wanted.qp_context,
                              .pd = pd,
                              .send_cq = wanted.send_cq,
                              .recv_cq = wanted.recv_cq,
                              .qp_num = ++shared().last_number,
                              .qp_type = wanted.qp_type},
                             {},
                             wanted.sq_sig_all != 0};
  order(Command::create, pair->qp_num, [&](Command& command) {
    command.shape = {port_of(pd->context), wanted.send_cq->handle, wanted.recv_cq->handle, reliable};
  });
  return pair;
}

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  Connection& connection = static_cast<QueuePair*>(qp)->connection;
  if ((attr_mask & IBV_QP_AV) != 0) {
    const ibv_global_route& route = attr->ah_attr.grh;
    const uint32_t host = route.dgid.raw[15] - 1U;
    if (host >= kMostHosts || route.dgid.raw[14] >= kMostNics) return errno = ENETUNREACH;
    connection.remote_port = track::port_of(host, route.dgid.raw[14]);
    connection.flow_label = route.flow_label;
  }
  if ((attr_mask & IBV_QP_DEST_QPN) != 0) connection.remote = attr->dest_qp_num;
  if ((attr_mask & IBV_QP_TIMEOUT) != 0) connection.timeout = attr->timeout;
  if ((attr_mask & IBV_QP_RETRY_CNT) != 0) connection.retries = attr->retry_cnt;
  if ((attr_mask & IBV_QP_STATE) != 0) qp->state = connection.state = attr->qp_state;
  order(Command::modify, qp->qp_num, [&](Command& command) { command.connection = connection; });
  return 0;
}

int ibv_query_qp(ibv_qp* /*qp*/, ibv_qp_attr* /*attr*/, int /*attr_mask*/, ibv_qp_init_attr* /*init_attr*/) {
  return EOPNOTSUPP;
}

int ibv_destroy_qp(ibv_qp* qp) {
  order(Command::destroy, qp->qp_num, [](Command& /*command*/) {});
  delete static_cast<QueuePair*>(qp);
  return 0;
}

int ibv_query_ece(ibv_qp* /*qp*/, ibv_ece* /*ece*/) { return EOPNOTSUPP; }

int ibv_set_ece(ibv_qp* /*qp*/, ibv_ece* /*ece*/) { return EOPNOTSUPP; }
