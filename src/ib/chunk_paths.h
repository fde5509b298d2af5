// A chunk is an RDMA write with immediate. Each takes one receive, which needs no buffer.
//
// Adaptive routing spreads only plain writes. There a large chunk is a plain write, and the write with the immediate
// follows it, and puts its length into a slot of the receiving path's buffer.
#pragma once

#include "ib/queue_pair_path.h"

namespace braid::ib {

class SendingPath final : public QueuePairPath {
 public:
  SendingPath(NicResources& resources, const VerbsNic::State& state, PathEvents& events);
  bool send_chunk(const Chunk& chunk) override;

 private:
  bool has_room();
  bool splits(size_t length) const;
  void on_done(uint32_t cookie) override;

  std::optional<size_t> adaptive_above_;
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
