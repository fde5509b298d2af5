// A verbs library for counting and timing what a net plugin does. It serves one process. Without a wire, a write or a
// read is copied, and completes at both ends, as it is posted.
//
// NULL_VERBS_GPU     If set, a port passes the probe for DMA-BUF, from which plugins conclude that it reaches a GPU.
// NULL_VERBS_ROCE    If set, the ports are RoCE. It names the folder `sysfs` beside this file, for the GID's version.
// NULL_VERBS_NICS    How many NICs there are, each with one port. The default is 1.
// NULL_VERBS_WIRE    If set, requests take the time of the model in wire.h, which moves on at each post and poll. It
//                    holds the seed of the hash and the first uplink's share of full speed, as in "7 0.25".
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <sstream>

#include "standin/null_verbs/counts.h"
#include "standin/null_verbs/wire.h"

// What it declares is what this library exports.
#pragma GCC visibility push(default)
#include <infiniband/verbs.h>
#pragma GCC visibility pop
#undef ibv_query_port
#undef ibv_reg_mr

namespace null_verbs {
namespace {

constexpr size_t kLineBytes = 128;

struct CompletionQueue : ibv_cq {
  std::deque<ibv_wc> entries;
};

struct QueuePair : ibv_qp {
  uint32_t remote = 0;
  uint64_t label = 0;  ///< What switches hash.
  std::deque<uint64_t> receives;
};

std::mutex mutex;
std::map<uint32_t, QueuePair> queue_pairs;
uint32_t next_number = 1;
uint64_t payload_start = 0;
size_t payload_bytes = 0;
thread_local Counts counts;

bool is_set(const char* variable) { return std::getenv(variable) != nullptr; }

std::array<ibv_device, kMostNics> devices = [] {
  std::array<ibv_device, kMostNics> made{};
  for (int i = 0; i < kMostNics; ++i) {
    made[i] = {.node_type = IBV_NODE_CA, .transport_type = IBV_TRANSPORT_IB};
    std::snprintf(made[i].name, sizeof made[i].name, "null%d", i);
    if (const char* sysfs = std::getenv("NULL_VERBS_ROCE"))
      std::snprintf(made[i].ibdev_path, sizeof made[i].ibdev_path, "%s", sysfs);
  }
  return made;
}();

std::optional<Wire> wire = []() -> std::optional<Wire> {
  if (!is_set("NULL_VERBS_WIRE")) return {};
  uint64_t seed = 0;
  double slow_share = 1;
  std::istringstream(std::getenv("NULL_VERBS_WIRE")) >> seed >> slow_share;
  return Wire(seed, slow_share);
}();

void advance_wire() {
  static const auto start = std::chrono::steady_clock::now();
  wire->advance(std::chrono::steady_clock::now() - start);
}

/// From 1.
uint8_t nic_number(const ibv_context* context) { return static_cast<uint8_t>(context->device - devices.data() + 1); }

void complete(ibv_cq* queue, const ibv_wc& entry) {
  ++counts.completions;
  static_cast<CompletionQueue*>(queue)->entries.push_back(entry);
}

void flush_receives(QueuePair& pair) {
  for (const uint64_t id : pair.receives)
    complete(pair.recv_cq, {.wr_id = id, .status = IBV_WC_WR_FLUSH_ERR, .qp_num = pair.qp_num});
  pair.receives.clear();
}

// In rising order, as a NIC does, because another thread may be polling the destination. That thread checksums frames
// while they land, which TSan would not see of a real NIC either.
__attribute__((no_sanitize("thread"))) void copy(uint64_t to, uint64_t from, size_t length) {
  for (size_t done = 0; done < length;) {
    const auto* source = reinterpret_cast<const uint8_t*>(from + done);
    if ((to + done) % sizeof(uint64_t) == 0 && length - done >= sizeof(uint64_t)) {
      uint64_t word = 0;
      __builtin_memcpy(&word, source, sizeof word);
      __atomic_store_n(reinterpret_cast<uint64_t*>(to + done), word, __ATOMIC_RELEASE);
      done += sizeof word;
    } else {
      __atomic_store_n(reinterpret_cast<uint8_t*>(to + done++), *source, __ATOMIC_RELEASE);
    }
  }
}

void deliver(uint64_t to, uint64_t from, size_t length) {
  if (length <= 2 * kLineBytes || to - payload_start >= payload_bytes) return copy(to, from, length);
  copy(to, from, kLineBytes);
  copy(to + length - kLineBytes, from + length - kLineBytes, kLineBytes);
}

ibv_wc_status carry_out(const QueuePair& pair, const ibv_send_wr& request) {
  if (pair.state == IBV_QPS_ERR) return IBV_WC_WR_FLUSH_ERR;
  const auto found = queue_pairs.find(pair.remote);
  if (found == queue_pairs.end() || found->second.state == IBV_QPS_ERR) return IBV_WC_RETRY_EXC_ERR;
  QueuePair& remote = found->second;
  const bool immediate = request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
  const bool reads = request.opcode == IBV_WR_RDMA_READ;
  if (!immediate && !reads && request.opcode != IBV_WR_RDMA_WRITE) return IBV_WC_LOC_QP_OP_ERR;
  if (immediate && remote.receives.empty()) return IBV_WC_RNR_RETRY_EXC_ERR;

  uint32_t length = 0;
  for (int i = 0; i < request.num_sge; length += request.sg_list[i++].length) {
    const ibv_sge& local = request.sg_list[i];
    if (reads)
      copy(local.addr, request.wr.rdma.remote_addr + length, local.length);
    else
      deliver(request.wr.rdma.remote_addr + length, local.addr, local.length);
  }
  if (!immediate) return IBV_WC_SUCCESS;
  ibv_wc arrival{.wr_id = remote.receives.front(), .opcode = IBV_WC_RECV_RDMA_WITH_IMM, .byte_len = length};
  arrival.imm_data = request.imm_data;
  arrival.qp_num = remote.qp_num;
  arrival.wc_flags = IBV_WC_WITH_IMM;
  remote.receives.pop_front();
  complete(remote.recv_cq, arrival);
  return IBV_WC_SUCCESS;
}

void complete_send(const QueuePair& pair, const ibv_send_wr& request, ibv_wc_status status) {
  const ibv_wc_opcode opcode = request.opcode == IBV_WR_RDMA_READ ? IBV_WC_RDMA_READ : IBV_WC_RDMA_WRITE;
  if (status != IBV_WC_SUCCESS || (request.send_flags & IBV_SEND_SIGNALED) != 0)
    complete(pair.send_cq, {.wr_id = request.wr_id, .status = status, .opcode = opcode, .qp_num = pair.qp_num});
}

/// A request on the wire, which may outlive its queue pair. It has one piece at most.
struct Posted {
  Posted(const QueuePair& pair, const ibv_send_wr& given) : number(pair.qp_num), request(given) {
    if (given.num_sge > 0) piece = *given.sg_list;
    const auto* bytes = reinterpret_cast<const char*>(piece.addr);
    if ((given.send_flags & IBV_SEND_INLINE) != 0) inlined.assign(bytes, bytes + piece.length);
  }

  void land() {
    if (!queue_pairs.contains(number)) return;
    if (!inlined.empty()) piece.addr = reinterpret_cast<uintptr_t>(inlined.data());
    request.sg_list = &piece;
    wire->delay([number = number, request = request, status = carry_out(queue_pairs[number], request)] {
      if (queue_pairs.contains(number)) complete_send(queue_pairs[number], request, status);
    });
  }

  uint32_t number;
  ibv_send_wr request;
  ibv_sge piece{};
  std::vector<char> inlined;
};

void put_on_wire(const QueuePair& pair, const ibv_send_wr& request) {
  const auto remote = queue_pairs.find(pair.remote);
  if (request.num_sge > 1) return complete_send(pair, request, IBV_WC_LOC_QP_OP_ERR);
  advance_wire();
  const ibv_context* there = remote != queue_pairs.end() ? remote->second.context : pair.context;
  Posted posted(pair, request);
  const size_t bytes = posted.piece.length;
  wire->send(pair.qp_num, {nic_number(pair.context) - 1U, nic_number(there) - 1U, pair.label}, bytes,
             [posted = std::move(posted)]() mutable { posted.land(); });
}

// bench/instructions.py stops counting inside these three, which it knows by name.
int post_send(ibv_qp* qp, ibv_send_wr* request, ibv_send_wr** /*bad*/) {
  const std::lock_guard lock(mutex);
  for (++counts.send_doorbells; request != nullptr; request = request->next, ++counts.send_requests) {
    const auto& pair = *static_cast<QueuePair*>(qp);
    if (wire)
      put_on_wire(pair, *request);
    else
      complete_send(pair, *request, carry_out(pair, *request));
  }
  return 0;
}

int post_recv(ibv_qp* qp, ibv_recv_wr* request, ibv_recv_wr** /*bad*/) {
  const std::lock_guard lock(mutex);
  auto& pair = *static_cast<QueuePair*>(qp);
  for (++counts.receive_doorbells; request != nullptr; request = request->next, ++counts.receive_requests)
    pair.receives.push_back(request->wr_id);
  if (pair.state == IBV_QPS_ERR) flush_receives(pair);
  return 0;
}

int poll_cq(ibv_cq* cq, int most, ibv_wc* entries) {
  const std::lock_guard lock(mutex);
  ++counts.polls;
  if (wire) advance_wire();
  std::deque<ibv_wc>& waiting = static_cast<CompletionQueue*>(cq)->entries;
  int taken = 0;
  for (; taken < most && !waiting.empty(); waiting.pop_front()) entries[taken++] = waiting.front();
  return taken;
}

template <class T>
int destroy(T* object) {
  delete object;
  return 0;
}

}  // namespace
}  // namespace null_verbs

using namespace null_verbs;

Counts* null_verbs_counts() { return &counts; }

void null_verbs_set_payload(const void* start, size_t length) {
  const std::lock_guard lock(mutex);
  payload_start = reinterpret_cast<uintptr_t>(start);
  payload_bytes = length;
}

void null_verbs_set_udp_port(uint32_t pair, uint16_t port) {
  const std::lock_guard lock(mutex);
  queue_pairs.at(pair).label = port;
}

int ibv_fork_init() { return 0; }

ibv_device** ibv_get_device_list(int* num_devices) {
  const char* wanted = std::getenv("NULL_VERBS_NICS");
  const auto count = static_cast<int>(std::clamp<long>(wanted ? std::strtol(wanted, nullptr, 10) : 1, 1, kMostNics));
  auto** list = new ibv_device*[count + 1]();
  for (int i = 0; i < count; ++i) list[i] = &devices[i];
  if (num_devices != nullptr) *num_devices = count;
  return list;
}

void ibv_free_device_list(ibv_device** list) { delete[] list; }

const char* ibv_get_device_name(ibv_device* device) { return device->name; }

ibv_context* ibv_open_device(ibv_device* device) {
  auto* context = new ibv_context{.device = device, .async_fd = eventfd(0, EFD_CLOEXEC)};
  context->ops.post_send = post_send;
  context->ops.post_recv = post_recv;
  context->ops.poll_cq = poll_cq;
  return context;
}

int ibv_close_device(ibv_context* context) {
  close(context->async_fd);
  return destroy(context);
}

int ibv_query_device(ibv_context* context, ibv_device_attr* device_attr) {
  *device_attr = {.max_mr_size = UINT64_MAX, .max_qp = 1 << 16, .max_qp_wr = 1 << 15, .max_sge = 30};
  device_attr->sys_image_guid = nic_number(context);
  device_attr->max_cqe = 1 << 22;
  device_attr->phys_port_cnt = 1;
  return 0;
}

int ibv_query_port(ibv_context* context, uint8_t /*port_num*/, _compat_ibv_port_attr* port_attr) {
  auto& port = *reinterpret_cast<ibv_port_attr*>(port_attr);
  port.state = IBV_PORT_ACTIVE;
  port.max_mtu = port.active_mtu = IBV_MTU_4096;
  port.gid_tbl_len = port.pkey_tbl_len = 1;
  port.lid = nic_number(context);
  port.max_msg_sz = 1 << 30;
  port.active_width = 2;   // Four lanes,
  port.active_speed = 32;  // of 25 Gb/s.
  port.link_layer = is_set("NULL_VERBS_ROCE") ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND;
  return 0;
}

int ibv_query_gid(ibv_context* context, uint8_t /*port_num*/, int index, ibv_gid* gid) {
  *gid = {.raw = {0xfe, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, nic_number(context)}};
  if (is_set("NULL_VERBS_ROCE"))
    *gid = {.raw = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 192, 0, 2, nic_number(context)}};
  return index == 0 ? 0 : -1;
}

// No event ever comes. The read blocks or fails, as the caller has set the descriptor.
int ibv_get_async_event(ibv_context* context, ibv_async_event* /*event*/) {
  eventfd_t never = 0;
  eventfd_read(context->async_fd, &never);
  return -1;
}

void ibv_ack_async_event(ibv_async_event* /*event*/) {}

const char* ibv_event_type_str(ibv_event_type /*event*/) { return "unknown"; }

ibv_pd* ibv_alloc_pd(ibv_context* context) { return new ibv_pd{.context = context}; }

int ibv_dealloc_pd(ibv_pd* pd) { return destroy(pd); }

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, size_t length, uint64_t /*iova*/, unsigned /*access*/) {
  return new ibv_mr{.context = pd->context, .pd = pd, .addr = addr, .length = length, .lkey = 1, .rkey = 1};
}

ibv_mr* ibv_reg_mr(ibv_pd* pd, void* addr, size_t length, int access) {
  return ibv_reg_mr_iova2(pd, addr, length, reinterpret_cast<uintptr_t>(addr), access);
}

ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* /*pd*/, uint64_t /*offset*/, size_t /*length*/, uint64_t /*iova*/, int /*fd*/,
                          int /*access*/) {
  errno = is_set("NULL_VERBS_GPU") ? EBADF : EOPNOTSUPP;
  return nullptr;
}

int ibv_dereg_mr(ibv_mr* mr) { return destroy(mr); }

ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* cq_context, ibv_comp_channel* /*channel*/,
                      int /*comp_vector*/) {
  return new CompletionQueue{{.context = context, .cq_context = cq_context, .cqe = cqe}};
}

int ibv_destroy_cq(ibv_cq* cq) { return destroy(static_cast<CompletionQueue*>(cq)); }

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  const std::lock_guard lock(mutex);
  QueuePair& pair = queue_pairs[next_number];
  pair.context = pd->context;
  pair.qp_context = qp_init_attr->qp_context;
  pair.pd = pd;
  pair.send_cq = qp_init_attr->send_cq;
  pair.recv_cq = qp_init_attr->recv_cq;
  pair.qp_num = next_number++;
  return &pair;
}

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  const std::lock_guard lock(mutex);
  auto& pair = *static_cast<QueuePair*>(qp);
  if ((attr_mask & IBV_QP_DEST_QPN) != 0) pair.remote = attr->dest_qp_num;
  if ((attr_mask & IBV_QP_AV) != 0) pair.label = Wire::label_of(attr->ah_attr.grh.flow_label, pair.qp_num, pair.remote);
  if ((attr_mask & IBV_QP_STATE) != 0) pair.state = attr->qp_state;
  if (pair.state == IBV_QPS_ERR) flush_receives(pair);
  return 0;
}

int ibv_query_qp(ibv_qp* /*qp*/, ibv_qp_attr* /*attr*/, int /*attr_mask*/, ibv_qp_init_attr* /*init_attr*/) {
  return EOPNOTSUPP;
}

int ibv_destroy_qp(ibv_qp* qp) {
  const std::lock_guard lock(mutex);
  queue_pairs.erase(uint32_t{qp->qp_num});
  return 0;
}

int ibv_query_ece(ibv_qp* /*qp*/, ibv_ece* /*ece*/) { return EOPNOTSUPP; }

int ibv_set_ece(ibv_qp* /*qp*/, ibv_ece* /*ece*/) { return EOPNOTSUPP; }
