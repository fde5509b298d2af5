#pragma once

#include <cstddef>
#include <cstdint>

namespace null_verbs {

/// What one thread has posted. A doorbell is one call, however many work requests it chains.
struct Counts {
  uint64_t send_requests = 0;
  uint64_t send_doorbells = 0;
  uint64_t receive_requests = 0;
  uint64_t receive_doorbells = 0;
  uint64_t completions = 0;  ///< That its posts have caused, at both ends.
  uint64_t polls = 0;        ///< Of completion queues.
};

}  // namespace null_verbs

/// The calling thread's. Those of braid's own thread go by the clock, and not by the message.
extern "C" __attribute__((visibility("default"))) null_verbs::Counts* null_verbs_counts();

/// Of each write into this range, only the first and the last 128 bytes are copied. That keeps a profiler quick.
extern "C" __attribute__((visibility("default"))) void null_verbs_set_payload(const void* start, size_t length);

/// Gives a queue pair's flow another route.
extern "C" __attribute__((visibility("default"))) void null_verbs_set_udp_port(uint32_t pair, uint16_t port);
