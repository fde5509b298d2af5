#include <unistd.h>

#include <bit>

#include "standin/efa/engine.h"

namespace braid::efa_device {
namespace {

ibv_wc_status verbs_status(Status status) {
  switch (status) {
    case Status::ok:
      return IBV_WC_SUCCESS;
    case Status::bad_local_key:
      return IBV_WC_LOC_PROT_ERR;
    case Status::bad_local_length:
      return IBV_WC_LOC_LEN_ERR;
    case Status::bad_remote_address:
      return IBV_WC_REM_ACCESS_ERR;
    case Status::bad_queue_pair:
      return IBV_WC_REM_INV_RD_REQ_ERR;
    case Status::receiver_not_ready:
      return IBV_WC_RNR_RETRY_EXC_ERR;
    case Status::bad_remote_length:
    case Status::feature_mismatch:
      return IBV_WC_REM_INV_REQ_ERR;
    case Status::bad_remote_status:
      return IBV_WC_BAD_RESP_ERR;
    case Status::unresponsive:
      return IBV_WC_RESP_TIMEOUT_ERR;
    case Status::unknown_peer:
      return IBV_WC_REM_OP_ERR;
  }
  return IBV_WC_GENERAL_ERR;
}

int poll_next(ibv_cq_ex* polled) {
  auto& queue = *static_cast<CompletionQueue*>(polled);
  if (const int error = queue.engine->poll(queue)) return error;
  queue.wr_id = queue.current.id;
  queue.status = verbs_status(queue.current.status);
  return 0;
}

template <auto kField, class Value = uint32_t>
Value read_field(ibv_cq_ex* queue) {
  return static_cast<Value>(static_cast<CompletionQueue*>(queue)->current.*kField);
}

void install_readers(CompletionQueue& queue) {
  queue.start_poll = [](ibv_cq_ex* polled, ibv_poll_cq_attr*) { return poll_next(polled); };
  queue.next_poll = poll_next;
  queue.end_poll = [](ibv_cq_ex*) {};
  queue.read_opcode = read_field<&Completion::opcode, ibv_wc_opcode>;
  queue.read_vendor_err = read_field<&Completion::status>;
  queue.read_byte_len = read_field<&Completion::length>;
  queue.read_imm_data = read_field<&Completion::immediate>;
  queue.read_qp_num = read_field<&Completion::queue_pair>;
  queue.read_src_qp = read_field<&Completion::source_queue_pair>;
  queue.read_slid = read_field<&Completion::source_ah>;
  queue.read_wc_flags = [](ibv_cq_ex* polled) {
    return read_field<&Completion::has_immediate, bool>(polled) ? unsigned{IBV_WC_WITH_IMM} : 0U;
  };
  queue.is_unsolicited = [](CompletionReaders* readers) {
    return static_cast<CompletionQueue*>(readers)->current.unsolicited;
  };
  queue.read_source_gid = [](CompletionReaders* readers, ibv_gid* gid) {
    const Completion& completion = static_cast<CompletionQueue*>(readers)->current;
    if (completion.source_ah != kUnknownAh || !model().has(kSourceGid)) return -ENOENT;
    *gid = gid_of(completion.source_nic);
    return 0;
  };
}

}  // namespace

INTERPOSED ibv_cq_ex* efadv_create_cq(ibv_context* context, ibv_cq_init_attr_ex* attributes, void* /*efa_attributes*/,
                                      uint32_t /*size*/) {
  if (attributes->cqe == 0 || attributes->cqe > kMostCompletions) return refuse(EINVAL);
  if (attributes->channel != nullptr) return refuse(EOPNOTSUPP);
  const auto number = hardware().completion_queues.claim(::getpid());
  if (!number) return refuse(ENOMEM);
  auto* queue = new CompletionQueue{};
  queue->context = context;
  queue->cq_context = attributes->cq_context;
  queue->handle = *number;
  queue->engine = &Engine::of_this_process();
  CompletionQueueState& state = queue->state();
  state.size = std::bit_ceil(attributes->cqe);
  state.occupied = 0;
  state.received.reset(state.size);
  queue->cqe = static_cast<int>(state.size);
  install_readers(*queue);
  return queue;
}

INTERPOSED CompletionReaders* efadv_cq_from_ibv_cq_ex(ibv_cq_ex* queue) { return static_cast<CompletionQueue*>(queue); }

// Without the address of the NIC's own ring, the provider polls through verbs.
INTERPOSED int efadv_query_cq(ibv_cq* /*queue*/, void* /*attributes*/, uint32_t /*size*/) { return EOPNOTSUPP; }

INTERPOSED int ibv_destroy_cq(ibv_cq* cq) {
  auto* queue = static_cast<CompletionQueue*>(reinterpret_cast<ibv_cq_ex*>(cq));
  if (queue->users > 0) return EBUSY;
  hardware().completion_queues.release(queue->handle);
  delete queue;
  return 0;
}

}  // namespace braid::efa_device
