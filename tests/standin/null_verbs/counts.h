#pragma once

#include <cstdint>

namespace null_verbs {

/// What one thread has posted. A doorbell is one call, however many work requests it chains.
struct Counts {
  uint64_t send_requests = 0;
  uint64_t send_doorbells = 0;
  uint64_t receive_requests = 0;
  uint64_t receive_doorbells = 0;
  uint64_t polls = 0;  ///< Of completion queues.
};

}  // namespace null_verbs

/// The calling thread's. Those of braid's own thread go by the clock, and not by the message.
extern "C" __attribute__((visibility("default"))) null_verbs::Counts* null_verbs_counts();
