/* The plugin ABIs for one-sided transfers in NCCL's proxy mode, under names that do not collide with theirs.
 * A library exports `struct braid_gin_vN` as `ncclGinPlugin_vN`, and `struct braid_rma_vN` as `ncclRmaPlugin_vN`.
 * `ncclRmaPlugin_v13` is a `struct braid_gin_v13`. Every function returns a braid_nccl_result. */
#ifndef BRAID_NCCL_GIN_H
#define BRAID_NCCL_GIN_H

#include <braid/nccl_net.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { BRAID_GIN_PROXY = 2 }; /* the device_type of the properties */

/* Among the flags of a registration: it holds only signals, and nothing but the plugin changes them. */
enum { BRAID_GIN_NEVER_RESET = 2 };

enum braid_gin_signal { BRAID_GIN_SIGNAL_INCREMENT = 1, BRAID_GIN_SIGNAL_ADD = 2 };

struct braid_gin_config_v13 {
  int signals;
  int counters;
  int queues;
  int queue_depth;
  int traffic_class;
};

struct braid_rma_config_v14 {
  int queues;
  int traffic_class;
  int rank_stride;
};

struct braid_rma_properties_v16 {
  bool signal_flushes_all; /* whether a signal from one rank also flushes the puts of all others */
};

struct braid_gin_v11 {
  const char* name;
  int (*init)(void** context, uint64_t comm_id, braid_nccl_logger logger);
  int (*devices)(int* count);
  int (*get_properties)(int device, struct braid_net_properties_v11* properties);
  int (*listen)(void* context, int device, void* handle, void** listen_comm);
  int (*connect)(void* context, void** handles, int ranks, int rank, void* listen_comm, void** group);
  int (*create_context)(void* group, int signals, int counters, void** queues, void** device_handle);
  int (*reg_mr_sym)(void* group, void* data, size_t size, int type, uint64_t flags, void** window, void** gin_handle);
  int (*reg_mr_sym_dmabuf)(void* group, void* data, size_t size, int type, uint64_t offset, int fd, uint64_t flags,
                           void** window, void** gin_handle);
  int (*dereg_mr_sym)(void* group, void* window);
  int (*destroy_context)(void* queues);
  int (*close_coll)(void* group);
  int (*close_listen)(void* listen_comm);
  int (*iput)(void* group, uint64_t from, void* source, size_t size, uint64_t to, void* target, uint32_t rank,
              void** request);
  int (*iput_signal)(void* group, uint64_t from, void* source, size_t size, uint64_t to, void* target, uint32_t rank,
                     uint64_t at, void* signals, uint64_t value, uint32_t op, void** request);
  int (*test)(void* group, void* request, int* done);
  int (*progress)(void* group);
  int (*query_last_error)(void* queues, bool* failed);
  int (*finalize)(void* context);
};

struct braid_gin_v12 {
  const char* name;
  int (*init)(void** context, uint64_t comm_id, braid_nccl_logger logger);
  int (*devices)(int* count);
  int (*get_properties)(int device, struct braid_net_properties_v11* properties);
  int (*listen)(void* context, int device, void* handle, void** listen_comm);
  int (*connect)(void* context, void** handles, int ranks, int rank, int queues, int queue_depth, void* listen_comm,
                 void** group);
  int (*create_context)(void* group, int signals, int counters, int count, void** queues, void** device_handle);
  int (*reg_mr_sym)(void* group, void* data, size_t size, int type, uint64_t flags, void** window, void** gin_handle);
  int (*reg_mr_sym_dmabuf)(void* group, void* data, size_t size, int type, uint64_t offset, int fd, uint64_t flags,
                           void** window, void** gin_handle);
  int (*dereg_mr_sym)(void* group, void* window);
  int (*destroy_context)(void* queues);
  int (*close_coll)(void* group);
  int (*close_listen)(void* listen_comm);
  int (*iput)(void* group, uint64_t from, void* source, size_t size, uint64_t to, void* target, uint32_t rank,
              int queue, void** request);
  int (*iput_signal)(void* group, uint64_t from, void* source, size_t size, uint64_t to, void* target, uint32_t rank,
                     uint64_t at, void* signals, uint64_t value, uint32_t op, int queue, void** request);
  int (*test)(void* group, void* request, int* done);
  int (*progress)(void* group);
  int (*query_last_error)(void* queues, bool* failed);
  int (*finalize)(void* context);
};

struct braid_gin_v13 {
  const char* name;
  int (*init)(void** context, uint64_t comm_id, braid_nccl_logger logger);
  int (*devices)(int* count);
  int (*get_properties)(int device, struct braid_net_properties_v12* properties);
  int (*listen)(void* context, int device, void* handle, void** listen_comm);
  int (*connect)(void* context, void** handles, int ranks, int rank, void* listen_comm, void** group);
  int (*create_context)(void* group, struct braid_gin_config_v13* config, void** queues, void** device_handle);
  int (*reg_mr_sym)(void* group, void* data, size_t size, int type, uint64_t flags, void** window, void** gin_handle);
  int (*reg_mr_sym_dmabuf)(void* group, void* data, size_t size, int type, uint64_t offset, int fd, uint64_t flags,
                           void** window, void** gin_handle);
  int (*dereg_mr_sym)(void* group, void* window);
  int (*destroy_context)(void* queues);
  int (*close_coll)(void* group);
  int (*close_listen)(void* listen_comm);
  int (*iput)(void* queues, int queue, uint64_t from, void* source, size_t size, uint64_t to, void* target,
              uint32_t rank, void** request);
  int (*iput_signal)(void* queues, int queue, uint64_t from, void* source, size_t size, uint64_t to, void* target,
                     uint32_t rank, uint64_t at, void* signals, uint64_t value, uint32_t op, void** request);
  int (*iget)(void* queues, int queue, uint64_t from, void* source, size_t size, uint64_t to, void* target,
              uint32_t rank, void** request);
  int (*iflush)(void* queues, int queue, void* window, uint32_t rank, void** request);
  int (*test)(void* group, void* request, int* done);
  int (*progress)(void* queues);
  int (*query_last_error)(void* queues, bool* failed);
  int (*finalize)(void* context);
};

struct braid_rma_v14 {
  const char* name;
  int (*init)(void** context, uint64_t comm_id, braid_nccl_logger logger);
  int (*devices)(int* count);
  int (*get_properties)(int device, struct braid_net_properties_v12* properties);
  int (*listen)(void* context, int device, void* handle, void** listen_comm);
  int (*connect)(void* context, void** handles, int ranks, int rank, void* listen_comm, void** group);
  int (*create_context)(void* group, struct braid_rma_config_v14* config, void** queues);
  int (*reg_mr_sym)(void* group, void* data, size_t size, int type, uint64_t flags, void** window);
  int (*reg_mr_sym_dmabuf)(void* group, void* data, size_t size, int type, uint64_t offset, int fd, uint64_t flags,
                           void** window);
  int (*dereg_mr_sym)(void* group, void* window);
  int (*destroy_context)(void* queues);
  int (*close_coll)(void* group);
  int (*close_listen)(void* listen_comm);
  int (*iput)(void* queues, int queue, uint64_t from, void* source, size_t size, uint64_t to, void* target,
              uint32_t rank, void** request);
  int (*iput_signal)(void* queues, int queue, uint64_t from, void* source, size_t size, uint64_t to, void* target,
                     uint32_t rank, uint64_t at, void* signals, uint64_t value, uint32_t op, bool strong,
                     void** request);
  int (*iget)(void* queues, int queue, uint64_t from, void* source, size_t size, uint64_t to, void* target,
              uint32_t rank, void** request);
  int (*iflush)(void* queues, int queue, void* window, uint32_t rank, void** request);
  int (*test)(void* group, void* request, int* done);
  int (*progress)(void* queues);
  int (*query_last_error)(void* queues, bool* failed);
  int (*finalize)(void* context);
};

struct braid_rma_v15 {
  const char* name;
  int (*init)(void** context, uint64_t comm_id, braid_nccl_logger logger);
  int (*devices)(int* count);
  int (*get_properties)(int device, struct braid_net_properties_v12* properties);
  int (*listen)(void* context, int device, void* handle, void** listen_comm);
  int (*connect)(void* context, void** handles, int ranks, int rank, void* listen_comm, void** group);
  int (*create_context)(void* group, struct braid_rma_config_v14* config, void** queues);
  int (*reg_mr_sym)(void* group, void* data, size_t size, int type, uint64_t flags, void** window);
  int (*reg_mr_sym_dmabuf)(void* group, void* data, size_t size, int type, uint64_t offset, int fd, uint64_t flags,
                           void** window);
  int (*dereg_mr_sym)(void* group, void* window);
  int (*destroy_context)(void* queues);
  int (*close_coll)(void* group);
  int (*close_listen)(void* listen_comm);
  int (*iput)(void* queues, int queue, uint64_t from, void* source, size_t size, uint64_t to, void* target,
              uint32_t rank, uint32_t hints, void** request);
  int (*iput_signal)(void* queues, int queue, uint64_t from, void* source, size_t size, uint64_t to, void* target,
                     uint32_t rank, uint64_t at, void* signals, uint64_t value, uint32_t op, bool strong,
                     uint32_t hints, void** request);
  int (*iget)(void* queues, int queue, uint64_t from, void* source, size_t size, uint64_t to, void* target,
              uint32_t rank, uint32_t hints, void** request);
  int (*iflush)(void* queues, int queue, void* window, uint32_t rank, void** request);
  int (*test)(void* group, void* request, int* done);
  int (*progress)(void* queues);
  int (*query_last_error)(void* queues, bool* failed);
  int (*finalize)(void* context);
};

struct braid_rma_v16 {
  const char* name;
  int (*init)(void** context, uint64_t comm_id, braid_nccl_logger logger);
  int (*devices)(int* count);
  int (*get_rma_properties)(void* group, struct braid_rma_properties_v16* properties);
  int (*get_properties)(int device, struct braid_net_properties_v12* properties);
  int (*listen)(void* context, int device, void* handle, void** listen_comm);
  int (*connect)(void* context, void** handles, int ranks, int rank, void* listen_comm, void** group);
  int (*create_context)(void* group, struct braid_rma_config_v14* config, void** queues);
  int (*reg_mr_sym)(void* group, void* data, size_t size, int type, uint64_t flags, void** window);
  int (*reg_mr_sym_dmabuf)(void* group, void* data, size_t size, int type, uint64_t offset, int fd, uint64_t flags,
                           void** window);
  int (*dereg_mr_sym)(void* group, void* window);
  int (*destroy_context)(void* queues);
  int (*close_coll)(void* group);
  int (*close_listen)(void* listen_comm);
  int (*iput)(void* queues, int queue, uint64_t from, void* source, size_t size, uint64_t to, void* target,
              uint32_t rank, uint32_t hints, void** request);
  int (*iput_signal)(void* queues, int queue, uint64_t from, void* source, size_t size, uint64_t to, void* target,
                     uint32_t rank, uint64_t at, void* signals, uint64_t value, uint32_t op, bool strong,
                     uint32_t hints, void** request);
  int (*iget)(void* queues, int queue, uint64_t from, void* source, size_t size, uint64_t to, void* target,
              uint32_t rank, uint32_t hints, void** request);
  int (*iflush)(void* queues, int queue, void* window, uint32_t rank, void** request);
  int (*test)(void* group, void* request, int* done);
  int (*progress)(void* queues);
  int (*query_last_error)(void* queues, bool* failed);
  int (*finalize)(void* context);
};

#ifdef __cplusplus
}
#endif

#endif
