// The tuner library's exported tables.
#include <braid/nccl_tuner.h>

#include "abi/guarded.h"
#include "abi/tuner.h"

namespace braid::abi {
namespace {

Tuner& tuner_of(void* context) { return *static_cast<Tuner*>(context); }

tuner::Call call_of(int collective, size_t bytes, int pipe_ops, int registered) {
  return {collective, bytes, static_cast<uint64_t>(pipe_ops), registered != 0};
}

template <int Version>
int init(size_t ranks, size_t nodes, braid_nccl_logger logger, void** context) {
  *context = nullptr;
  return guarded([&] {
    const Caller caller = Caller::owning(logger);
    log_to(logger, caller, BRAID_NCCL_LOG_TUNING);
    *context = new Tuner(caller, Version, nodes, ranks);
  });
}

template <int Version>
int init_with_id(void** context, uint64_t /*comm_id*/, size_t ranks, size_t nodes, braid_nccl_logger logger,
                 void* /*nvlink_domains*/, void* /*constants*/) {
  return init<Version>(ranks, nodes, logger, context);
}

int name_choice(void* context, int collective, size_t bytes, int has_collnet, int has_nvls, int pipe_ops,
                int* algorithm, int* protocol, int* channels) {
  tuner_of(context).name_choice(call_of(collective, bytes, pipe_ops, 0), has_collnet != 0, has_nvls != 0, algorithm,
                                protocol, channels);
  return BRAID_NCCL_SUCCESS;
}

int choose(void* context, int collective, size_t bytes, int pipe_ops, float* costs, int algorithms, int protocols,
           int registered, int* channels) {
  tuner_of(context).choose(call_of(collective, bytes, pipe_ops, registered), costs, algorithms, protocols, channels);
  return BRAID_NCCL_SUCCESS;
}

int choose_unregistered(void* context, int collective, size_t bytes, int pipe_ops, float* costs, int algorithms,
                        int protocols, int* channels) {
  return choose(context, collective, bytes, pipe_ops, costs, algorithms, protocols, 0, channels);
}

int choose_chunk(void* context, int collective, size_t /*bytes*/, int algorithm, int protocol, int /*channels*/,
                 size_t* chunk_bytes) {
  tuner_of(context).choose_chunk(collective, algorithm, protocol, chunk_bytes);
  return BRAID_NCCL_SUCCESS;
}

int finalize(void* context) {
  delete static_cast<Tuner*>(context);
  return BRAID_NCCL_SUCCESS;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {
extern constinit const braid_tuner_v2 ncclTunerPlugin_v2{"braid", init<2>, name_choice, finalize};
extern constinit const braid_tuner_v3 ncclTunerPlugin_v3{"braid", init<3>, choose_unregistered, finalize};
extern constinit const braid_tuner_v4 ncclTunerPlugin_v4{"braid", init<4>, choose, finalize};
extern constinit const braid_tuner_v5 ncclTunerPlugin_v5{"braid", init_with_id<5>, choose, finalize};
extern constinit const braid_tuner_v6 ncclTunerPlugin_v6{"braid", init_with_id<6>, choose, finalize, choose_chunk};
}
#pragma GCC visibility pop

}  // namespace braid::abi
