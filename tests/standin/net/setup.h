// The stand-in's devices, contexts and connection set-up, in the form of the newest ABI.
#pragma once

#include <braid/nccl_net.h>

#include <span>
#include <vector>

namespace standin {

struct Device {
  char name[32];
  std::vector<int> members;
};

const Device* find_device(int index);
int add_device(int* index, std::span<const int> members);

int init(void** context, uint64_t comm_id, braid_net_config* config, braid_nccl_logger logger,
         braid_nccl_profiler profiler);
int finalize(void* context);
int devices(int* count);
int listen(void* context, int device, void* handle, void** listen_comm);
int connect(void* context, int device, void* handle, void** send_comm, void** device_handle);
int accept(void* listen_comm, void** recv_comm, void** device_handle);
int close_listen(void* listen_comm);
int close_stream(void* comm);

}  // namespace standin
