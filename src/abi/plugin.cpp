#include "abi/plugin.h"

#include <dlfcn.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "abi/device_names.h"
#include "abi/linger.h"
#include "base/lasting.h"
#include "base/log.h"

namespace braid::abi {
namespace {

/// How long the exit waits for another thread to leave the plugin.
constexpr std::chrono::seconds kLongestCall(1);
constexpr int kFirstWithCostTable = 22200;

// The variables are grouped by origin to keep the line short, because NCCL cuts it at about 1 KiB.
void log_exports(const std::vector<Export>& exports) {
  std::string set;
  std::string kept;
  for (const Export& one : exports) (one.by_braid ? set : kept) += formatted(" {}={:.80}", one.name, one.value);
  if (!exports.empty())
    log::info("set by braid:{}; from the environment:{}", set.empty() ? " none" : set, kept.empty() ? " none" : kept);
}

std::string_view why_no_tuner(const Caller& caller, bool missed) {
  // With a name, NCCL loads the tuner for rules, which reaches the built-in one by itself.
  if (!variable("NCCL_TUNER_PLUGIN").empty()) return {};
  if (caller.closes_plugin_with_tuner()) return "NCCL 2.26 to 2.27.5 without NCCL_TUNER_PLUGIN=braid";
  return missed && caller.version != 0 ? "a first communicator on another network" : "";
}

/// NCCL takes any number, and hands the NIC a byte of it.
int usable_class(int given) {
  if (given >= BRAID_NET_UNSET && given <= UINT8_MAX) return given;
  log::warn("the communicator's traffic class is {}, and counts as {}; set it to 0 to 255, or leave it unset", given,
            given & UINT8_MAX);
  return given & UINT8_MAX;
}

}  // namespace

template <class Visitor>
void Plugin::for_each_group(Visitor visit) {
  visit(shared_.engines);
  for (const Context& context : contexts_) visit(context.engines);
  for (const Context& pool : pools_) visit(pool.engines);
  visit(lingering_);
}

/// Frees the state when the library is unloaded. While anything is open the library is pinned, so this is then the
/// process exiting, with NCCL's threads perhaps still calling, and the state must stay.
struct Unloader {
  ~Unloader() {
    Plugin& plugin = Plugin::get();
    if (plugin.process_ != 0 && plugin.process_ != ::getpid()) return;
    const Time began = read_clock();
    std::unique_lock lock(plugin.mutex_, std::chrono::system_clock::now() + kLongestCall);
    // Engines that another thread is ending come back to the plugin if they must linger.
    while (lock && plugin.closers_ > 0 && read_clock() - began < kLongestLinger + kLongestCall) {
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      (void)lock.try_lock_until(std::chrono::system_clock::now() + kLongestCall);
    }
    if (!lock) return;
    // Many jobs exit without destroying their communicators.
    plugin.for_each_group([&](const Engines& engines) {
      linger_at_exit(engines, began);
      for (const auto& [key, engine] : engines) engine->flush_trace();
    });
    if (plugin.pin_ != nullptr) return;
    std::exchange(plugin.observation_, {.station = plugin.observation_.station});
    plugin.devices_ = decltype(plugin.devices_)();
    plugin.guard_.reset();
    std::exchange(plugin.tuning_, {});
    std::exchange(plugin.shared_.tuning, {});  // Assigning would keep a string's memory.
    plugin.network_.reset();
    plugin.control_thread_.reset();
  }
};

Plugin& Plugin::get() {
  static const Unloader unloader;
  return lasting<Plugin>();
}

void Plugin::start(braid_nccl_logger logger, Context& context) {
  const Caller caller = Caller::owning(logger);
  log_to(logger, caller);
  called_by_nccl_ = caller.version != 0;
  const bool opening = !network_;
  if (opening) open_network(caller);
  // This is read for each communicator, since a program may change NCCL_PROTO between them.
  const ProtocolGuard::Result guarded = guard_->apply(caller.version);
  for (const std::string& warning : guarded.warnings) log::warn("{}", warning);
  if (opening) log_opening(guarded);
  context.protocols = guarded.allowed;
  context.may_borrow = caller.may_finalize_early();
  context.tuning = TunerGuard::of_job(tuning_.departure);
  // NCCL connects before it starts the tuner, so a peer's refusal would come first, and lack the cause.
  if (const std::string error = context.tuning.error(); !error.empty()) log::warn("{}", error);
  if (const auto early = context.tuning.export_early_connections()) log_exports({*early});
}

void Plugin::open_network(const Caller& caller) {
  const Environment environment = read_environment();
  for (const std::string& warning : misspelt_settings(environment)) log::warn("{}", warning);
  const Settings settings = parse_settings(environment);
  for (const std::string& warning : settings.warnings) log::warn("{}", warning);
  observation_.launch = host::launch_of(environment);
  observation_.stats = settings.stats == 1;
  observation_.trace = {settings.trace_folder, settings.trace_bytes.value_or(0)};
  observation_.trace.prepare();
  auto network = std::make_unique<host::Network>(settings, own_folder());
  for (const std::string& warning : network->warnings) log::warn("{}", warning);
  if (const auto unused = unused_settings(environment, network->on_verbs()); !unused.empty())
    log::info("network settings that braid does not use: {}", fmt::join(unused, ", "));
  guard_.emplace(*network, settings);
  name_suffix_ = name_suffix_for(caller, *network);
  tuning_ = {*network, settings, caller.rccl, why_no_tuner(caller, tuner_offer_ == TunerOffer::kMissed)};
  devices_.clear();
  for (const host::Device& device : network->devices) add_device(device, {static_cast<int>(devices_.size())});
  // Any other caller measures or checks the devices as they are, and an older NCCL cannot use the built-in tuner.
  if (caller.version >= kFirstWithCostTable) add_lanes();
  unmerged_devices_ = devices_.size();
  forgets_devices_ = caller.unloads_plugin() && !environment.contains("NCCL_NET_PLUGIN_REF_COUNT");
  if (forgets_devices_ && caller.forgets_plugin_name()) take_default_name(caller);
  // This comes last, so that after a failed init the next one starts from the beginning.
  network_ = std::move(network);
  tuner_offer_ = tuning_.builtin_tuner ? TunerOffer::kMade : TunerOffer::kWithheld;
}

bool Plugin::offers_tuner() {
  TunerOffer offer = TunerOffer::kUndecided;
  tuner_offer_.compare_exchange_strong(offer, TunerOffer::kMissed);
  return offer == TunerOffer::kMade;
}

std::unique_ptr<tuner::Builtin> Plugin::make_tuner(std::optional<uint64_t> communicator, size_t ranks, size_t nodes) {
  const std::lock_guard lock(mutex_);
  if (communicator && std::ranges::count(contexts_, *communicator, &Context::communicator) == 0) return nullptr;
  return std::make_unique<tuner::Builtin>(ranks, nodes, tuning_.sets_channels);
}

void Plugin::log_opening(const ProtocolGuard::Result& guarded) const {
  std::vector<Export> exports = network_->backend->exports();
  exports.insert(exports.end(), guarded.exports.begin(), guarded.exports.end());
  if (called_by_nccl_) std::ranges::copy(tuning_.export_for_nccl(), std::back_inserter(exports));
  log_exports(exports);
  std::string names;
  for (size_t number = 0; number < network_->devices.size(); ++number)
    names += formatted(" [{}]{}:{}", number, devices_[number]->name, to_text(devices_[number]->device.nics.front().ip));
  log::info("version {} on {} ({}), {} workers, {} paths, devices{}", PACKAGE_VERSION, network_->backend_name,
            network_->backend->description(), network_->backend->workers(),
            network_->usual_plan().config.paths_per_pair, names);
  if (const std::string advice = network_->advice_on_standbys(guarded.allowed); !advice.empty())
    log::info("{}", advice);
}

void Plugin::add_device(host::Device device, std::vector<int> members) {
  std::string name = device.name + std::string(name_suffix_);
  // NCCL keys its topology by name, and some releases ask for a device of one member.
  while (std::ranges::any_of(devices_, [&](const auto& other) { return other->name == name; })) name += '+';
  device.facts.latency_us += tuning_.latency_us;
  devices_.push_back(
      std::make_unique<DeviceEntry>(DeviceEntry{std::move(device), std::move(members), std::move(name)}));
}

// NCCL counts only the fastest devices when it gives channels to send and receive, and before 2.30 ranks that count
// differently hang. A lane claims to be a little slower, so it adds channels only to collectives, where ranks agree.
void Plugin::add_lanes() {
  while (devices_.size() < tuning_.lanes) {
    host::Device lane = devices_.front()->device;
    --lane.facts.megabits;
    const int number = static_cast<int>(devices_.size());
    const std::string name = formatted("{}.lane{}", lane.name, number);
    devices_.push_back(std::make_unique<DeviceEntry>(DeviceEntry{std::move(lane), {number}, name, 0}));
  }
}

// The loader matches a name against libraries already loaded before it searches, so NCCL will get this one, which leads
// back here.
void Plugin::take_default_name(const Caller& caller) {
  const auto file = own_folder() / "braid/default" / (caller.rccl ? "librccl-net.so" : "libnccl-net.so");
  holds_default_name_ = holds_default_name_ || ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL) != nullptr;
}

Context& Plugin::init(braid_nccl_logger logger, Context fresh) {
  const std::lock_guard lock(mutex_);
  start(logger, fresh);
  fresh.may_pool = true;
  fresh.traffic_class = usable_class(fresh.traffic_class);
  end_delivered(lingering_);
  Context& context = contexts_.emplace_back(std::move(fresh));
  update_pin();
  return context;
}

void Plugin::init_shared(braid_nccl_logger logger) {
  const std::lock_guard lock(mutex_);
  start(logger, shared_);
}

void Plugin::open(braid_nccl_logger logger) {
  const std::lock_guard lock(mutex_);
  if (!network_) start(logger, shared_);
}

Context& Plugin::add_context_beside(uint64_t communicator) {
  const std::lock_guard lock(mutex_);
  const auto net = std::ranges::find(contexts_, communicator, &Context::communicator);
  // Only a signal tells the GPU that a put has landed, so any NIC is safe as a standby.
  Context& context =
      contexts_.emplace_back(Context{.traffic_class = net != contexts_.end() ? net->traffic_class : BRAID_NET_UNSET,
                                     .communicator = communicator,
                                     .protocols = kSimple});
  update_pin();
  return context;
}

Engine& Plugin::engine_of(Context& context, int device) {
  const std::lock_guard lock(mutex_);
  return engine(&context, device, BRAID_NET_UNSET);
}

void Plugin::finalize(Context* context) {
  std::unique_lock lock(mutex_);
  // Some releases finalize after a failed init, with whatever the pointer held.
  const auto found = std::ranges::find_if(contexts_, [&](const Context& open) { return &open == context; });
  if (found == contexts_.end()) return;
  found->finalized = true;
  end_finalized_contexts(lock);
  end_unused_engines(lock);
  // NCCL takes all that it finds next for physical devices, and its unload may not be the library's last.
  if (contexts_.empty() && forgets_devices_) devices_.resize(unmerged_devices_);
  update_pin();
}

// No thread may outlive the library, and on abort NCCL unloads it without closing everything.
void Plugin::update_pin() {
  const bool in_use =
      !contexts_.empty() || !shared_.engines.empty() || !pools_.empty() || !lingering_.empty() || closers_ > 0;
  if (in_use && pin_ == nullptr) pin_ = ::dlopen(own_library(), RTLD_NOW | RTLD_NOLOAD);
  if (!in_use && pin_ != nullptr) ::dlclose(std::exchange(pin_, nullptr));
}

int Plugin::device_count() {
  const std::lock_guard lock(mutex_);
  return static_cast<int>(devices_.size());
}

int Plugin::own_device_count() {
  const std::lock_guard lock(mutex_);
  return static_cast<int>(network_->devices.size());
}

const DeviceEntry& Plugin::checked_device(int number) const {
  if (number < 0 || static_cast<size_t>(number) >= devices_.size())
    throw Error(Fault::argument, "there is no device {}; `braid info` lists the {} that there are", number,
                devices_.size());
  return *devices_[number];
}

const DeviceEntry& Plugin::device(int number) {
  const std::lock_guard lock(mutex_);
  return checked_device(number);
}

int Plugin::join_devices(std::span<const int> members) {
  const std::lock_guard lock(mutex_);
  // NCCL asks to merge NICs by default, and carries on if the plugin refuses.
  if (members.size() > 1 &&
      std::ranges::any_of(members, [&](int one) { return checked_device(one).lane_of.has_value(); }))
    throw Error(Fault::usage, "");
  std::vector<Nic> nics;
  for (const int member : members) {
    for (const Nic& nic : checked_device(member).device.nics) {
      if (std::ranges::count(nics, nic.name, &Nic::name) > 0)
        throw Error(Fault::argument, "cannot join {} with itself; check NCCL_NET_FORCE_MERGE", nic.name);
      nics.push_back(nic);
    }
  }
  if (nics.empty() || nics.size() > kMaxNics)
    throw Error(Fault::argument, "cannot join {} NICs into a device, which has 1 to {}; check NCCL_NET_FORCE_MERGE",
                nics.size(), kMaxNics);

  for (size_t i = unmerged_devices_; i < devices_.size(); ++i)
    if (std::ranges::equal(devices_[i]->members, members)) return static_cast<int>(i);
  if (const std::string objection = network_->objection_to_joining(nics); !objection.empty()) {
    log::info("not joining NICs: {}", objection);
    throw Error(Fault::usage, "");
  }
  host::Device joined = network_->make_device(std::move(nics));
  // NCCL leaves a merged device with no PCI path out of its topology, and would then have no NIC.
  if (called_by_nccl_ && members.size() > 1 && joined.facts.pci_path.empty()) {
    log::info("not joining {}, which have no PCI path; BRAID_NICS={} does", joined.name, joined.name);
    throw Error(Fault::usage, "");
  }
  add_device(std::move(joined), {members.begin(), members.end()});
  return static_cast<int>(devices_.size()) - 1;
}

Context& Plugin::owner_of_new_engine(Context& context, int device) {
  if (context.pool != nullptr) return *context.pool;
  const auto uses_device = [&](const Context& other) {
    return std::ranges::any_of(other.engines, [&](const auto& entry) { return entry.first.first == device; });
  };
  const size_t most = network_->backend->plan(devices_[device]->device.nics).most_transports;
  if (!context.may_pool || most == SIZE_MAX ||
      static_cast<size_t>(std::ranges::count_if(contexts_, uses_device)) < most)
    return context;
  auto pool = std::ranges::find_if(pools_, [&](const Context& other) {
    return other.protocols == context.protocols && other.tuning.rules() == context.tuning.rules();
  });
  if (pool == pools_.end()) {
    log::info("{} communicators have endpoints of their own on {}, so further ones share theirs", most,
              devices_[device]->name);
    pool =
        pools_.insert(pool, {.profiler = context.profiler, .protocols = context.protocols, .tuning = context.tuning});
  }
  return *(context.pool = &*pool);
}

Engine& Plugin::engine(Context* context, int device, int traffic_class) {
  device = checked_device(device).lane_of.value_or(device);
  const host::Device& chosen = checked_device(device).device;
  const std::pair key{device, context != nullptr ? context->traffic_class : traffic_class};
  Context& caller = context != nullptr ? *context : shared_;
  Context& owner = caller.engines.contains(key) ? caller : owner_of_new_engine(caller, device);
  // If the caller's release is unknown, a context counts as a borrower only while it is itself unused.
  caller.may_borrow &= called_by_nccl_;
  auto& engines = owner.engines;
  if (const auto found = engines.find(key); found != engines.end()) return *found->second;

  auto control_thread = control_thread_.lock();
  if (!control_thread)
    control_thread_ = control_thread =
        std::make_shared<control::ControlThread>(network_->usual_plan().config.peer_timeout, network_->ports());
  Observation observation = observation_;
  ++observation_.station;
  observation.communicator = owner.communicator;
  observation.profiler = profiler_may_listen() ? owner.profiler : nullptr;
  auto opened =
      Engine::open(*network_, chosen, key.second, owner.protocols, owner.tuning.rules(), observation, control_thread);
  Engine& engine = *engines.emplace(key, std::move(opened))->second;
  process_ = ::getpid();
  update_pin();
  return engine;
}

void Plugin::end_engines(Engines engines, std::unique_lock<std::timed_mutex>& lock) {
  ++closers_;
  lock.unlock();
  linger(engines);
  lock.lock();
  --closers_;
  end_delivered(lingering_);
  lingering_.merge(engines);
  update_pin();
}

void Plugin::end_finalized_contexts(std::unique_lock<std::timed_mutex>& lock) {
  Engines ended;
  for (auto next = contexts_.end(); next != contexts_.begin();) {
    Context& context = *--next;
    if (!context.finalized && context.may_borrow) break;
    if (!context.finalized) continue;
    ended.merge(context.engines);
    if (context.pool != nullptr)
      for (const auto& [key, engine] : context.pool->engines)
        despite_no_memory([&, &shared = *engine] { shared.close_all(&context); });
    next = contexts_.erase(next);
  }
  end_engines(std::move(ended), lock);
}

void Plugin::end_unused_engines(std::unique_lock<std::timed_mutex>& lock) {
  Engines unused;
  const auto take_from = [&](Engines& engines) {
    for (auto next = engines.begin(); next != engines.end();)
      if (const auto one = next++; one->second->unused()) unused.insert(engines.extract(one));
  };
  take_from(shared_.engines);
  pools_.remove_if([&](Context& pool) {
    take_from(pool.engines);
    return pool.engines.empty() && std::ranges::count(contexts_, &pool, &Context::pool) == 0;
  });
  for (Context& context : contexts_)
    if (context.finalized) take_from(context.engines);
  if (!unused.empty()) end_engines(std::move(unused), lock);
}

Listener& Plugin::listen(Context* context, int device, void* handle) {
  const std::lock_guard lock(mutex_);
  return engine(context, device, BRAID_NET_UNSET).listen(handle, context);
}

Sender* Plugin::connect(Context* context, int device, int traffic_class, const void* handle) {
  std::unique_lock lock(mutex_);
  try {
    return engine(context, device, traffic_class).connect(handle, context);
  } catch (...) {
    end_unused_engines(lock);
    throw;
  }
}

}  // namespace braid::abi
