/* The net plugin ABI of NCCL and RCCL, versions 6 to 12, under names that do not collide with theirs.
 * A library exports `struct braid_net_vN` as the symbol `ncclNetPlugin_vN`. Every function returns a
 * braid_nccl_result. get_device_mr, irecv_consumed, make_vdevice, set_net_attr and reg_mr_dmabuf may be NULL. */
#ifndef BRAID_NCCL_NET_H
#define BRAID_NCCL_NET_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum braid_nccl_result {
  BRAID_NCCL_SUCCESS = 0,
  BRAID_NCCL_CUDA_ERROR = 1,
  BRAID_NCCL_SYSTEM_ERROR = 2,
  BRAID_NCCL_INTERNAL_ERROR = 3,
  BRAID_NCCL_INVALID_ARGUMENT = 4,
  BRAID_NCCL_INVALID_USAGE = 5,
  BRAID_NCCL_REMOTE_ERROR = 6
};

/* NCCL's numbering. Newer RCCL puts ERROR at 1, which moves VERSION and all that follow up by one. */
enum braid_nccl_log_level {
  BRAID_NCCL_LOG_NONE = 0,
  BRAID_NCCL_LOG_VERSION = 1,
  BRAID_NCCL_LOG_WARN = 2,
  BRAID_NCCL_LOG_INFO = 3,
  BRAID_NCCL_LOG_ABORT = 4,
  BRAID_NCCL_LOG_TRACE = 5
};

enum braid_nccl_log_flag { BRAID_NCCL_LOG_INIT = 0x1, BRAID_NCCL_LOG_NET = 0x10 };

enum braid_nccl_pointer { BRAID_NCCL_PTR_HOST = 1, BRAID_NCCL_PTR_CUDA = 2, BRAID_NCCL_PTR_DMABUF = 4 };

enum {
  BRAID_NET_HANDLE_BYTES = 128,
  BRAID_NET_MAX_REQUESTS = 32, /* for each comm; 8 in v6 */
  BRAID_NET_UNSET = -1         /* traffic class, rail and plane */
};

typedef void (*braid_nccl_logger)(int level, unsigned long flags, const char* file, int line, const char* format, ...);
typedef int (*braid_nccl_profiler)(void** event, int type, void* phandle, int64_t plugin_id, void* data);

struct braid_net_config {
  int traffic_class;
};

struct braid_net_flow_attr {
  int32_t max_concurrent_peers;
  int32_t min_concurrent_peers;
  int32_t max_flows_per_peer;
  int32_t min_flows_per_peer;
};

struct braid_net_attr {
  struct braid_net_flow_attr send;
  struct braid_net_flow_attr recv;
  uint32_t op;
  uint32_t algo;
  uint32_t proto;
};

/* The devices that a joined device is made of. */
struct braid_net_members_v9 {
  int count;
  int devices[4];
};

struct braid_net_members_v12 {
  int count;
  int devices[8];
};

/* Versions insert fields in the middle, so each has a struct of its own. v10 uses that of v9. */
struct braid_net_properties_v6 {
  char* name;
  char* pci_path;
  uint64_t guid;
  int ptr_support;
  int speed;
  int port;
  float latency;
  int max_comms;
  int max_recvs;
};

struct braid_net_properties_v7 {
  char* name;
  char* pci_path;
  uint64_t guid;
  int ptr_support;
  int speed;
  int port;
  float latency;
  int max_comms;
  int max_recvs;
  int device_type;
  int device_version;
};

struct braid_net_properties_v8 {
  char* name;
  char* pci_path;
  uint64_t guid;
  int ptr_support;
  int reg_is_global;
  int speed;
  int port;
  float latency;
  int max_comms;
  int max_recvs;
  int device_type;
  int device_version;
};

struct braid_net_properties_v9 {
  char* name;
  char* pci_path;
  uint64_t guid;
  int ptr_support;
  int reg_is_global;
  int force_flush;
  int speed;
  int port;
  float latency;
  int max_comms;
  int max_recvs;
  int device_type;
  int device_version;
  struct braid_net_members_v9 members;
  size_t max_p2p_bytes;
  size_t max_coll_bytes;
};

struct braid_net_properties_v11 {
  char* name;
  char* pci_path;
  uint64_t guid;
  int ptr_support;
  int reg_is_global;
  int force_flush;
  int speed;
  int port;
  float latency;
  int max_comms;
  int max_recvs;
  int device_type;
  int device_version;
  struct braid_net_members_v9 members;
  size_t max_p2p_bytes;
  size_t max_coll_bytes;
  int max_multi_request_size;
};

struct braid_net_properties_v12 {
  char* name;
  char* pci_path;
  uint64_t guid;
  int ptr_support;
  int reg_is_global;
  int force_flush;
  int speed;
  int port;
  float latency;
  int max_comms;
  int max_recvs;
  int device_type;
  int device_version;
  struct braid_net_members_v12 members;
  size_t max_p2p_bytes;
  size_t max_coll_bytes;
  int max_multi_request_size;
  int16_t rail_id;
  int16_t plane_id;
};

struct braid_net_v6 {
  const char* name;
  int (*init)(braid_nccl_logger logger);
  int (*devices)(int* count);
  int (*get_properties)(int device, struct braid_net_properties_v6* properties);
  int (*listen)(int device, void* handle, void** listen_comm);
  int (*connect)(int device, void* handle, void** send_comm);
  int (*accept)(void* listen_comm, void** recv_comm);
  int (*reg_mr)(void* comm, void* data, int size, int type, void** mhandle);
  int (*reg_mr_dmabuf)(void* comm, void* data, size_t size, int type, uint64_t offset, int fd, void** mhandle);
  int (*dereg_mr)(void* comm, void* mhandle);
  int (*isend)(void* send_comm, void* data, int size, int tag, void* mhandle, void** request);
  int (*irecv)(void* recv_comm, int n, void** data, int* sizes, int* tags, void** mhandles, void** request);
  int (*iflush)(void* recv_comm, int n, void** data, int* sizes, void** mhandles, void** request);
  int (*test)(void* request, int* done, int* sizes);
  int (*close_send)(void* send_comm);
  int (*close_recv)(void* recv_comm);
  int (*close_listen)(void* listen_comm);
};

struct braid_net_v7 {
  const char* name;
  int (*init)(braid_nccl_logger logger);
  int (*devices)(int* count);
  int (*get_properties)(int device, struct braid_net_properties_v7* properties);
  int (*listen)(int device, void* handle, void** listen_comm);
  int (*connect)(int device, void* handle, void** send_comm, void** device_handle);
  int (*accept)(void* listen_comm, void** recv_comm, void** device_handle);
  int (*reg_mr)(void* comm, void* data, int size, int type, void** mhandle);
  int (*reg_mr_dmabuf)(void* comm, void* data, size_t size, int type, uint64_t offset, int fd, void** mhandle);
  int (*dereg_mr)(void* comm, void* mhandle);
  int (*isend)(void* send_comm, void* data, int size, int tag, void* mhandle, void** request);
  int (*irecv)(void* recv_comm, int n, void** data, int* sizes, int* tags, void** mhandles, void** request);
  int (*iflush)(void* recv_comm, int n, void** data, int* sizes, void** mhandles, void** request);
  int (*test)(void* request, int* done, int* sizes);
  int (*close_send)(void* send_comm);
  int (*close_recv)(void* recv_comm);
  int (*close_listen)(void* listen_comm);
  int (*get_device_mr)(void* comm, void* mhandle, void** device_mhandle);
  int (*irecv_consumed)(void* recv_comm, int n, void* request);
};

struct braid_net_v8 {
  const char* name;
  int (*init)(braid_nccl_logger logger);
  int (*devices)(int* count);
  int (*get_properties)(int device, struct braid_net_properties_v8* properties);
  int (*listen)(int device, void* handle, void** listen_comm);
  int (*connect)(int device, void* handle, void** send_comm, void** device_handle);
  int (*accept)(void* listen_comm, void** recv_comm, void** device_handle);
  int (*reg_mr)(void* comm, void* data, size_t size, int type, void** mhandle);
  int (*reg_mr_dmabuf)(void* comm, void* data, size_t size, int type, uint64_t offset, int fd, void** mhandle);
  int (*dereg_mr)(void* comm, void* mhandle);
  int (*isend)(void* send_comm, void* data, int size, int tag, void* mhandle, void** request);
  int (*irecv)(void* recv_comm, int n, void** data, int* sizes, int* tags, void** mhandles, void** request);
  int (*iflush)(void* recv_comm, int n, void** data, int* sizes, void** mhandles, void** request);
  int (*test)(void* request, int* done, int* sizes);
  int (*close_send)(void* send_comm);
  int (*close_recv)(void* recv_comm);
  int (*close_listen)(void* listen_comm);
  int (*get_device_mr)(void* comm, void* mhandle, void** device_mhandle);
  int (*irecv_consumed)(void* recv_comm, int n, void* request);
};

struct braid_net_v9 {
  const char* name;
  int (*init)(braid_nccl_logger logger);
  int (*devices)(int* count);
  int (*get_properties)(int device, struct braid_net_properties_v9* properties);
  int (*listen)(int device, void* handle, void** listen_comm);
  int (*connect)(int device, void* handle, void** send_comm, void** device_handle);
  int (*accept)(void* listen_comm, void** recv_comm, void** device_handle);
  int (*reg_mr)(void* comm, void* data, size_t size, int type, void** mhandle);
  int (*reg_mr_dmabuf)(void* comm, void* data, size_t size, int type, uint64_t offset, int fd, void** mhandle);
  int (*dereg_mr)(void* comm, void* mhandle);
  int (*isend)(void* send_comm, void* data, size_t size, int tag, void* mhandle, void** request);
  int (*irecv)(void* recv_comm, int n, void** data, size_t* sizes, int* tags, void** mhandles, void** request);
  int (*iflush)(void* recv_comm, int n, void** data, int* sizes, void** mhandles, void** request);
  int (*test)(void* request, int* done, int* sizes);
  int (*close_send)(void* send_comm);
  int (*close_recv)(void* recv_comm);
  int (*close_listen)(void* listen_comm);
  int (*get_device_mr)(void* comm, void* mhandle, void** device_mhandle);
  int (*irecv_consumed)(void* recv_comm, int n, void* request);
  int (*make_vdevice)(int* device, struct braid_net_members_v9* members);
};

struct braid_net_v10 {
  const char* name;
  int (*init)(braid_nccl_logger logger, braid_nccl_profiler profiler);
  int (*devices)(int* count);
  int (*get_properties)(int device, struct braid_net_properties_v9* properties);
  int (*listen)(int device, void* handle, void** listen_comm);
  int (*connect)(int device, struct braid_net_config* config, void* handle, void** send_comm, void** device_handle);
  int (*accept)(void* listen_comm, void** recv_comm, void** device_handle);
  int (*reg_mr)(void* comm, void* data, size_t size, int type, void** mhandle);
  int (*reg_mr_dmabuf)(void* comm, void* data, size_t size, int type, uint64_t offset, int fd, void** mhandle);
  int (*dereg_mr)(void* comm, void* mhandle);
  int (*isend)(void* send_comm, void* data, size_t size, int tag, void* mhandle, void* phandle, void** request);
  int (*irecv)(void* recv_comm, int n, void** data, size_t* sizes, int* tags, void** mhandles, void** phandles,
               void** request);
  int (*iflush)(void* recv_comm, int n, void** data, int* sizes, void** mhandles, void** request);
  int (*test)(void* request, int* done, int* sizes);
  int (*close_send)(void* send_comm);
  int (*close_recv)(void* recv_comm);
  int (*close_listen)(void* listen_comm);
  int (*get_device_mr)(void* comm, void* mhandle, void** device_mhandle);
  int (*irecv_consumed)(void* recv_comm, int n, void* request);
  int (*make_vdevice)(int* device, struct braid_net_members_v9* members);
};

struct braid_net_v11 {
  const char* name;
  int (*init)(void** context, uint64_t comm_id, struct braid_net_config* config, braid_nccl_logger logger,
              braid_nccl_profiler profiler);
  int (*devices)(int* count);
  int (*get_properties)(int device, struct braid_net_properties_v11* properties);
  int (*listen)(void* context, int device, void* handle, void** listen_comm);
  int (*connect)(void* context, int device, void* handle, void** send_comm, void** device_handle);
  int (*accept)(void* listen_comm, void** recv_comm, void** device_handle);
  int (*reg_mr)(void* comm, void* data, size_t size, int type, void** mhandle);
  int (*reg_mr_dmabuf)(void* comm, void* data, size_t size, int type, uint64_t offset, int fd, void** mhandle);
  int (*dereg_mr)(void* comm, void* mhandle);
  int (*isend)(void* send_comm, void* data, size_t size, int tag, void* mhandle, void* phandle, void** request);
  int (*irecv)(void* recv_comm, int n, void** data, size_t* sizes, int* tags, void** mhandles, void** phandles,
               void** request);
  int (*iflush)(void* recv_comm, int n, void** data, int* sizes, void** mhandles, void** request);
  int (*test)(void* request, int* done, int* sizes);
  int (*close_send)(void* send_comm);
  int (*close_recv)(void* recv_comm);
  int (*close_listen)(void* listen_comm);
  int (*get_device_mr)(void* comm, void* mhandle, void** device_mhandle);
  int (*irecv_consumed)(void* recv_comm, int n, void* request);
  int (*make_vdevice)(int* device, struct braid_net_members_v9* members);
  int (*finalize)(void* context);
  int (*set_net_attr)(void* context, struct braid_net_attr* attr);
};

struct braid_net_v12 {
  const char* name;
  int (*init)(void** context, uint64_t comm_id, struct braid_net_config* config, braid_nccl_logger logger,
              braid_nccl_profiler profiler);
  int (*devices)(int* count);
  int (*get_properties)(int device, struct braid_net_properties_v12* properties);
  int (*listen)(void* context, int device, void* handle, void** listen_comm);
  int (*connect)(void* context, int device, void* handle, void** send_comm, void** device_handle);
  int (*accept)(void* listen_comm, void** recv_comm, void** device_handle);
  int (*reg_mr)(void* comm, void* data, size_t size, int type, void** mhandle);
  int (*reg_mr_dmabuf)(void* comm, void* data, size_t size, int type, uint64_t offset, int fd, void** mhandle);
  int (*dereg_mr)(void* comm, void* mhandle);
  int (*isend)(void* send_comm, void* data, size_t size, int tag, void* mhandle, void* phandle, void** request);
  int (*irecv)(void* recv_comm, int n, void** data, size_t* sizes, int* tags, void** mhandles, void** phandles,
               void** request);
  int (*iflush)(void* recv_comm, int n, void** data, int* sizes, void** mhandles, void** request);
  int (*test)(void* request, int* done, int* sizes);
  int (*close_send)(void* send_comm);
  int (*close_recv)(void* recv_comm);
  int (*close_listen)(void* listen_comm);
  int (*get_device_mr)(void* comm, void* mhandle, void** device_mhandle);
  int (*irecv_consumed)(void* recv_comm, int n, void* request);
  int (*make_vdevice)(int* device, struct braid_net_members_v12* members);
  int (*finalize)(void* context);
  int (*set_net_attr)(void* context, struct braid_net_attr* attr);
};

#ifdef __cplusplus
}
#endif

#endif
