#pragma once

#include <unistd.h>

#include <list>
#include <map>
#include <mutex>

#include "abi/caller.h"
#include "abi/engine.h"
#include "abi/network_tuning.h"
#include "abi/protocol_guard.h"
#include "abi/tuner_guard.h"
#include "tuner/builtin.h"

namespace braid::abi {

/// One communicator's share of the plugin. Tables before v11 have one for the whole process.
struct Context {
  int traffic_class = BRAID_NET_UNSET;
  uint64_t communicator = 0;
  braid_nccl_profiler profiler = nullptr;
  Protocols protocols = kAllProtocols;
  TunerGuard tuning;
  Engines engines;
  bool may_borrow = false;  ///< Its communicator may be using an older context, whether or not that is finalized.
  bool finalized = false;
  bool may_pool = false;
  Context* pool = nullptr;  ///< Lends engines for the devices on which this context has none.
};

struct DeviceEntry {
  host::Device device;
  std::vector<int> members;    ///< The devices that it was made of, or its own number.
  std::string name;            ///< The name that NCCL is given.
  std::optional<int> lane_of;  ///< The device that it shows once more; see NetworkTuning::lanes.
};

/// The process-wide state behind every table: settings, back end, devices and contexts. Not on the data path.
class Plugin {
 public:
  static Plugin& get();

  Context& init(braid_nccl_logger logger, Context fresh);
  void finalize(Context* context);
  /// For tables that have no context. They have no finalize either, so an engine ends with its last comm.
  void init_shared(braid_nccl_logger logger);

  /// For the one-sided tables, which NCCL may load without the net table.
  void open(braid_nccl_logger logger);
  /// A context with that communicator's traffic class, to be finalized like any.
  Context& add_context_beside(uint64_t communicator);
  Engine& engine_of(Context& context, int device);

  /// Whether NCCL should find a tuner in this library. It is asked under the loader's lock, so it can take no other.
  static bool offers_tuner();
  /// The built-in tuner for a communicator, or null if that does not run over braid. Old tables do not tell which it
  /// is.
  std::unique_ptr<tuner::Builtin> make_tuner(std::optional<uint64_t> communicator, size_t ranks, size_t nodes);

  int device_count();
  /// Counts the physical devices, and not their lanes or those that NCCL has merged from them.
  int own_device_count();
  /// The entry never moves.
  const DeviceEntry& device(int number);
  int join_devices(std::span<const int> members);

  /// A null context is the shared one. `traffic_class` counts only there.
  Listener& listen(Context* context, int device, void* handle);
  Sender* connect(Context* context, int device, int traffic_class, const void* handle);
  template <class Comm>
  void close(Comm& comm) {
    // Locked first, or another thread could drop the engine while its regions are still being freed.
    std::unique_lock lock(mutex_);
    Engine::of(comm).close(comm);
    end_unused_engines(lock);
  }

 private:
  friend struct Unloader;

  /// Fills in what the context's ranks must agree on.
  void start(braid_nccl_logger logger, Context& context);
  void open_network(const Caller& caller);
  void log_opening(const ProtocolGuard::Result& guarded) const;
  void take_default_name(const Caller& caller);
  const DeviceEntry& checked_device(int number) const;
  Engine& engine(Context* context, int device, int traffic_class);
  Context& owner_of_new_engine(Context& context, int device);
  /// These three let go of the lock for a while.
  void end_finalized_contexts(std::unique_lock<std::timed_mutex>& lock);
  void end_unused_engines(std::unique_lock<std::timed_mutex>& lock);
  void end_engines(Engines engines, std::unique_lock<std::timed_mutex>& lock);
  void add_device(host::Device device, std::vector<int> members);
  void add_lanes();
  void update_pin();
  template <class Visitor>
  void for_each_group(Visitor visit);

  /// NCCL looks for a tuner once. If its first communicator is on another network, that is before the first `init`.
  enum class TunerOffer { kUndecided, kMissed, kWithheld, kMade };
  static inline std::atomic<TunerOffer> tuner_offer_ = TunerOffer::kUndecided;

  std::timed_mutex mutex_;
  std::unique_ptr<host::Network> network_;
  std::optional<ProtocolGuard> guard_;
  NetworkTuning tuning_;
  Observation observation_;  ///< The part that is the same for all contexts.
  std::vector<std::unique_ptr<DeviceEntry>> devices_;
  size_t unmerged_devices_ = 0;
  std::weak_ptr<control::ControlThread> control_thread_;
  std::list<Context> contexts_;  ///< The oldest first.
  Context shared_;
  /// For communicators that came when a device had no room for another transport. Ranks must agree on protocols and
  /// rules, so there is one for each pair of those.
  std::list<Context> pools_;
  Engines lingering_;               ///< Their communicators are gone, but their last messages have not arrived.
  int closers_ = 0;                 ///< Threads that are ending engines without the lock.
  std::atomic<pid_t> process_ = 0;  ///< The maker of the last engine. A forked child lacks the engines' threads.
  std::string_view name_suffix_;
  void* pin_ = nullptr;
  bool holds_default_name_ = false;
  bool forgets_devices_ = false;
  bool called_by_nccl_ = false;
};

}  // namespace braid::abi
