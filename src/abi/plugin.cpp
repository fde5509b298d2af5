#include "abi/plugin.h"

#include <dlfcn.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/aliases.h"
#include "base/lasting.h"
#include "base/log.h"

namespace braid::abi {
namespace {

// Grouped, as NCCL cuts a line at about 1 KiB.
void log_exports(const std::vector<Export>& exports) {
  std::string set;
  std::string kept;
  for (const Export& one : exports) (one.by_braid ? set : kept) += formatted(" {}={:.80}", one.name, one.value);
  if (!exports.empty())
    log::info("set by braid:{}; from the environment:{}", set.empty() ? " none" : set, kept.empty() ? " none" : kept);
}

}  // namespace

/// Frees the state when the library is unloaded. While anything is open the library is pinned, so this is then the
/// process exiting, with NCCL's threads perhaps still calling, and the state must stay.
struct Unloader {
  ~Unloader() {
    Plugin& plugin = Plugin::get();
    const std::unique_lock lock(plugin.mutex_, std::try_to_lock);
    if (!lock) return;
    plugin.flush_traces();
    if (plugin.pin_ != nullptr) return;
    std::exchange(plugin.observation_, {.station = plugin.observation_.station});
    plugin.devices_ = decltype(plugin.devices_)();
    plugin.guard_.reset();
    std::exchange(plugin.shared_.tuning, {});  // Assigning would keep a string's memory.
    plugin.network_.reset();
    plugin.attendant_.reset();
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
  if (!network_) open_network(caller);
  // Each time, as a program may change NCCL_PROTO between communicators.
  guard_->export_list();
  context.protocols = guard_->allowed(caller.version);
  context.tuning = TunerGuard::of_job();
  // NCCL connects before it starts the tuner, so a peer's refusal would come first, and lack the cause.
  if (const std::string error = context.tuning.error(); !error.empty()) log::warn("{}", error);
  if (const auto early = context.tuning.export_early_connections()) log_exports({*early});
}

void Plugin::open_network(const Caller& caller) {
  const Environment environment = read_environment();
  for (const std::string& warning : misspelt_settings(environment)) log::warn("{}", warning);
  if (const auto unused = unused_aliases(environment); !unused.empty())
    log::info("unused settings of aws-ofi-nccl: {}", fmt::join(unused, ", "));
  const Settings settings = parse_settings(environment);
  observation_.launch = host::launch_of(environment);
  observation_.stats = settings.stats == 1;
  observation_.trace = {settings.trace_folder, settings.trace_bytes.value_or(0)};
  observation_.trace.prepare();
  try {
    network_ = std::make_unique<host::Network>(settings, own_folder());
  } catch (const Error& error) {
    throw Error(error.fault(), "{}", blame_alias(error.what(), environment));
  }
  for (const std::string& warning : network_->warnings) log::warn("{}", warning);
  guard_.emplace(network_->backend->protocols(), network_->backend_name, settings);
  std::vector<Export> exports = network_->backend->exports();
  if (const auto list = guard_->export_list()) exports.push_back(*list);
  log_exports(exports);
  std::string names;
  for (const host::Device& device : network_->devices) {
    names += formatted(" [{}]{}:{}", devices_.size(), device.name, to_text(device.nics.front().ip));
    devices_.push_back(std::make_unique<DeviceEntry>(DeviceEntry{device, {static_cast<int>(devices_.size())}}));
  }
  log::info("version {} on {} ({}), {} workers, {} paths, devices{}", PACKAGE_VERSION, network_->backend_name,
            network_->backend->description(), network_->backend->workers(),
            network_->usual_plan().tuning.paths_per_pair, names);
  forgets_devices_ = caller.unloads_plugin() && !environment.contains("NCCL_NET_PLUGIN_REF_COUNT");
  if (forgets_devices_ && caller.forgets_plugin_name()) take_default_name(caller);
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
  if (const int traffic_class = fresh.traffic_class; traffic_class < BRAID_NET_UNSET || traffic_class > UINT8_MAX)
    throw Error(Fault::argument, "the communicator's traffic class is {}; set it to 0 to 255, or leave it unset",
                traffic_class);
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
  Context& context =
      contexts_.emplace_back(Context{net != contexts_.end() ? net->traffic_class : BRAID_NET_UNSET, communicator});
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
  auto engines = std::exchange(found->engines, {});
  lock.unlock();
  engines.clear();
  lock.lock();
  contexts_.erase(found);
  // NCCL takes all that it finds next for physical devices, and its unload may not be the library's last.
  if (contexts_.empty() && forgets_devices_) devices_.resize(network_->devices.size());
  update_pin();
}

// No thread may outlive the library, and on abort NCCL unloads it without closing everything.
void Plugin::update_pin() {
  const bool in_use = !contexts_.empty() || !shared_.engines.empty();
  if (in_use && pin_ == nullptr) pin_ = ::dlopen(own_library().c_str(), RTLD_NOW | RTLD_NOLOAD);
  if (!in_use && pin_ != nullptr) ::dlclose(std::exchange(pin_, nullptr));
}

// Many jobs exit without destroying their communicators.
void Plugin::flush_traces() {
  for (const auto& [key, engine] : shared_.engines) engine->flush_trace();
  for (const Context& context : contexts_)
    for (const auto& [key, engine] : context.engines) engine->flush_trace();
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

  for (size_t i = network_->devices.size(); i < devices_.size(); ++i)
    if (std::ranges::equal(devices_[i]->members, members)) return static_cast<int>(i);
  // NCCL asks unbidden, and takes a refusal well.
  if (const std::string objection = network_->objection_to_joining(nics); !objection.empty()) {
    log::info("not joining NICs: {}", objection);
    throw Error(Fault::usage, "");
  }
  DeviceEntry entry{network_->make_device(std::move(nics)), {members.begin(), members.end()}};
  // NCCL would file this one where it never looks, and be left with no NIC.
  if (called_by_nccl_ && members.size() > 1 && entry.device.facts.pci_path.empty()) {
    log::info("not joining {}, which have no PCI path; BRAID_NICS={} does", entry.device.name, entry.device.name);
    throw Error(Fault::usage, "");
  }
  // NCCL keys its topology by name, and some releases ask for a device of one member.
  while (std::ranges::any_of(devices_, [&](const auto& other) { return other->device.name == entry.device.name; }))
    entry.device.name += '+';
  devices_.push_back(std::make_unique<DeviceEntry>(std::move(entry)));
  return static_cast<int>(devices_.size()) - 1;
}

Engine& Plugin::engine(Context* context, int device, int traffic_class) {
  const host::Device& chosen = checked_device(device).device;
  const std::pair key{device, context != nullptr ? context->traffic_class : traffic_class};
  Context& owner = context != nullptr ? *context : shared_;
  auto& engines = owner.engines;
  if (const auto found = engines.find(key); found != engines.end()) return *found->second;

  auto attendant = attendant_.lock();
  if (!attendant) attendant_ = attendant = std::make_shared<control::Attendant>();
  Observation observation = observation_;
  ++observation_.station;
  observation.communicator = owner.communicator;
  observation.profiler = profiler_may_listen() ? owner.profiler : nullptr;
  auto opened =
      Engine::open(*network_, chosen, key.second, owner.protocols, owner.tuning.rules(), observation, attendant);
  Engine& engine = *engines.emplace(key, std::move(opened)).first->second;
  update_pin();
  return engine;
}

void Plugin::drop_unused_engines() {
  std::erase_if(shared_.engines, [](const auto& entry) { return entry.second->unused(); });
  update_pin();
}

Listener& Plugin::listen(Context* context, int device, void* handle) {
  const std::lock_guard lock(mutex_);
  return engine(context, device, BRAID_NET_UNSET).listen(handle);
}

Sender* Plugin::connect(Context* context, int device, int traffic_class, const void* handle) {
  const std::lock_guard lock(mutex_);
  try {
    return engine(context, device, traffic_class).connect(handle);
  } catch (...) {
    drop_unused_engines();
    throw;
  }
}

}  // namespace braid::abi
