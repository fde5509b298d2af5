// The tuner that NCCL finds in the net plugin's library when the job has no other.
#include <braid/nccl_tuner.h>

#include <span>

#include "abi/guarded.h"
#include "abi/plugin.h"
#include "tuner/builtin.h"

namespace braid::abi {
namespace {

// The context is null for a communicator that is left alone, as one inside a host is.
int start(std::optional<uint64_t> communicator, size_t ranks, size_t nodes, void** context) {
  *context = nullptr;
  if (nodes <= 1) return BRAID_NCCL_SUCCESS;
  return guarded([&] { *context = Plugin::get().make_tuner(communicator, ranks, nodes).release(); });
}

int init(size_t ranks, size_t nodes, braid_nccl_logger /*logger*/, void** context) {
  return start({}, ranks, nodes, context);
}

int init_with_id(void** context, uint64_t communicator, size_t ranks, size_t nodes, braid_nccl_logger /*logger*/,
                 void* /*nvlink_domains*/, void* /*constants*/) {
  return start(communicator, ranks, nodes, context);
}

int finalize(void* context) {
  delete static_cast<tuner::Builtin*>(context);
  return BRAID_NCCL_SUCCESS;
}

int choose(void* context, int collective, size_t bytes, int /*pipe_ops*/, float* costs, int algorithms, int protocols,
           int /*registered*/, int* channels) {
  const std::span table(costs, static_cast<size_t>(algorithms) * protocols);
  if (context != nullptr)
    *channels = static_cast<tuner::Builtin*>(context)->choose(collective, bytes, table, protocols);
  return BRAID_NCCL_SUCCESS;
}

int choose_unregistered(void* context, int collective, size_t bytes, int pipe_ops, float* costs, int algorithms,
                        int protocols, int* channels) {
  return choose(context, collective, bytes, pipe_ops, costs, algorithms, protocols, 0, channels);
}

constinit braid_tuner_v3 table_v3{"braid-builtin", init, choose_unregistered, finalize};
constinit braid_tuner_v4 table_v4{"braid-builtin", init, choose, finalize};
constinit braid_tuner_v5 table_v5{"braid-builtin", init_with_id, choose, finalize};

using Symbol = void (*)();

Symbol if_offered(void* table) { return Plugin::offers_tuner() ? reinterpret_cast<Symbol>(table) : nullptr; }

}  // namespace

// Any tuner, even one that changes nothing, makes NCCL skip what NCCL_CTA_POLICY_EFFICIENCY would choose. So these are
// indirect symbols, which dlsym resolves when NCCL asks, after `init`, and which are null unless there is work for one.
extern "C" {
Symbol braid_find_tuner_v3() { return if_offered(&table_v3); }
Symbol braid_find_tuner_v4() { return if_offered(&table_v4); }
Symbol braid_find_tuner_v5() { return if_offered(&table_v5); }
#pragma GCC visibility push(default)
[[gnu::ifunc("braid_find_tuner_v3")]] void ncclTunerPlugin_v3();
[[gnu::ifunc("braid_find_tuner_v4")]] void ncclTunerPlugin_v4();
[[gnu::ifunc("braid_find_tuner_v5")]] void ncclTunerPlugin_v5();
#pragma GCC visibility pop
}

}  // namespace braid::abi
