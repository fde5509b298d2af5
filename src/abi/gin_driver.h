#pragma once

#include <thread>

#include "abi/plugin.h"
#include "gin/submit_queue.h"

namespace braid::abi {

/// A proxy on a real machine: it adds a context, its lock, the waits that NCCL expects, and a thread for the times when
/// NCCL calls nothing. Any thread may call it.
class GinDriver {
 public:
  GinDriver(uint64_t communicator, int device);
  ~GinDriver();
  GinDriver(const GinDriver&) = delete;
  GinDriver& operator=(const GinDriver&) = delete;

  gin::Proxy& proxy() { return *proxy_; }
  Engine& engine() { return engine_; }

  /// Waits until its neighbours have joined. Once the group has taken the listener over, that is null.
  gin::Group& join(Listener*& listener, std::vector<Handle> handles, uint32_t rank);
  gin::Window& register_window(gin::Group& group, const Memory& memory, bool never_reset);
  /// These three first give open transfers a moment to end. An abort fails the proxy.
  void deregister(gin::Group& group, gin::Window& window);
  void release(gin::SubmitQueue& submitter);
  void close(gin::Group& group);

  /// The data path. It never waits for the lock.
  void progress();

 private:
  struct Finalizer {
    void operator()(Context* context) const { Plugin::get().finalize(context); }
  };

  /// The engine lets data calls in while it blocks, so the proxy needs a lock of its own.
  struct Locks {
    std::unique_lock<PriorityMutex> proxy;
    std::unique_lock<Engine::Exclusive> engine;
  };

  Locks enter() { return {std::unique_lock(mutex_), engine_.enter()}; }
  template <class Condition>
  Locks linger(Condition over);
  bool advance();
  void help() noexcept;

  std::unique_ptr<Context, Finalizer> context_;
  Engine& engine_;
  std::optional<gin::Proxy> proxy_;
  PriorityMutex mutex_;
  std::mutex registering_;
  std::atomic<Time> advanced_{};
  std::atomic<bool> called_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread helper_;
};

}  // namespace braid::abi
