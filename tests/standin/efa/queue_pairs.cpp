// The life of an SRD queue pair.
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "standin/efa/engine.h"

namespace braid::efa_device {
namespace {

std::atomic<void (*)(uint32_t)> before_destroy = nullptr;

QueuePair& queue_pair_of(ibv_qp* base) { return *static_cast<QueuePair*>(reinterpret_cast<ibv_qp_ex*>(base)); }

CompletionQueue* use(ibv_cq* base) {
  auto* queue = static_cast<CompletionQueue*>(reinterpret_cast<ibv_cq_ex*>(base));
  ++queue->users;
  return queue;
}

/// 0 or an error.
int check(const ibv_qp_init_attr_ex& wanted, const QueuePairAttributes& efa) {
  uint64_t operations = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
  if (model().has(kRdmaRead)) operations |= IBV_QP_EX_WITH_RDMA_READ;
  if (model().has(kRdmaWrite)) operations |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
  const unsigned flags = model().has(kUnsolicitedWrites) ? kTakesUnsolicitedWrites : 0;
  if (wanted.qp_type != IBV_QPT_DRIVER || (wanted.send_ops_flags & ~operations) != 0 || (efa.flags & ~flags) != 0)
    return EOPNOTSUPP;
  const ibv_qp_cap& size = wanted.cap;
  const bool fits = size.max_send_wr <= kMostSends && size.max_recv_wr <= kMostReceives &&
                    size.max_send_sge <= kMostSendSegments && size.max_recv_sge <= kMostReceiveSegments &&
                    size.max_inline_data <= kInlineBytes;
  return fits && wanted.send_cq != nullptr && wanted.recv_cq != nullptr ? 0 : EINVAL;
}

/// Reset, init, ready to receive and ready to send come in that order.
bool follows(ibv_qp_state from, const ibv_qp_attr& to, int mask) {
  const auto has = [&](int needed) { return (mask & needed) == needed; };
  if (to.qp_state != from + 1 || to.qp_state > IBV_QPS_RTS) return false;
  if (to.qp_state == IBV_QPS_INIT) return has(IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
  return to.qp_state == IBV_QPS_RTR || has(IBV_QP_SQ_PSN);
}

}  // namespace

INTERPOSED ibv_qp* efadv_create_qp_ex(ibv_context* context, ibv_qp_init_attr_ex* wanted, QueuePairAttributes* efa,
                                      uint32_t /*size*/) {
  if (const int error = check(*wanted, *efa)) return refuse(error);
  const auto number = hardware().queue_pairs.claim(::getpid());
  if (!number) return refuse(ENOMEM);
  auto* made = new QueuePair{};
  made->qp_base = {.context = context,
                   .qp_context = wanted->qp_context,
                   .pd = wanted->pd,
                   .send_cq = wanted->send_cq,
                   .recv_cq = wanted->recv_cq,
                   .qp_num = *number,
                   .state = IBV_QPS_RESET,
                   .qp_type = wanted->qp_type};
  made->engine = &Engine::of_this_process();
  made->send_queue = use(wanted->send_cq);
  made->receive_queue = use(wanted->recv_cq);
  made->limits = wanted->cap;
  made->limits.max_send_wr = std::bit_ceil(wanted->cap.max_send_wr);
  made->limits.max_recv_wr = std::bit_ceil(wanted->cap.max_recv_wr);
  made->operations = wanted->send_ops_flags;
  made->signals_all = wanted->sq_sig_all != 0;
  install_posting(*made);
  ++made->domain().users;

  QueuePairState& state = made->state();
  state.receiving = false;
  state.domain = wanted->pd->handle;
  state.port = port_on_track(made->domain().state().nic);
  state.receive_queue = made->receive_queue->handle;
  state.takes_unsolicited_writes = (efa->flags & kTakesUnsolicitedWrites) != 0;
  state.receives.reset(made->limits.max_recv_wr);
  made->engine->add(*made);
  return &made->qp_base;
}

INTERPOSED ibv_qp_ex* ibv_qp_to_qp_ex(ibv_qp* qp) { return &queue_pair_of(qp); }

INTERPOSED int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  QueuePair& queue_pair = queue_pair_of(qp);
  if ((attr_mask & IBV_QP_STATE) == 0 || !follows(qp->state, *attr, attr_mask)) return EINVAL;
  if ((attr_mask & IBV_QP_QKEY) != 0) queue_pair.state().qkey = attr->qkey;
  if ((attr_mask & IBV_QP_RNR_RETRY) != 0) queue_pair.rnr_retries = attr->rnr_retry;
  qp->state = attr->qp_state;
  queue_pair.state().receiving = qp->state >= IBV_QPS_RTR;
  return 0;
}

INTERPOSED int ibv_query_qp_data_in_order(ibv_qp* /*qp*/, ibv_wr_opcode /*op*/, uint32_t flags) {
  return model().generation.lines_in_order && (flags & kAskForCapabilities) != 0 ? kLinesInOrder : 0;
}

INTERPOSED void efa_device_before_destroy(void (*call)(uint32_t nic)) { before_destroy = call; }

INTERPOSED int ibv_destroy_qp(ibv_qp* qp) {
  QueuePair& queue_pair = queue_pair_of(qp);
  const uint32_t nic = queue_pair.domain().state().nic;
  if (auto* call = before_destroy.load()) call(nic);
  if (hardware().nics[nic].health() == Health::deaf) return ETIME;
  {
    const std::lock_guard lock(queue_pair.domain().state().mutex);
    queue_pair.state().receiving = false;
  }
  queue_pair.engine->remove(queue_pair);
  hardware().queue_pairs.release(qp->qp_num);
  --queue_pair.send_queue->users;
  --queue_pair.receive_queue->users;
  --queue_pair.domain().users;
  delete &queue_pair;
  return 0;
}

int post_receive(ibv_qp* queue_pair, ibv_recv_wr* request, ibv_recv_wr** refused) {
  QueuePair& owner = queue_pair_of(queue_pair);
  for (; request != nullptr; request = request->next) {
    const auto count = static_cast<uint32_t>(request->num_sge);
    const bool valid = queue_pair->state != IBV_QPS_RESET && count <= owner.limits.max_recv_sge;
    if (!valid || owner.receives == owner.limits.max_recv_wr) {
      *refused = request;
      return valid ? ENOMEM : EINVAL;
    }
    Receive receive{request->wr_id, count};
    std::copy_n(request->sg_list, count, receive.segments.begin());
    ++owner.receives;
    owner.state().receives.push(receive);
  }
  return 0;
}

}  // namespace braid::efa_device
