// A chunk is an RDMA write with immediate. Each takes one receive, which needs no buffer.
#pragma once

#include "ib/queue_pair_path.h"

namespace braid::ib {

/// Above this many bytes, a chunk on this NIC is a plain write and then an empty one with the immediate.
size_t adaptive_above(const Settings& settings, const Nic& nic, bool mrc);

class SendingPath final : public QueuePairPath {
 public:
  SendingPath(NicResources& resources, const VerbsNic::State& state, PathEvents& events);
  bool send_chunk(const Chunk& chunk) override;

 private:
  bool has_room();
  void on_done(uint32_t cookie) override;

  size_t adaptive_above_;
  uint32_t in_flight_ = 0;
  uint64_t sent_ = 0;
  uint64_t refilled_ = 0;  ///< Receives that the other end has posted again. Counted on MRC only.
};

class ReceivingPath final : public QueuePairPath {
 public:
  ReceivingPath(NicResources& resources, const VerbsNic::State& state, PathEvents& events);

 private:
  void on_arrival(const ibv_wc& completion, Arrivals& arrivals) override;

  uint64_t arrived_ = 0;
};

}  // namespace braid::ib
