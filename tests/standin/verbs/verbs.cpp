// The face that stands in for libibverbs.
#include <dlfcn.h>

#include <algorithm>
#include <cstring>

#include "standin/verbs/nic.h"

#undef ibv_query_port

using namespace braid::standin;

namespace {

constexpr uint32_t kEceVendor = 0x15b3;

/// By the state that they lead to.
Masks masks_for(ibv_qp_state state) {
  switch (state) {
    case IBV_QPS_INIT:
      return {IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS, 0};
    case IBV_QPS_RTR:
      return {IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                  IBV_QP_MIN_RNR_TIMER,
              IBV_QP_ACCESS_FLAGS};
    case IBV_QPS_RTS:
      return {
          IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
          IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER};
    default:
      return {IBV_QP_STATE, 0};
  }
}

Cq& cq_of(ibv_cq* cq) {
  require_known(cq, Handle::cq);
  return *static_cast<Cq*>(cq);
}

Qp& qp_of(ibv_qp* qp) {
  require_known(qp, Handle::qp);
  return *static_cast<Qp*>(qp);
}

const Port& port_of(ibv_context* context, uint8_t number) {
  const Device& device = context_of(context).device;
  if (!device.has_port(number)) refuse(EINVAL);
  return device.ports[number - 1];
}

int as_minus_one(int error) {
  if (error != 0) errno = error;
  return error != 0 ? -1 : 0;
}

/// Runs a call that a provider makes under the queue's lock. Where there is none, a slow call shows an overlap.
template <class Call>
int touching(ibv_cq* verbs_cq, bool slow, Call call) {
  auto& cq = *static_cast<Cq*>(verbs_cq);
  if (cq.opening.device.locks) return call();
  if (cq.touched.exchange(true)) breach("two threads touch a completion queue that has no lock");
  if (slow) usleep(500);
  const int result = call();
  cq.touched = false;
  return result;
}

int post_send(ibv_qp* qp, ibv_send_wr* list, ibv_send_wr** bad) {
  return attempt([&] { qp_of(qp).post(list, bad); });
}

int post_recv(ibv_qp* qp, ibv_recv_wr* list, ibv_recv_wr** bad) {
  return touching(qp->recv_cq, true, [&] { return attempt([&] { qp_of(qp).post(list, bad); }); });
}

int poll_cq(ibv_cq* cq, int most, ibv_wc* out) {
  return touching(cq, false, [&] { return static_cast<Cq*>(cq)->poll(most, out); });
}

/// It is here for the shim to replace.
ibv_qp* create_qp_ex(ibv_context* /*context*/, ibv_qp_init_attr_ex* /*attr*/) {
  errno = EOPNOTSUPP;
  return nullptr;
}

}  // namespace

STANDIN_EXPORT int ibv_fork_init() { return 0; }

STANDIN_EXPORT ibv_device** ibv_get_device_list(int* num_devices) {
  bool mlx5 = false;
  ibv_device** list = attempt_to_make([&] {
    describe_devices();
    auto** copy = new ibv_device*[devices().size() + 1]();
    std::copy(devices().begin(), devices().end(), copy);
    if (num_devices != nullptr) *num_devices = static_cast<int>(devices().size());
    for (const Device* device : devices()) mlx5 = mlx5 || device->is_mlx5();
    return copy;
  });
  // As libibverbs loads its providers.
  if (mlx5 && dlopen((library_folder() + "/libmlx5.so.1").c_str(), RTLD_NOW) == nullptr) give_up(dlerror());
  return list;
}

STANDIN_EXPORT void ibv_free_device_list(ibv_device** list) { delete[] list; }

STANDIN_EXPORT ibv_context* ibv_open_device(ibv_device* device) {
  auto* opened = new Context(*static_cast<Device*>(device));
  opened->sz = sizeof(verbs_context);
  opened->create_qp_ex = create_qp_ex;
  ibv_context& context = opened->context;
  context.device = device;
  context.ops.post_send = post_send;
  context.ops.post_recv = post_recv;
  context.ops.poll_cq = poll_cq;
  context.cmd_fd = -1;
  context.async_fd = opened->events.ready.get();
  context.num_comp_vectors = 1;
  context.abi_compat = __VERBS_ABI_IS_EXTENDED;
  open(*opened);
  attempt([&] { hand_out(&context, Handle::context); });
  return &context;
}

STANDIN_EXPORT int ibv_close_device(ibv_context* context) {
  const int error = attempt([&] {
    Context& opened = context_of(context);
    close(opened, context);
    delete &opened;
  });
  stop_if_closed();
  return as_minus_one(error);
}

STANDIN_EXPORT int ibv_query_device(ibv_context* context, ibv_device_attr* device_attr) {
  return attempt([&] {
    const Device& device = context_of(context).device;
    const uint64_t guid = std::hash<std::string>()(device.name) ^ device.address.s_addr;
    *device_attr = {.fw_ver = "stand-in",
                    .node_guid = guid,
                    .sys_image_guid = guid,
                    .max_mr_size = UINT64_MAX,
                    .max_qp = 1 << 17,
                    .max_qp_wr = static_cast<int>(device.depth),
                    .max_sge = 4,
                    .max_cq = 1 << 17,
                    .max_cqe = (1 << 22) - 1,
                    .max_mr = 1 << 19,
                    .max_pd = 1 << 17,
                    .max_qp_rd_atom = 16,
                    .max_qp_init_rd_atom = 16,
                    .phys_port_cnt = static_cast<uint8_t>(device.ports.size())};
  });
}

/// The exported call fills only the fields of the oldest ABI.
STANDIN_EXPORT int ibv_query_port(ibv_context* context, uint8_t port_num, _compat_ibv_port_attr* port_attr) {
  return attempt([&] {
    const Port& port = port_of(context, port_num);
    const ibv_port_attr attr{
        .state = port.up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
        .max_mtu = IBV_MTU_4096,
        .active_mtu = port.mtu,
        .gid_tbl_len = static_cast<int>(port.gids.size()),
        .max_msg_sz = 1U << 30,
        .pkey_tbl_len = static_cast<uint16_t>(port.pkeys),
        .lid = port.lid,
        .active_width = 2,
        .active_speed = 128,
        .link_layer = static_cast<uint8_t>(port.infiniband ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET)};
    std::memcpy(port_attr, &attr, offsetof(ibv_port_attr, port_cap_flags2));
  });
}

STANDIN_EXPORT int ibv_query_port_speed(ibv_context* context, uint32_t port_num, uint64_t* speed) {
  return attempt([&] {
    *speed = uint64_t{10} * port_of(context, port_num).effective_gigabits;
    if (*speed == 0) refuse(EOPNOTSUPP);
  });
}

STANDIN_EXPORT int ibv_query_gid(ibv_context* context, uint8_t port_num, int index, ibv_gid* gid) {
  return as_minus_one(attempt([&] {
    const Port& port = port_of(context, port_num);
    if (static_cast<size_t>(index) >= port.gids.size()) refuse(EINVAL);
    std::memcpy(gid->raw, port.gids[index].bytes.data(), sizeof gid->raw);
  }));
}

STANDIN_EXPORT ibv_pd* ibv_alloc_pd(ibv_context* context) {
  return attempt_to_make([&] {
    ++context_of(context).children;
    auto* pd = new Pd{{.context = context}};
    hand_out(pd, Handle::pd);
    return pd;
  });
}

STANDIN_EXPORT int ibv_dealloc_pd(ibv_pd* pd) {
  return attempt([&] {
    Pd& domain = pd_of(pd);
    require_unused(domain.users, "a PD");
    --context_of(pd->context).children;
    take_back(pd);
    delete &domain;
  });
}

STANDIN_EXPORT ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, size_t length, uint64_t iova, unsigned access) {
  return attempt_to_make([&] { return register_region(pd, RegionRecord::host, addr, length, iova, access); });
}

STANDIN_EXPORT ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova, int fd,
                                         int access) {
  return attempt_to_make([&] {
    return register_region(pd, RegionRecord::dmabuf, reinterpret_cast<void*>(offset), length, iova, access, fd, offset);
  });
}

STANDIN_EXPORT int ibv_dereg_mr(ibv_mr* mr) {
  return attempt([&] { deregister_region(mr); });
}

STANDIN_EXPORT ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* cq_context, ibv_comp_channel* channel,
                                     int comp_vector) {
  return attempt_to_make([&] {
    require(channel == nullptr && comp_vector == 0, "there are no completion channels");
    auto* cq = new Cq(context_of(context), context, cqe, false);
    cq->cq_context = cq_context;
    return cq;
  });
}

STANDIN_EXPORT int ibv_destroy_cq(ibv_cq* cq) {
  return attempt([&] { cq_of(cq).destroy(); });
}

STANDIN_EXPORT ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  return attempt_to_make([&] {
    const ibv_qp_init_attr& attr = *qp_init_attr;
    require(attr.qp_type == IBV_QPT_RC && attr.srq == nullptr, "a QP is not RC, or has an SRQ");
    Pd& domain = pd_of(pd);
    auto* qp = new Qp(context_of(pd->context), domain, cq_of(attr.send_cq), cq_of(attr.recv_cq), attr.cap,
                      attr.sq_sig_all != 0);
    qp->qp_context = attr.qp_context;
    return qp;
  });
}

STANDIN_EXPORT int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  const int error = attempt([&] {
    qp_of(qp).require_step(*attr, attr_mask);
    require(masks_for(attr->qp_state).allow(attr_mask), "mask %#x is wrong for state %d", attr_mask, attr->qp_state);
    qp_of(qp).modify(*attr, attr_mask);
  });
  if (error == ETIMEDOUT) sleep(1);  // The kernel waits for a neighbour.
  return error;
}

STANDIN_EXPORT int ibv_destroy_qp(ibv_qp* qp) {
  ibv_cq* cq = attempt_to_make([&] { return qp_of(qp).recv_cq; });
  return cq == nullptr ? errno : touching(cq, true, [&] { return attempt([&] { qp_of(qp).destroy(); }); });
}

STANDIN_EXPORT int ibv_query_ece(ibv_qp* qp, ibv_ece* ece) {
  return attempt([&] {
    const Qp& pair = qp_of(qp);
    if (pair.opening.device.ece == 0) refuse(EOPNOTSUPP);
    *ece = {kEceVendor, pair.ece_set ? pair.record.ece : pair.opening.device.ece, 0};
  });
}

STANDIN_EXPORT int ibv_set_ece(ibv_qp* qp, ibv_ece* ece) {
  return attempt([&] {
    Qp& pair = qp_of(qp);
    if (pair.opening.device.ece == 0) refuse(EOPNOTSUPP);
    require(pair.record.attr.qp_state < IBV_QPS_RTR, "ECE is set after RTR");
    if (ece->vendor_id != kEceVendor || ece->comp_mask != 0) refuse(EINVAL);
    pair.record.ece = ece->options &= pair.opening.device.ece;
    pair.ece_set = true;
  });
}

STANDIN_EXPORT int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  Context* opened = attempt_to_make([&] { return &context_of(context); });
  return opened != nullptr ? as_minus_one(opened->events.take(*event)) : -1;
}

STANDIN_EXPORT void ibv_ack_async_event(ibv_async_event* event) {
  attempt([&] { acknowledge(*event); });
}
