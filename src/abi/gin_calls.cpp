#include "abi/gin_calls.h"

#include "abi/calls.h"
#include "abi/gin_driver.h"
#include "abi/guarded.h"
#include "base/lasting.h"
#include "host/gpu.h"
#include "host/machine.h"

namespace braid::abi::one_sided {
namespace {

using gin::SubmitQueue;
using gin::Window;

/// It owns nothing, because NCCL does not finalize all that it makes.
struct Instance {
  uint64_t communicator = 0;
  std::map<int, std::weak_ptr<GinDriver>> drivers;
};

struct Listening {
  std::shared_ptr<GinDriver> driver;
  Listener* listener;  ///< Null once a group has it.
};

struct Queues {
  std::shared_ptr<GinDriver> driver;
  SubmitQueue submitter;
};

/// NCCL also passes contexts that are null, another plugin's or its own, so all but the data path look them up.
struct Handles {
  static Handles& get() { return lasting<Handles>(); }

  Queues& add_queues(const std::shared_ptr<GinDriver>& driver, gin::Group& group, int count) {
    const std::lock_guard lock(mutex);
    return queues.emplace_back(Queues{driver, {driver->proxy(), group, static_cast<size_t>(count)}});
  }
  /// A driver's last objects are slow to free, so the caller frees them outside the lock.
  std::list<Queues> take_queues(auto matches) {
    const std::lock_guard lock(mutex);
    std::list<Queues> taken;
    for (auto next = queues.begin(); next != queues.end();)
      if (const auto one = next++; matches(*one)) taken.splice(taken.end(), queues, one);
    return taken;
  }

  std::mutex mutex;
  std::list<Instance> instances;
  std::list<Queues> queues;
  std::atomic<bool> offered = false;
};

Queues& queues_at(void* handle) { return *static_cast<Queues*>(handle); }

gin::Spot spot(void* window, uint64_t offset) { return {static_cast<Window*>(window), offset}; }

/// From 2.29 NCCL has one-sided transports beside any net plugin: on verbs, and from 2.32 on sockets.
bool has_own_transport(const Caller& caller) {
  if (caller.version < 22900) return false;
  return host::has_verbs_nics() || (caller.version >= 23200 && !host::has_slingshot() && !host::has_efa());
}

/// With any GIN plugin NCCL allocates for RDMA, which would fail jobs on a GPU that cannot.
bool should_offer(const Caller& caller) {
  if (const auto wanted = parse_settings(read_environment()).gin) return *wanted == 1;
  if (caller.rccl || caller.version < 22800 || has_own_transport(caller)) return false;
  const host::Gpu* gpu = host::Gpu::find();
  return gpu != nullptr && gpu->allocates_for_rdma();
}

template <class Post>
int post(void* handle, void** request, Post make) {
  *request = nullptr;
  return guarded([&] {
    Queues& queues = queues_at(handle);
    *request = &make(queues.submitter);
    queues.driver->progress();
  });
}

}  // namespace

int init(void** context, uint64_t comm_id, braid_nccl_logger logger) {
  *context = nullptr;
  return guarded([&] {
    Handles& handles = Handles::get();
    handles.offered = should_offer(Caller::owning(logger));
    if (!handles.offered) return;
    Plugin::get().open(logger);
    const std::lock_guard lock(handles.mutex);
    *context = &handles.instances.emplace_back(Instance{comm_id});
  });
}

int finalize(void* context) {
  return guarded([&] {
    const std::lock_guard lock(Handles::get().mutex);
    Handles::get().instances.remove_if([&](const Instance& open) { return &open == context; });
  });
}

int devices(int* count) {
  return guarded([&] { *count = Handles::get().offered ? Plugin::get().own_device_count() : 0; });
}

int get_properties(int device, braid_net_properties_v12* properties) {
  if (const int result = abi::get_properties(device, properties); result != BRAID_NCCL_SUCCESS) return result;
  properties->ptr_support |= BRAID_NCCL_PTR_CUDA;
  properties->max_recvs = SubmitQueue::kDepth;
  properties->device_type = BRAID_GIN_PROXY;
  return BRAID_NCCL_SUCCESS;
}

int listen(void* context, int device, void* handle, void** listen_comm) {
  *listen_comm = nullptr;
  return guarded([&] {
    Handles& handles = Handles::get();
    const std::lock_guard lock(handles.mutex);
    const auto found = std::ranges::find_if(handles.instances, [&](const Instance& open) { return &open == context; });
    // Groups that may be of different communicators must not fail together.
    Instance unknown;
    Instance& instance = found != handles.instances.end() ? *found : unknown;
    auto driver = instance.drivers[device].lock();
    if (!driver || driver->proxy().failed())
      instance.drivers[device] = driver = std::make_shared<GinDriver>(instance.communicator, device);
    *listen_comm = new Listening{driver, &driver->engine().listen(handle)};
  });
}

int close_listen(void* listen_comm) {
  return guarded([&] {
    const std::unique_ptr<Listening> listening{static_cast<Listening*>(listen_comm)};
    if (listening && listening->listener != nullptr) listening->driver->engine().close(*listening->listener);
  });
}

int connect(void** handles, int ranks, int rank, int queues, void* listen_comm, void** group) {
  *group = nullptr;
  return guarded([&] {
    auto& [driver, listener] = *static_cast<Listening*>(listen_comm);
    if (rank < 0 || rank >= ranks || listener == nullptr)
      throw Error(Fault::argument, "connect was given rank {} of {}; pass a rank of the group, and an unused listener",
                  rank, ranks);
    std::vector<Handle> read(ranks);
    std::transform(handles, handles + ranks, read.begin(), Handle::read);
    *group = &Handles::get().add_queues(driver, driver->join(listener, std::move(read), rank), queues);
  });
}

int close_coll(void* group) {
  return guarded([&] {
    if (group == nullptr) return;
    // On abort NCCL destroys none of the group's contexts.
    gin::Group& closing = queues_at(group).submitter.group();
    const auto own =
        Handles::get().take_queues([&](const Queues& open) { return &open.submitter.group() == &closing; });
    own.front().driver->close(closing);
  });
}

int create_context(void* group, int count, void** queues) {
  *queues = nullptr;
  return guarded([&] {
    auto& [driver, submitter] = queues_at(group);
    *queues = &Handles::get().add_queues(driver, submitter.group(), std::max(count, 1));
  });
}

int destroy_context(void* queues) {
  return guarded([&] {
    for (Queues& own : Handles::get().take_queues([&](const Queues& open) { return &open == queues; }))
      own.driver->release(own.submitter);
  });
}

int reg_mr_sym(void* group, void* data, size_t size, int type, uint64_t offset, int fd, uint64_t flags, void** window) {
  *window = nullptr;
  const Memory memory = memory_of(data, size, type, offset, fd);
  auto& own = queues_at(group);
  const bool never_reset = (flags & BRAID_GIN_NEVER_RESET) != 0;
  return guarded([&] { *window = &own.driver->register_window(own.submitter.group(), memory, never_reset); });
}

int dereg_mr_sym(void* group, void* window) {
  auto& own = queues_at(group);
  return guarded([&] {
    if (window != nullptr) own.driver->deregister(own.submitter.group(), *static_cast<Window*>(window));
  });
}

int iput(void* queues, uint64_t from, void* source, size_t size, uint64_t to, void* target, uint32_t rank,
         void** request) {
  return post(
      queues, request, [&](SubmitQueue & submitter) -> auto& {
        return submitter.put(rank, spot(source, from), spot(target, to), size);
      });
}

int iput_signal(void* queues, uint64_t from, void* source, size_t size, uint64_t to, void* target, uint32_t rank,
                uint64_t at, void* signals, uint64_t value, uint32_t op, void** request) {
  return post(
      queues, request, [&](SubmitQueue & submitter) -> auto& {
        if (signals == nullptr || (op != BRAID_GIN_SIGNAL_INCREMENT && op != BRAID_GIN_SIGNAL_ADD))
          throw Error(Fault::argument, "iputSignal was given operation {} on window {}; pass 1 or 2, and a window", op,
                      signals);
        return submitter.put(rank, spot(source, from), spot(target, to), size, spot(signals, at),
                             op == BRAID_GIN_SIGNAL_ADD ? value : 1);
      });
}

int iget(void* queues, uint64_t from, void* source, size_t size, uint64_t to, void* target, uint32_t rank,
         void** request) {
  return post(
      queues, request, [&](SubmitQueue & submitter) -> auto& {
        return submitter.get(rank, spot(source, from), spot(target, to), size);
      });
}

int iflush(void* queues, int /*queue*/, void* /*window*/, uint32_t rank, void** request) {
  return post(
      queues, request, [&](SubmitQueue & submitter) -> auto& { return submitter.flush(rank); });
}

int test(void* group, void* request, int* done) {
  *done = 0;
  return guarded([&] {
    auto& operation = *static_cast<gin::Operation*>(request);
    GinDriver& driver = *queues_at(group).driver;
    if (!operation.done()) driver.progress();
    *done = SubmitQueue::finish(operation) ? 1 : 0;
    if (*done == 0) driver.proxy().raise_failure();
  });
}

int progress(void* queues) {
  return guarded([&] {
    GinDriver& driver = *queues_at(queues).driver;
    driver.progress();
    driver.proxy().raise_failure();
  });
}

// NCCL 2.30.3 and 2.30.4 pass a context of their own.
int query_last_error(void* queues, bool* failed) {
  return guarded([&] {
    const std::lock_guard lock(Handles::get().mutex);
    *failed = std::ranges::any_of(Handles::get().queues,
                                  [&](Queues& open) { return &open == queues && open.driver->proxy().troubled(); });
  });
}

}  // namespace braid::abi::one_sided
