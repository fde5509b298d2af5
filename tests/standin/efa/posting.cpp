// Building a batch of work requests. As in libefa, one bad request refuses the whole batch, when it is completed.
#include "standin/efa/engine.h"

namespace braid::efa_device {
namespace {

QueuePair& self(ibv_qp_ex* base) { return *static_cast<QueuePair*>(base); }

void require(ibv_qp_ex* base, bool holds, int otherwise = EINVAL) {
  if (!holds && self(base).batch_error == 0) self(base).batch_error = otherwise;
}

void start(ibv_qp_ex* base) {
  self(base).batch.clear();
  self(base).batch_error = 0;
}

void add(ibv_qp_ex* base, uint64_t operation, ibv_wc_opcode opcode, std::optional<uint32_t> immediate, uint32_t key = 0,
         uint64_t address = 0) {
  QueuePair& queue_pair = self(base);
  require(base, base->qp_base.state == IBV_QPS_RTS && (queue_pair.operations & operation) != 0);
  require(base, queue_pair.signals_all || (base->wr_flags & IBV_SEND_SIGNALED) != 0);
  require(base, queue_pair.sends + queue_pair.batch.size() < queue_pair.limits.max_send_wr, ENOMEM);
  const Origin origin{queue_pair.domain().state().nic, base->qp_base.qp_num, queue_pair.rnr_retries,
                      queue_pair.state().takes_unsolicited_writes};
  queue_pair.batch.push_back({&queue_pair, origin, base->wr_id, opcode, immediate, key, address});
}

void set_segments(ibv_qp_ex* base, size_t count, const ibv_sge* segments) {
  Work& work = self(base).batch.back();
  require(base, work.opcode == IBV_WC_SEND ? count <= self(base).limits.max_send_sge : count == 1);
  work.segments.assign(segments, segments + count);
  for (const ibv_sge& segment : work.segments) work.length += segment.length;
}

void set_inline(ibv_qp_ex* base, size_t count, const ibv_data_buf* buffers) {
  Work& work = self(base).batch.back();
  for (const ibv_data_buf& buffer : std::span(buffers, count)) {
    const auto* bytes = static_cast<const std::byte*>(buffer.addr);
    work.inline_bytes.insert(work.inline_bytes.end(), bytes, bytes + buffer.length);
  }
  work.length = static_cast<uint32_t>(work.inline_bytes.size());
  require(base, work.opcode == IBV_WC_SEND && work.length <= self(base).limits.max_inline_data);
}

void set_address(ibv_qp_ex* base, ibv_ah* handle, uint32_t queue_pair, uint32_t qkey) {
  require(base, handle->pd == base->qp_base.pd);
  Work& work = self(base).batch.back();
  work.to_nic = static_cast<AddressHandle*>(handle)->nic;
  work.to_queue_pair = queue_pair;
  work.qkey = qkey;
}

int complete(ibv_qp_ex* base) {
  QueuePair& queue_pair = self(base);
  for (const Work& work : queue_pair.batch) require(base, work.to_nic < kMostNics);
  if (queue_pair.batch_error != 0) return queue_pair.batch_error;
  queue_pair.sends += queue_pair.batch.size();
  queue_pair.engine->submit(queue_pair.batch);
  queue_pair.batch.clear();
  return 0;
}

}  // namespace

void install_posting(QueuePair& queue_pair) {
  queue_pair.wr_start = queue_pair.wr_abort = start;
  queue_pair.wr_send = [](ibv_qp_ex* base) { add(base, IBV_QP_EX_WITH_SEND, IBV_WC_SEND, {}); };
  queue_pair.wr_send_imm = [](ibv_qp_ex* base, __be32 immediate) {
    add(base, IBV_QP_EX_WITH_SEND_WITH_IMM, IBV_WC_SEND, immediate);
  };
  queue_pair.wr_rdma_read = [](ibv_qp_ex* base, uint32_t key, uint64_t address) {
    add(base, IBV_QP_EX_WITH_RDMA_READ, IBV_WC_RDMA_READ, {}, key, address);
  };
  queue_pair.wr_rdma_write = [](ibv_qp_ex* base, uint32_t key, uint64_t address) {
    add(base, IBV_QP_EX_WITH_RDMA_WRITE, IBV_WC_RDMA_WRITE, {}, key, address);
  };
  queue_pair.wr_rdma_write_imm = [](ibv_qp_ex* base, uint32_t key, uint64_t address, __be32 immediate) {
    add(base, IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM, IBV_WC_RDMA_WRITE, immediate, key, address);
  };
  queue_pair.wr_set_sge_list = set_segments;
  queue_pair.wr_set_sge = [](ibv_qp_ex* base, uint32_t key, uint64_t address, uint32_t length) {
    const ibv_sge segment{address, length, key};
    set_segments(base, 1, &segment);
  };
  queue_pair.wr_set_inline_data_list = set_inline;
  queue_pair.wr_set_inline_data = [](ibv_qp_ex* base, void* address, size_t length) {
    const ibv_data_buf buffer{address, length};
    set_inline(base, 1, &buffer);
  };
  queue_pair.wr_set_ud_addr = set_address;
  queue_pair.wr_complete = complete;
}

}  // namespace braid::efa_device
