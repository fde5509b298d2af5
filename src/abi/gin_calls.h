// The one-sided functions in their newest form. They throw nothing, and return NCCL's result codes.
#pragma once

#include <braid/nccl_gin.h>

namespace braid::abi::one_sided {

int init(void** context, uint64_t comm_id, braid_nccl_logger logger);
int finalize(void* context);
int devices(int* count);
int get_properties(int device, braid_net_properties_v12* properties);

int listen(void* context, int device, void* handle, void** listen_comm);
int close_listen(void* listen_comm);
/// A group is also a set of queues, as the tables before v13 post on it.
int connect(void** handles, int ranks, int rank, int queues, void* listen_comm, void** group);
int close_coll(void* group);
int create_context(void* group, int count, void** queues);
int destroy_context(void* queues);

int reg_mr_sym(void* group, void* data, size_t size, int type, uint64_t offset, int fd, uint64_t flags, void** window);
int dereg_mr_sym(void* group, void* window);

int iput(void* queues, uint64_t from, void* source, size_t size, uint64_t to, void* target, uint32_t rank,
         void** request);
int iput_signal(void* queues, uint64_t from, void* source, size_t size, uint64_t to, void* target, uint32_t rank,
                uint64_t at, void* signals, uint64_t value, uint32_t op, void** request);
int iget(void* queues, uint64_t from, void* source, size_t size, uint64_t to, void* target, uint32_t rank,
         void** request);
int iflush(void* queues, int queue, void* window, uint32_t rank, void** request);
int test(void* group, void* request, int* done);
int progress(void* queues);
int query_last_error(void* queues, bool* failed);

}  // namespace braid::abi::one_sided
