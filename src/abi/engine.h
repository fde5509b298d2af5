#pragma once

#include <map>

#include "abi/observers.h"
#include "base/progress_lock.h"
#include "control/control_thread.h"
#include "core/session/device_context.h"
#include "host/network.h"

namespace braid::abi {

/// What an engine's transport and control links use. It is a base, so that it outlives them.
struct EngineResources {
  std::shared_ptr<control::ControlThread> control_thread;
  std::unique_ptr<ProgressLock> progress_lock = std::make_unique<ProgressLock>();
};

/// A device context on a real machine: it adds the lock, the clock and the control thread's visits that the core does
/// without. Any thread may call it. The data calls never wait for the lock; they report "not yet".
class Engine final : EngineResources, DeviceContext, control::ControlThread::Client {
 public:
  /// The engine's lock for all but data calls. Taking it sets the clock, and leaving it sends the control messages.
  class Exclusive {
   public:
    explicit Exclusive(Engine& engine) : engine_(engine) {}
    void lock();
    bool try_lock();
    bool try_lock_for(Duration patience);
    void unlock();

   private:
    Engine& engine_;
  };

  static std::unique_ptr<Engine> open(const host::Network& network, const host::Device& device, int traffic_class,
                                      Protocols protocols, std::string rules, const Observation& observation,
                                      std::shared_ptr<control::ControlThread> control_thread);
  ~Engine() override;

  static Engine& of(Listener& listener) { return static_cast<Engine&>(*listener.context); }
  static Engine& of(Connection& connection) { return static_cast<Engine&>(DeviceContext::of(connection)); }

  Listener& listen(void* handle, const void* owner = nullptr);
  Sender* connect(const void* handle, const void* owner);
  Receiver* accept(Listener& listener);
  void close(Listener& listener);
  void close(Connection& connection);
  /// Whether no listener or connection is open, or being made. It does not wait for the lock, which an abort may hold.
  bool unused() const { return unused_; }
  /// Closes whatever is still open, and ends its registrations. What was sent stays on its way.
  /// Given an owner, it closes only that communicator's listeners and connections.
  void close_all(const void* owner = nullptr);

  /// What ending it now would lose.
  struct Backlog {
    bool messages = false;  ///< Some were reported sent, and may not have arrived.
    bool packets = false;   ///< Some control messages are unacknowledged.
    bool aborted = false;
  };
  /// Leaves progress to the control thread. An engine that stays locked is given up, with a warning.
  Backlog backlog_at_exit();
  /// Makes progress first.
  Backlog backlog();
  void report_undelivered(const char* cause);
  void flush_trace() { observers_.flush_trace(); }

  Region& register_memory(Connection& connection, const Memory& memory);
  void deregister(Connection& connection, Region& region);

  Request* send(Sender& sender, std::span<std::byte> message, int tag, const Region* region, void* profiled);
  Request* receive(Receiver& receiver, std::span<const Receiver::Posted> group);
  bool test(Request& request, int* sizes);

  /// For a layer above the context, which must hold the lock. The data path only tries for it.
  DeviceContext& context() { return *this; }
  std::unique_lock<Exclusive> enter() { return std::unique_lock(exclusive_); }
  std::unique_lock<ProgressLock> try_enter() {
    std::unique_lock lock(lock_, std::try_to_lock);
    if (lock) set_time(read_clock());
    return lock;
  }

 private:
  using Regions = std::map<const Region*, std::unique_ptr<Region>>;

  Engine(EngineResources resources, Identity identity, const Config& config, bool direct,
         std::unique_ptr<Transport> transport, std::unique_ptr<Control> links, const Observation& observation);
  void announce_end();
  Duration visit() noexcept override;
  void begin_steps() override;
  bool pause() override;
  control::ContextLinks& links() const { return static_cast<control::ContextLinks&>(control()); }
  /// These need the lock.
  Duration serve_or_give_up() noexcept;
  void give_up() noexcept;
  bool flush_by_runtime(const std::byte* byte) override;
  void raise_shortage() const override;
  /// Runs a step of set-up or closing under the lock.
  template <class Step>
  decltype(auto) locked(std::unique_lock<Exclusive> lock, Step step);
  template <class End, class Post>
  Request* post(End& end, Post attempt);
  void end_burst(Connection& connection);
  [[gnu::always_inline]] inline bool advance(Request& request, int* sizes);

  ProgressLock& lock_ = *progress_lock;
  Exclusive exclusive_{*this};
  Time serve_until_{};
  bool just_posted_ = false;
  bool sends_singly_ = false;  ///< The last burst with a send had only one.
  size_t burst_sends_ = 0;
  bool stuck_at_exit_ = false;
  std::atomic<bool> unused_ = true;
  std::optional<Time> burst_began_;  ///< Time of the first post since the last poll.
  bool direct_;                      ///< See NicFacts. The GPU's runtime knows nothing of that link.
  // Made in advance, as there may be no memory for them when they are needed.
  Error destroyed_;
  Error broken_;
  braid_nccl_profiler profiler_;
  Observers observers_;
  std::map<const Connection*, Regions> regions_;
};

/// By device and traffic class. Entries move between these without allocating.
using Engines = std::multimap<std::pair<int, int>, std::unique_ptr<Engine>>;

}  // namespace braid::abi
