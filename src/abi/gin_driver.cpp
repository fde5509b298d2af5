#include "abi/gin_driver.h"

#include "base/log.h"
#include "base/thread.h"
#include "host/gpu.h"

namespace braid::abi {
namespace {

using namespace std::chrono_literals;

/// NCCL asks for progress once for each peer and each open request, and must get round to its queues too.
constexpr Duration kRest = 1us;
/// A kernel may end without waiting for its last signal to leave.
constexpr Duration kLinger = 500ms;
constexpr Duration kSetupNap = 50us;
constexpr Duration kHelperSpin = 300us;
constexpr Duration kHelperNap = 2ms;

class RuntimeCopiers final : public gin::Copiers {
 public:
  int gpu_of(const void* address) const override {
    const host::Gpu* gpu = host::Gpu::find();
    if (const auto ordinal = gpu != nullptr ? gpu->device_of(address) : std::nullopt) return *ordinal;
    throw Error(Fault::argument, "the window at {} is said to be on a GPU, but {}; allocate it with ncclMemAlloc",
                address, gpu != nullptr ? "is not" : "this process has no CUDA or HIP");
  }
  std::unique_ptr<gin::Copier> open(int gpu) const override { return host::Gpu::find()->open_copier(gpu); }
};

constexpr RuntimeCopiers kCopiers;

}  // namespace

GinDriver::GinDriver(uint64_t communicator, int device)
    : context_(&Plugin::get().add_context_beside(communicator)), engine_(Plugin::get().engine_of(*context_, device)) {
  proxy_.emplace(engine_.context(), kCopiers, Plugin::get().device(device).device.facts.peer_memory);
  helper_ = start_thread("braid-gin", [this] { help(); });
}

GinDriver::~GinDriver() {
  stopping_ = true;
  helper_.join();
  // Without the lock: its groups are closed, and freeing pinned memory waits for the GPU.
  proxy_.reset();
}

gin::Group& GinDriver::join(Listener*& listener, std::vector<Handle> handles, uint32_t rank) {
  gin::Group* group = nullptr;
  for (;; std::this_thread::sleep_for(kSetupNap)) {
    const Locks locks = enter();
    if (group == nullptr) group = &proxy().open(*listener, std::exchange(handles, {}), rank);
    listener = nullptr;
    try {
      if (proxy().meet(*group)) return *group;
    } catch (...) {
      proxy().close(*group);
      throw;
    }
  }
}

gin::Window& GinDriver::register_window(gin::Group& group, const Memory& memory, bool never_reset) {
  const std::lock_guard alone(registering_);
  auto window = proxy().make_window(memory);
  if (never_reset) window->remember_signals();
  const auto lock = enter();
  return group.windows().add(std::move(window));
}

template <class Condition>
GinDriver::Locks GinDriver::linger(Condition over) {
  for (const Time deadline = read_clock() + kLinger;; std::this_thread::sleep_for(kSetupNap)) {
    auto lock = enter();
    proxy().progress();
    proxy().connect();
    if (proxy().failed() || over() || read_clock() >= deadline) return lock;
  }
}

void GinDriver::deregister(gin::Group& group, gin::Window& window) {
  std::unique_ptr<gin::Window> released;
  if (const auto lock = enter(); !group.windows().has(&window))
    throw Error(Fault::argument, "deregMrSym was given a handle that is not registered with this comm");
  const auto lock = linger([&] { return window.users == 0; });
  released = proxy().deregister(group, window);
}

void GinDriver::release(gin::SubmitQueue& submitter) {
  const auto lock = linger([&] { return submitter.idle(); });
  proxy().release(submitter);
}

void GinDriver::close(gin::Group& group) {
  gin::Windows left_registered;
  {
    const auto lock = linger([&] { return group.idle(); });
    group.leave();
  }
  const auto lock = linger([&] { return group.has_left(); });
  left_registered = proxy().close(group);
}

bool GinDriver::advance() {
  const std::unique_lock own(mutex_, std::try_to_lock);
  auto lock = own ? engine_.try_enter() : std::unique_lock<ProgressLock>();
  if (!lock) return true;
  const bool busy = proxy().advance();
  if (proxy().must_halt()) {
    lock.unlock();
    const auto exclusive = engine_.enter();
    proxy().halt();
  }
  advanced_.store(read_clock(), std::memory_order_relaxed);
  return busy;
}

void GinDriver::progress() {
  called_.store(true, std::memory_order_relaxed);
  if (proxy().has_posts() || read_clock() - advanced_.load(std::memory_order_relaxed) >= kRest) advance();
}

// A put needs its target's CPU, but NCCL's host-side proxy calls the plugin only for puts of its own.
// Connecting can block, so that is done here too.
void GinDriver::help() noexcept {
  for (Time busy_at = read_clock(); !stopping_;) {
    Duration nap = kHelperNap;
    try {
      if (proxy().connecting()) {
        const Locks locks = enter();
        proxy().progress();
        proxy().connect();
        nap = kSetupNap;
      } else if (!called_.exchange(false, std::memory_order_relaxed)) {
        if (advance()) busy_at = read_clock();
        const Duration idle = read_clock() - busy_at;
        nap = proxy().connecting() || idle < kHelperSpin ? Duration() : std::min(idle / 8, kHelperNap);
      }
    } catch (const std::exception& error) {
      log::write(error);
      nap = 1s;
    }
    if (nap == Duration())
      std::this_thread::yield();
    else
      std::this_thread::sleep_for(nap);
  }
}

}  // namespace braid::abi
