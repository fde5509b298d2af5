// The plugin's functions in their newest form. They throw nothing, and return NCCL's result codes.
#pragma once

#include <braid/nccl_net.h>

#include <span>

#include "core/backend.h"

namespace braid::abi {

int init(void** context, uint64_t comm_id, braid_net_config* config, braid_nccl_logger logger,
         braid_nccl_profiler profiler);
/// It takes no profiler from v10: NCCL 2.27 crashes in the callback if its profiler wants no events of the network.
int init_shared(braid_nccl_logger logger);
int finalize(void* context);
int devices(int* count);
int get_properties(int device, braid_net_properties_v12* properties);
int make_vdevice(int* device, int count, std::span<const int> members);

/// A null context is the one shared by tables before v11. `config` counts only there.
int listen(void* context, int device, void* handle, void** listen_comm);
int connect(void* context, int device, const braid_net_config* config, void* handle, void** send_comm);
int accept(void* listen_comm, void** recv_comm);
int close_listen(void* listen_comm);
int close_comm(void* comm);

Memory memory_of(void* data, size_t size, int type, uint64_t offset, int fd);
int reg_mr(void* comm, void* data, size_t size, int type, void** mhandle);
int reg_mr_dmabuf(void* comm, void* data, size_t size, int type, uint64_t offset, int fd, void** mhandle);
int dereg_mr(void* comm, void* mhandle);

int isend(void* send_comm, void* data, size_t size, int tag, void* mhandle, void* phandle, void** request);
template <class Size>
int irecv(void* recv_comm, int n, void** data, Size* sizes, int* tags, void** mhandles, void** request);
int iflush(void* recv_comm, int n, void** data, int* sizes, void** mhandles, void** request);
int test(void* request, int* done, int* sizes);

}  // namespace braid::abi
