#include "ib/chunk_paths.h"

#include <endian.h>

#include <cstring>

namespace braid::ib {
namespace {

constexpr uint32_t kMostChunks = 32;
constexpr uint32_t kReceives = 256;
/// A slot has been read before its next user can be sent, which takes a receive that is posted later.
constexpr uint32_t kLengthSlots = 512;
static_assert(kLengthSlots >= kReceives + kMostChunks);
/// A write of this size tells a length. Few chunks have it, and those are split too.
constexpr uint32_t kLengthBytes = 7;

size_t slot_of(uint64_t chunk) { return chunk % kLengthSlots * sizeof(uint64_t); }

bool routes_adaptively(const NicResources& resources) {
  return !resources.mrc && resources.options.settings.ib_adaptive.value_or(resources.nic.nic.infiniband ? 1 : 0) != 0;
}

size_t length_slot_bytes(const NicResources& resources) {
  return routes_adaptively(resources) ? kLengthSlots * sizeof(uint64_t) : 0;
}

}  // namespace

SendingPath::SendingPath(NicResources& resources, const VerbsNic::State& state, PathEvents& events)
    : QueuePairPath(resources, state,
                    {.part = QueuePair::Part::offers,
                     .sends = 2 * kMostChunks,
                     .buffer_bytes = resources.mrc ? kTallyBytes : 0,
                     .inline_bytes = routes_adaptively(resources) ? kLengthBytes : 0},
                    events) {
  if (routes_adaptively(resources) && inline_bytes() >= kLengthBytes)
    adaptive_above_ = resources.options.settings.ib_adaptive_bytes;
}

bool SendingPath::splits(size_t length) const {
  return adaptive_above_ && theirs_.buffer != 0 && (length > *adaptive_above_ || length == kLengthBytes);
}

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
  if (!splits(source.length)) {
    if (!post(last, true)) return false;
  } else {
    ibv_send_wr bulk{.wr_id = work_id(WorkId::unsignalled),
                     .next = &last,
                     .sg_list = &source,
                     .num_sge = 1,
                     .opcode = IBV_WR_RDMA_WRITE,
                     .wr = last.wr};
    const uint64_t length = htole64(source.length);
    ibv_sge told{reinterpret_cast<uintptr_t>(&length), kLengthBytes};
    last.sg_list = &told;
    last.send_flags |= IBV_SEND_INLINE;
    last.wr.rdma = {theirs_.buffer + slot_of(sent_), theirs_.key};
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
                     .buffer_bytes = resources.mrc ? kTallyBytes : length_slot_bytes(resources)},
                    events) {}

void ReceivingPath::on_arrival(const ibv_wc& completion, Arrivals& arrivals) {
  // The slots of a sender that splits nothing stay empty.
  uint64_t told = 0;
  if (completion.byte_len == kLengthBytes && buffer_ && !resources_.mrc)
    std::memcpy(&told, buffer_->data() + slot_of(arrived_), sizeof told);
  arrivals.on_written(be32toh(completion.imm_data), resources_.index, told != 0 ? le64toh(told) : completion.byte_len);
  if (++arrived_ % kRefill != 0) return;
  post_receives();
  if (resources_.mrc) tell(arrived_);
}

}  // namespace braid::ib
