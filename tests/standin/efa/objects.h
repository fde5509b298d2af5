// What a process holds of the device. Each extends the struct that verbs hands out.
#pragma once

#include <deque>
#include <vector>

#include "standin/efa/hardware.h"

namespace braid::efa_device {

class Engine;
struct QueuePair;

using Clock = std::chrono::steady_clock;

struct Context : ibv_context {
  uint32_t nic;
};

/// Its `handle` is its number in the hardware's table.
struct Domain : ibv_pd {
  DomainState& state() const { return hardware().domains[handle]; }

  std::atomic<int> users;
};

struct CompletionQueue : ibv_cq_ex, CompletionReaders {
  CompletionQueueState& state() const { return hardware().completion_queues[handle]; }

  Engine* engine;
  std::atomic<int> users;
  std::deque<Completion> sent;
  Completion current;
  bool sends_first;  ///< The two sides take turns.
};

/// What work needs to know of its queue pair, which it may outlive.
struct Origin {
  uint32_t nic;
  uint32_t queue_pair;
  uint8_t rnr_retries;
  bool takes_unsolicited_writes;
};

/// A send, a read or a write, from its post to its completion.
struct Work {
  QueuePair* from;  ///< Null for a late write.
  Origin origin;
  uint64_t id;
  ibv_wc_opcode opcode;
  std::optional<uint32_t> immediate = {};
  uint32_t remote_key = 0;
  uint64_t remote_address = 0;

  uint32_t to_nic = kMostNics;
  uint32_t to_queue_pair = 0;
  uint32_t qkey = 0;

  std::vector<ibv_sge> segments = {};
  std::vector<std::byte> inline_bytes = {};
  uint32_t length = 0;

  bool backwards = false;  ///< The order in which its packets land.
  uint32_t moved = 0;
  bool delivered = false;             ///< Only the answer is missing.
  std::optional<Status> answer = {};  ///< On the track, while it is on its way back.
  uint32_t refusals = 0;
  std::optional<Clock::time_point> unanswered_since = {};
  Clock::time_point not_before = {};
};

struct QueuePair : ibv_qp_ex {
  Domain& domain() const { return *static_cast<Domain*>(qp_base.pd); }
  QueuePairState& state() const { return hardware().queue_pairs[qp_base.qp_num]; }

  Engine* engine;
  CompletionQueue* send_queue;
  CompletionQueue* receive_queue;
  ibv_qp_cap limits;
  uint64_t operations;  ///< IBV_QP_EX_WITH_*.
  bool signals_all;
  uint8_t rnr_retries;
  // A place in a queue is free again once its completion has been polled.
  std::atomic<uint32_t> sends;
  std::atomic<uint32_t> receives;
  std::vector<Work> batch;
  int batch_error;
};

struct AddressHandle : ibv_ah {
  uint32_t nic;
};

int post_receive(ibv_qp* queue_pair, ibv_recv_wr* request, ibv_recv_wr** refused);
/// Fills in the calls from `wr_start` to `wr_complete`.
void install_posting(QueuePair& queue_pair);

}  // namespace braid::efa_device
