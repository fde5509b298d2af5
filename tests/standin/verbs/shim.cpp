// The face that stands in for the verbs shim. Like the real one it knows only the two libraries that it loads, hands
// out queues whose fields are of no use, and exits on whatever MRC cannot do.
#include <dlfcn.h>
#include <infiniband/verbs.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <vector>

#include "mrc/api.h"

#undef ibv_query_port

#define EXPORT extern "C" __attribute__((visibility("default")))
#define VERBS(name) reinterpret_cast<decltype(&::name)>(symbol("VMRC_LIBIBVERBS_SO", #name))
#define MRC(name) reinterpret_cast<decltype(api::Calls::name)>(symbol("VMRC_LIBMRC_SO", "mrc_" #name))

namespace api = braid::mrc;

namespace {

void exit_unless(bool holds, const char* why) {
  if (holds) return;
  std::fprintf(stderr, "stand-in shim: EXIT: %s\n", why);
  std::_Exit(1);
}

void* symbol(const char* variable, const char* name) {
  const char* file = std::getenv(variable);
  exit_unless(file != nullptr, variable);
  void* library = dlopen(file, RTLD_NOW);
  exit_unless(library != nullptr, file);
  void* found = dlsym(library, name);
  exit_unless(found != nullptr, name);
  return found;
}

/// Each queue pair gets a hint, which lasts until the device is closed.
struct Opened {
  api::Context* context;
  std::vector<api::Hint*> hints;
};

struct Table {
  std::mutex mutex;
  std::map<ibv_context*, Opened> devices;
};

Table& table() {
  static auto* const only = new Table;
  return *only;
}

api::Context* mrc_of(ibv_context* verbs) {
  const std::lock_guard lock(table().mutex);
  exit_unless(table().devices.contains(verbs), "the device has no MRC, or the shim did not open it");
  return table().devices[verbs].context;
}

struct DummyCq : ibv_cq {
  ibv_context dummy;
  api::Cq* real;
};

struct DummyQp : ibv_qp {
  ibv_context dummy;
  api::Qp* real;
};

int poll_cq(ibv_cq* cq, int most, ibv_wc* out) {
  static const auto call = MRC(poll_cq);
  return call(static_cast<DummyCq*>(cq)->real, most, out);
}

int post_send(ibv_qp* qp, ibv_send_wr* list, ibv_send_wr** bad) {
  static const auto call = MRC(post_send);
  for (const ibv_send_wr* each = list; each != nullptr; each = each->next)
    exit_unless(each->opcode == IBV_WR_RDMA_WRITE || each->opcode == IBV_WR_RDMA_WRITE_WITH_IMM,
                "an opcode is no write");
  return call(static_cast<DummyQp*>(qp)->real, list, bad);
}

int post_recv(ibv_qp* qp, ibv_recv_wr* list, ibv_recv_wr** bad) {
  static const auto call = MRC(post_recv);
  return call(static_cast<DummyQp*>(qp)->real, list, bad);
}

ibv_qp* create_qp_ex(ibv_context* /*context*/, ibv_qp_init_attr_ex* /*attr*/) {
  exit_unless(false, "there are no extended QPs");
  return nullptr;
}

api::Cq* real_cq(ibv_cq* cq) {
  exit_unless(cq->context->ops.poll_cq == poll_cq, "a CQ is not the shim's");
  return static_cast<DummyCq*>(cq)->real;
}

api::Qp* real_qp(ibv_qp* qp) {
  exit_unless(qp->context->ops.post_send == post_send, "a QP is not the shim's");
  return static_cast<DummyQp*>(qp)->real;
}

}  // namespace

EXPORT ibv_context* ibv_open_device(ibv_device* device) {
  ibv_context* verbs = VERBS(ibv_open_device)(device);
  exit_unless(verbs != nullptr, "cannot open the device");
  api::DeviceLimits limits{};
  int supported = 0;
  if (MRC(query_device)(verbs, &limits, &supported) != 0 || supported == 0) return verbs;
  api::ContextVersions any{};
  api::Context* context = MRC(create_context)(verbs, &any);
  exit_unless(context != nullptr, "cannot make an MRC context");
  verbs_get_ctx(verbs)->create_qp_ex = create_qp_ex;
  const std::lock_guard lock(table().mutex);
  table().devices[verbs] = {context};
  return verbs;
}

EXPORT int ibv_close_device(ibv_context* context) {
  std::unique_lock lock(table().mutex);
  const auto entry = table().devices.extract(context);
  lock.unlock();
  if (!entry.empty()) {
    for (api::Hint* hint : entry.mapped().hints) exit_unless(MRC(destroy_qp_hint)(hint) == 0, "cannot destroy a hint");
    exit_unless(MRC(destroy_context)(entry.mapped().context) == 0, "cannot destroy an MRC context");
  }
  return VERBS(ibv_close_device)(context);
}

EXPORT ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* cq_context, ibv_comp_channel* channel,
                             int comp_vector) {
  exit_unless(channel == nullptr, "there are no completion channels");
  auto* cq = new DummyCq{};
  cq->real = MRC(create_cq)(mrc_of(context), cqe, cq_context, nullptr, comp_vector);
  exit_unless(cq->real != nullptr, "cannot make a CQ");
  cq->dummy.ops.poll_cq = poll_cq;
  cq->context = &cq->dummy;
  cq->cq_context = cq_context;
  return cq;
}

EXPORT int ibv_destroy_cq(ibv_cq* cq) {
  exit_unless(MRC(destroy_cq)(real_cq(cq)) == 0, "cannot destroy a CQ");
  delete static_cast<DummyCq*>(cq);
  return 0;
}

EXPORT ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  const ibv_qp_init_attr& attr = *qp_init_attr;
  exit_unless(attr.qp_type == IBV_QPT_RC, "a QP is not RC");
  api::QpShape shape{attr.qp_context, real_cq(attr.send_cq), real_cq(attr.recv_cq), attr.cap, attr.sq_sig_all, pd};
  auto* qp = new DummyQp{};
  qp->real = MRC(create_qp)(mrc_of(pd->context), &shape);
  exit_unless(qp->real != nullptr && MRC(get_qpn)(qp->real, &qp->qp_num) == 0, "cannot make a QP");
  qp->dummy.ops.post_send = post_send;
  qp->dummy.ops.post_recv = post_recv;
  qp->context = &qp->dummy;
  qp->qp_context = attr.qp_context;
  qp->pd = pd;
  return qp;
}

EXPORT int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  api::Qp* real = real_qp(qp);
  api::QpValues values{};
  exit_unless(attr->qp_state != IBV_QPS_ERR, "the real one passes on attributes that it has not set");
  if (attr->qp_state == IBV_QPS_INIT) {
    api::HintValues one_peer{.pairs_per_peer = 1, .peers_at_once = 1};
    values.hint = MRC(create_qp_hint)(mrc_of(qp->pd->context), &one_peer);
    const std::lock_guard lock(table().mutex);
    if (values.hint != nullptr) table().devices[qp->pd->context].hints.push_back(values.hint);
  }
  if (attr->qp_state == IBV_QPS_RTR) {
    const ibv_ah_attr& address = attr->ah_attr;
    ibv_gid own{};
    exit_unless(address.is_global == 1, "the address is not global");
    exit_unless(VERBS(ibv_query_gid)(qp->pd->context, address.port_num, address.grh.sgid_index, &own) == 0, "no GID");
  }
  const int outcome = MRC(modify_qp)(real, attr, attr_mask, &values, attr->qp_state == IBV_QPS_INIT ? api::kHint : 0);
  if (outcome == 0) qp->state = attr->qp_state;
  return outcome;
}

EXPORT int ibv_destroy_qp(ibv_qp* qp) {
  exit_unless(MRC(destroy_qp)(real_qp(qp)) == 0, "cannot destroy a QP");
  delete static_cast<DummyQp*>(qp);
  return 0;
}

EXPORT int ibv_query_ece(ibv_qp* /*qp*/, ibv_ece* /*ece*/) {
  exit_unless(false, "there is no ECE");
  return EOPNOTSUPP;
}

EXPORT int ibv_set_ece(ibv_qp* qp, ibv_ece* ece) { return ibv_query_ece(qp, ece); }

// The rest is passed on.

EXPORT int ibv_fork_init() { return VERBS(ibv_fork_init)(); }
EXPORT ibv_device** ibv_get_device_list(int* num_devices) { return VERBS(ibv_get_device_list)(num_devices); }
EXPORT void ibv_free_device_list(ibv_device** list) { VERBS(ibv_free_device_list)(list); }
EXPORT int ibv_query_device(ibv_context* context, ibv_device_attr* device_attr) {
  return VERBS(ibv_query_device)(context, device_attr);
}
EXPORT int ibv_query_port(ibv_context* context, uint8_t port_num, _compat_ibv_port_attr* port_attr) {
  return VERBS(ibv_query_port)(context, port_num, port_attr);
}
EXPORT int ibv_query_gid(ibv_context* context, uint8_t port_num, int index, ibv_gid* gid) {
  return VERBS(ibv_query_gid)(context, port_num, index, gid);
}
EXPORT ibv_pd* ibv_alloc_pd(ibv_context* context) { return VERBS(ibv_alloc_pd)(context); }
EXPORT int ibv_dealloc_pd(ibv_pd* pd) { return VERBS(ibv_dealloc_pd)(pd); }
EXPORT ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, size_t length, uint64_t iova, unsigned access) {
  return VERBS(ibv_reg_mr_iova2)(pd, addr, length, iova, access);
}
EXPORT ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova, int fd, int access) {
  return VERBS(ibv_reg_dmabuf_mr)(pd, offset, length, iova, fd, access);
}
EXPORT int ibv_dereg_mr(ibv_mr* mr) { return VERBS(ibv_dereg_mr)(mr); }
EXPORT int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  return VERBS(ibv_get_async_event)(context, event);
}
EXPORT void ibv_ack_async_event(ibv_async_event* event) { VERBS(ibv_ack_async_event)(event); }
