#include "host/network.h"

#include <dlfcn.h>

#include <algorithm>

#include "base/error.h"
#include "host/machine.h"
#include "host/nic_choice.h"

namespace braid::host {
namespace {

constexpr BackendName kBackends[] = {
    {"cxi", ""}, {"efa", ""}, {"mrc", ""}, {"ib", ""}, {"tcp", "libbraid-ofi.so"}, {"ofi", ""},
};

/// Two CPUs are left for the application and NCCL's progress thread, and half the rest for other ranks.
size_t worker_count(const Settings& settings) {
  constexpr size_t kMostWorkers = 6;
  return settings.workers.value_or(std::min((std::max<size_t>(usable_cpus(), 2) - 2) / 2, kMostWorkers));
}

}  // namespace

std::span<const BackendName> backend_names() { return kBackends; }

std::unique_ptr<Backend> open_backend(const BackendName& backend, const std::string& folder, const Settings& settings) {
  if (backend.module.empty()) throw Error(Fault::usage, "not part of braid {}", PACKAGE_VERSION);
  const std::string file = formatted("{}/{}", folder, backend.module);
  // Never unloaded: a fabric's libraries take long to start, and may have left handlers behind.
  void* library = ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  const auto* module = library != nullptr ? static_cast<const Module*>(::dlsym(library, "braid_module")) : nullptr;
  if (module == nullptr) throw Error(Fault::system, "{}; install it, or put it on LD_LIBRARY_PATH", ::dlerror());
  if (std::string_view(module->version) != PACKAGE_VERSION)
    throw Error(Fault::system, "{} is from braid {}, not {}; install braid again", file, module->version,
                PACKAGE_VERSION);

  BackendOptions options{.workers = worker_count(settings), .worker_spin = Duration(*settings.worker_spin_ns)};
  if (!settings.mover.empty()) options.mover = settings.mover == "write" ? Mover::write : Mover::tagged;
  if (!settings.socket_family.empty()) options.ipv4 = settings.socket_family == "AF_INET";
  return module->open(options);
}

Device make_device(std::vector<Nic> nics) {
  Device device{.nics = std::move(nics)};
  for (const Nic& nic : device.nics) {
    const NicFacts facts = nic_facts(nic.name);
    if (device.name.empty()) device.pci_path = facts.pci_path;
    device.name += (device.name.empty() ? "" : "+") + nic.name;
    device.megabits += facts.megabits;
  }
  return device;
}

Network::Network(const Settings& settings, const std::string& module_folder)
    : workers(worker_count(settings)), settings_(settings) {
  if (*settings.path_timeout_ns > *settings.peer_timeout_ns)
    throw Error(Fault::usage, "BRAID_PATH_TIMEOUT is {:g}s, which is above BRAID_PEER_TIMEOUT, {:g}s; lower it",
                seconds(Duration(*settings.path_timeout_ns)), seconds(Duration(*settings.peer_timeout_ns)));
  std::string reasons;
  for (const BackendName& candidate : backend_names()) {
    if (settings.backend.empty() ? candidate.module.empty() : candidate.name != settings.backend) continue;
    try {
      backend = open_backend(candidate, module_folder, settings);
      backend_name = candidate.name;
      break;
    } catch (const Error& error) {
      reasons += formatted(" ({}: {})", candidate.name, error.what());
    }
  }
  if (!backend && settings.backend.empty())
    throw Error(Fault::system, "{} has no usable back end{}", host_name(), reasons);
  if (!backend)
    throw Error(Fault::usage, "BRAID_BACKEND={} is not usable on {}{}; `braid info` lists those that are",
                settings.backend, host_name(), reasons);
  NicGroups groups = choose_nics(backend->nics(), settings);
  if (settings.nics.empty()) groups = join_cards(groups, [](const Nic& nic) { return nic_facts(nic.name).pci_path; });
  for (std::vector<Nic>& nics : groups) devices.push_back(make_device(std::move(nics)));
}

// Large chunks cost the least, but small ones can be spread over workers and NICs.
uint32_t Network::chunk_bytes_of(const Device& device) const {
  const bool spread = workers > 0 || device.nics.size() > 1;
  return static_cast<uint32_t>(settings_.chunk_bytes.value_or(spread ? 256 << 10 : 1 << 20));
}

// Eager messages all travel by one NIC.
Tuning Network::tuning_of(const Device& device) const {
  return {.paths_per_pair = settings_.paths.value_or(std::max<size_t>(workers, 2)),
          .eager_bytes = settings_.eager_bytes.value_or(device.nics.size() > 1 ? 16 << 10 : kMaxEagerBytes),
          .path_timeout = Duration(*settings_.path_timeout_ns),
          .peer_timeout = Duration(*settings_.peer_timeout_ns)};
}

std::vector<Nic> Network::standbys_of(const Device& device) const {
  std::vector<Nic> all;
  for (const Device& other : devices) all.insert(all.end(), other.nics.begin(), other.nics.end());
  return choose_standbys(all, device.nics);
}

}  // namespace braid::host
