#include "ib/chunk_paths.h"

#include <endian.h>

namespace braid::ib {
namespace {

constexpr uint32_t kMostChunks = 32;
constexpr uint32_t kReceives = 256;

}  // namespace

size_t adaptive_above(const Settings& settings, const Nic& nic, bool mrc) {
  const bool adaptive = !mrc && settings.ib_adaptive.value_or(nic.infiniband ? 1 : 0) != 0;
  return adaptive ? *settings.ib_adaptive_bytes : kMaxMessageBytes;
}

SendingPath::SendingPath(NicResources& resources, const VerbsNic::State& state, PathEvents& events)
    : QueuePairPath(
          resources, state,
          {.part = QueuePair::Part::offers, .sends = 2 * kMostChunks, .buffer_bytes = resources.mrc ? kTallyBytes : 0},
          events),
      adaptive_above_(adaptive_above(resources.options.settings, resources.nic.nic, resources.mrc)) {}

// RC waits for a receive by itself. On MRC a missing one ends the queue pair.
bool SendingPath::has_room() {
  if (!usable() || in_flight_ >= kMostChunks) return false;
  if (!resources_.mrc) return true;
  hear(refilled_);
  return in_flight_ < immediates_ && sent_ - refilled_ < kReceives;
}

bool SendingPath::send_chunk(const Chunk& chunk) {
  if (!has_room()) return false;
  const ibv_mr* registration = static_cast<const VerbsRegion*>(chunk.region)->registrations[resources_.index].get();
  if (registration == nullptr) {
    fail("a buffer could not be registered with the NIC");
    return false;
  }
  ibv_sge source{reinterpret_cast<uintptr_t>(chunk.bytes.data()), static_cast<uint32_t>(chunk.bytes.size()),
                 registration->lkey};
  ibv_send_wr last{.wr_id = work_id(WorkId::send, chunk.cookie),
                   .sg_list = &source,
                   .num_sge = 1,
                   .opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
                   .send_flags = IBV_SEND_SIGNALED};
  last.imm_data = htobe32(chunk.immediate);
  last.wr.rdma = {chunk.address, static_cast<uint32_t>(chunk.key)};
  if (chunk.bytes.size() <= adaptive_above_) {
    if (!post(last, true)) return false;
  } else {
    ibv_send_wr bulk{.wr_id = work_id(WorkId::unsignalled),
                     .next = &last,
                     .sg_list = &source,
                     .num_sge = 1,
                     .opcode = IBV_WR_RDMA_WRITE,
                     .wr = last.wr};
    last.num_sge = 0;
    if (!post(bulk, true)) return false;
  }
  ++in_flight_;
  ++sent_;
  return true;
}

void SendingPath::on_done(uint32_t cookie) {
  --in_flight_;
  events_.on_sent(cookie);
}

ReceivingPath::ReceivingPath(NicResources& resources, const VerbsNic::State& state, PathEvents& events)
    : QueuePairPath(resources, state,
                    {.part = QueuePair::Part::answers,
                     .sends = 0,
                     .receives = kReceives,
                     .buffer_bytes = resources.mrc ? kTallyBytes : 0},
                    events) {}

void ReceivingPath::on_arrival(const ibv_wc& completion, Arrivals& arrivals) {
  arrivals.on_written(be32toh(completion.imm_data), resources_.index, resources_.mrc ? 0 : completion.byte_len);
  if (++arrived_ % kRefill != 0) return;
  post_receives();
  if (resources_.mrc) tell(arrived_);
}

}  // namespace braid::ib
