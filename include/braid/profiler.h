/* The events that braid gives to an NCCL profiler plugin, as `netPlugin` in an event of type ncclProfileNetPlugin. */
#ifndef BRAID_PROFILER_H
#define BRAID_PROFILER_H

#include <stdint.h>

/* `netPlugin.id`. As for NCCL's own transports, the upper half names the plugin and the lower is the version. Fields
 * and types may be added within a version. */
#define BRAID_PROFILER_ID 0x42520001

enum braid_profiler_type {
  /* Starts when a chunk is posted. Stops when it is in the receiver's memory, or its path is given up; a chunk that is
   * sent again is a new event. */
  BRAID_PROFILER_CHUNK = 1,
  /* A small message, which is copied and sent whole. Starts with the copy, and stops when the send is done. */
  BRAID_PROFILER_EAGER = 2
};

/* `netPlugin.data`. It and its strings last only until startEvent returns. */
struct braid_profiler_event {
  uint8_t type;      /* A braid_profiler_type. */
  uint8_t path;      /* Among the paths to this peer. 0 for an eager message. */
  uint16_t chunk;    /* Its place in the message, from 0. */
  int32_t peer_rank; /* As the peer's launcher numbers its processes, or -1. */
  uint64_t offset;   /* Of its first byte in the message. */
  uint64_t length;
  const char* nic;
  const char* peer_host;
  const char* peer_nic;
};

#endif
