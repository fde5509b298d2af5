/* The tuner plugin ABI of NCCL and RCCL, versions 2 to 6, under names that do not collide with theirs.
 * A library exports `struct braid_tuner_vN` as the symbol `ncclTunerPlugin_vN`. Every function returns a
 * braid_nccl_result. An error from init fails the communicator, and one from any other fails the collective. */
#ifndef BRAID_NCCL_TUNER_H
#define BRAID_NCCL_TUNER_H

#include <braid/nccl_net.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { BRAID_NCCL_LOG_TUNING = 0x40 };

/* There are no costs yet: the tuner names its choice, or leaves `algorithm` and `protocol` alone. */
struct braid_tuner_v2 {
  const char* name;
  int (*init)(size_t ranks, size_t nodes, braid_nccl_logger logger, void** context);
  int (*get_coll_info)(void* context, int collective, size_t bytes, int has_collnet, int has_nvls, int pipe_ops,
                       int* algorithm, int* protocol, int* channels);
  int (*finalize)(void* context);
};

/* `costs` is one array of [algorithms][protocols]. The lowest wins, and a negative one is ruled out.
 * `channels` comes in as 0, which leaves the number to the library. */
struct braid_tuner_v3 {
  const char* name;
  int (*init)(size_t ranks, size_t nodes, braid_nccl_logger logger, void** context);
  int (*get_coll_info)(void* context, int collective, size_t bytes, int pipe_ops, float* costs, int algorithms,
                       int protocols, int* channels);
  int (*finalize)(void* context);
};

struct braid_tuner_v4 {
  const char* name;
  int (*init)(size_t ranks, size_t nodes, braid_nccl_logger logger, void** context);
  int (*get_coll_info)(void* context, int collective, size_t bytes, int pipe_ops, float* costs, int algorithms,
                       int protocols, int registered, int* channels);
  int (*finalize)(void* context);
};

/* NCCL and RCCL lay out `constants`, their cost model, differently. */
struct braid_tuner_v5 {
  const char* name;
  int (*init)(void** context, uint64_t comm_id, size_t ranks, size_t nodes, braid_nccl_logger logger,
              void* nvlink_domains, void* constants);
  int (*get_coll_info)(void* context, int collective, size_t bytes, int pipe_ops, float* costs, int algorithms,
                       int protocols, int registered, int* channels);
  int (*finalize)(void* context);
};

/* get_chunk_size may be NULL. Its `bytes` is mostly one channel's share of the collective. */
struct braid_tuner_v6 {
  const char* name;
  int (*init)(void** context, uint64_t comm_id, size_t ranks, size_t nodes, braid_nccl_logger logger,
              void* nvlink_domains, void* constants);
  int (*get_coll_info)(void* context, int collective, size_t bytes, int pipe_ops, float* costs, int algorithms,
                       int protocols, int registered, int* channels);
  int (*finalize)(void* context);
  int (*get_chunk_size)(void* context, int collective, size_t bytes, int algorithm, int protocol, int channels,
                        size_t* chunk_bytes);
};

#ifdef __cplusplus
}
#endif

#endif
