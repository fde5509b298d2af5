// A profiler plugin for NCCL that counts braid's events, and prints the sums when a communicator ends.
#include <braid/profiler.h>

#include <atomic>
#include <cinttypes>
#include <cstdio>

namespace {

constexpr int kNetPlugin = 1 << 7;

/// The part of ncclProfilerEventDescr_v5_t that an event of the network uses.
struct Description {
  uint64_t type;
  void* parent;
  int rank;
  int64_t id;
  const braid_profiler_event* data;
};

struct Table {
  const char* name;
  int (*init)(void** context, uint64_t comm_id, int* mask, const char* name, int nodes, int ranks, int rank, void* log);
  int (*start_event)(void* context, void** handle, const Description* description);
  int (*stop_event)(void* handle);
  int (*record_event_state)(void* handle, int state, void* arguments);
  int (*finalize)(void* context);
};

// The handle of an event is the counter that its stop raises.
using Counter = std::atomic<uint64_t>;
Counter started, stopped, others_stopped, bytes, peers;

int init(void** context, uint64_t /*comm_id*/, int* mask, const char* /*name*/, int /*nodes*/, int /*ranks*/,
         int /*rank*/, void* /*log*/) {
  *context = &started;
  *mask = kNetPlugin;
  return 0;
}

int start_event(void* /*context*/, void** handle, const Description* description) {
  const bool ours = description->type == kNetPlugin && description->id == BRAID_PROFILER_ID;
  *handle = ours ? &stopped : &others_stopped;
  if (!ours) return 0;
  ++started;
  bytes += description->data->length;
  peers |= uint64_t{1} << (description->data->peer_rank & 63);
  return 0;
}

int stop_event(void* handle) {
  ++*static_cast<Counter*>(handle);
  return 0;
}

int finalize(void* /*context*/) {
  std::printf("profiler: started %" PRIu64 " stopped %" PRIu64 " bytes %" PRIu64 " peers %" PRIu64 "\n", started.load(),
              stopped.load(), bytes.load(), peers.load());
  std::fflush(stdout);
  return 0;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const Table ncclProfiler_v5{
    "count", init, start_event, stop_event, [](void*, int, void*) { return 0; }, finalize};
