#include "host/network.h"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "core/handle.h"
#include "host/machine.h"
#include "host/nic_choice.h"

namespace braid::host {
namespace {

using enum BackendName::Kind;

// Starting libfabric is slow and installs signal handlers, so a host without these fabrics is spared it.
bool wants_cxi(const Settings& settings) { return has_slingshot() || lower_case(settings.provider) == "cxi"; }
bool wants_efa(const Settings& settings) { return has_efa() || lower_case(settings.provider) == "efa"; }

// The names are those of packaging/.
constexpr std::string_view kTcpSource = "the package braid-libfabric, or build braid with libfabric";
constexpr std::string_view kRdmSource = "the package braid-libfabric, or build braid with libfabric and hwloc";
constexpr std::string_view kVerbsSource = "the package braid-verbs, or build braid with rdma-core and xxHash";

constexpr BackendName kBackends[] = {
    {"cxi", "libbraid-rdm.so", kRdmSource, rdm, wants_cxi},
    {"efa", "libbraid-rdm.so", kRdmSource, rdm, wants_efa},
    {"mrc", "libbraid-mrc.so", kVerbsSource, verbs, [](const Settings& settings) { return settings.names_mrc(); }},
    {"ib", "libbraid-ib.so", kVerbsSource, verbs, [](const Settings& settings) { return !settings.names_mrc(); }},
    {"tcp", "libbraid-ofi.so", kTcpSource, tcp, [](const Settings&) { return true; }},
    {"ofi", "libbraid-rdm.so", kRdmSource, rdm, [](const Settings& settings) { return !settings.provider.empty(); }},
};

/// Every buffer is registered with each of them. On libfabric each also costs an endpoint, of which a NIC has few.
constexpr size_t kVerbsStandbys = 2;
constexpr size_t kRdmStandbys = 1;

std::string mixture_of(const std::vector<Nic>& nics) {
  const auto other = std::ranges::find(nics, !nics.front().infiniband, &Nic::infiniband);
  if (other == nics.end()) return {};
  return formatted("one of {} and {} is on InfiniBand, and the other on RoCE", nics.front().name, other->name);
}

}  // namespace

std::span<const BackendName> backend_names() { return kBackends; }

std::unique_ptr<Backend> open_backend(const BackendName& backend, const std::string& folder, const Settings& settings) {
  if (backend.kind == verbs && *settings.ib_disable != 0) throw Error(Fault::system, "NCCL_IB_DISABLE=1 turns it off");
  const std::string file = formatted("{}/{}", folder, backend.module);
  // Never unloaded: a fabric's libraries take long to start, and may have left handlers behind.
  void* library = ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (std::error_code unknown; library == nullptr && !std::filesystem::exists(file, unknown) && !unknown)
    throw Error(Fault::system, "{}: No such file; install {}", file, backend.source);
  const auto* module = library != nullptr ? static_cast<const Module*>(::dlsym(library, "braid_module")) : nullptr;
  if (module == nullptr) throw Error(Fault::system, "{}; install it, or put it on LD_LIBRARY_PATH", ::dlerror());
  if (std::string_view(module->version) != PACKAGE_VERSION)
    throw Error(Fault::system, "{} is from braid {}, not {}; install braid again", file, module->version,
                PACKAGE_VERSION);

  return module->open({settings, host_name(), usable_cpus(), log::sink(), backend.name});
}

Network::Network(const Settings& settings, const std::string& module_folder) : settings_(settings) {
  if (*settings.path_timeout_ns > *settings.peer_timeout_ns)
    throw Error(Fault::usage, "BRAID_PATH_TIMEOUT is {:g}s, which is above BRAID_PEER_TIMEOUT, {:g}s; lower it",
                seconds(Duration(*settings.path_timeout_ns)), seconds(Duration(*settings.peer_timeout_ns)));
  choose_backend(module_folder);
  for (const std::string& warning : backend->warnings()) warnings.push_back(warning);
  for (std::vector<Nic>& nics : choose_groups()) {
    if (const std::string mixture = mixture_of(nics); !mixture.empty())
      throw Error(Fault::usage, "BRAID_NICS joins NICs that cannot work as one: {}; part them with a comma", mixture);
    devices.push_back(make_device(std::move(nics)));
  }
  if (kind_ == tcp) return;

  const Settings filter{.socket_ifname = settings.socket_ifname};
  for (const std::vector<Nic>& single : choose_nics(ip_interfaces(wants_ipv4(settings.socket_family)), filter))
    if (interfaces.size() < Handle().addresses.size()) interfaces.push_back(single.front());
  if (interfaces.empty())
    throw Error(Fault::system,
                "{} has no network interface for the control link; bring one up, or check "
                "NCCL_SOCKET_FAMILY",
                host_name());
}

std::vector<std::vector<Nic>> Network::choose_groups() {
  // On verbs NCCL joins the ports of a card itself.
  if (kind_ == verbs) return choose_ports(backend->nics(), settings_, warnings);
  if (!settings_.nics.empty()) return choose_nics(backend->nics(), settings_);
  if (kind_ == rdm) return backend->groups();
  return join_cards(choose_nics(backend->nics(), settings_), [&](const Nic& nic) { return facts_of(nic).pci_path; });
}

void Network::choose_backend(const std::string& module_folder) {
  const bool automatic = settings_.backend.empty();
  std::string reasons;
  for (const BackendName& candidate : backend_names()) {
    if (automatic ? !candidate.worth_trying(settings_) : candidate.name != settings_.backend) continue;
    try {
      auto opened = open_backend(candidate, module_folder, settings_);
      // BRAID_NICS may mean a later back end. If it means none, the best one says what there is.
      const bool named = names_any(opened->nics(), settings_);
      if (backend && !named) continue;
      backend = std::move(opened);
      backend_name = candidate.name;
      kind_ = candidate.kind;
      if (named) break;
    } catch (const Error& error) {
      if (automatic && error.fault() == Fault::usage) throw;
      reasons += formatted(" ({}: {})", candidate.name, error.what());
    }
  }
  if (!backend && automatic) throw Error(Fault::system, "{} has no usable back end{}", host_name(), reasons);
  if (!backend)
    throw Error(Fault::usage, "BRAID_BACKEND={} is not usable on {}{}; `braid info` lists those that are",
                settings_.backend, host_name(), reasons);
  const bool verbs_present = *settings_.ib_disable == 0 && (settings_.names_mrc() || has_rdma_devices());
  if (automatic && kind_ == tcp && settings_.nics.empty() && (verbs_present || has_slingshot() || has_efa()))
    fallback = warnings.emplace_back(
        formatted("{} uses TCP, which is far slower, because RDMA is not usable{}; mend that, or set "
                  "BRAID_BACKEND=tcp",
                  host_name(), reasons));
}

NicFacts Network::facts_of(const Nic& nic) const {
  const std::optional<NicFacts> known = backend->facts(nic);
  return known ? *known : nic_facts(nic.name);
}

Device Network::make_device(std::vector<Nic> nics) const {
  Device device{.nics = std::move(nics)};
  device.name = device.nics.front().name;
  NicFacts& all = device.facts = facts_of(device.nics.front());
  for (const Nic& nic : std::span(device.nics).subspan(1)) {
    const NicFacts facts = facts_of(nic);
    device.name += "+" + nic.name;
    all.megabits += facts.megabits;
    all.peer_memory &= facts.peer_memory;
    all.dmabuf &= facts.dmabuf;
    all.direct |= facts.direct;
  }
  return device;
}

std::string Network::objection_to_joining(const std::vector<Nic>& nics) const {
  return kind_ == verbs && nics.size() > 1 && *settings_.ib_merge == 0 ? "NCCL_IB_MERGE_NICS is 0" : mixture_of(nics);
}

std::vector<Nic> Network::standbys_of(const Device& device) const {
  std::vector<Nic> all;
  for (const Device& other : devices) all.insert(all.end(), other.nics.begin(), other.nics.end());
  if (kind_ == tcp) return choose_standbys(all, device.nics);
  if (!backend->plan(device.nics).tuning.fences) return {};

  // Those that can take the device's place, and of them the nearest to its GPU.
  const NicFacts& own = device.facts;
  std::erase_if(all, [&](const Nic& nic) {
    const NicFacts facts = facts_of(nic);
    return nic.infiniband != device.nics.front().infiniband || (own.peer_memory && !facts.peer_memory) ||
           (own.dmabuf && !facts.dmabuf);
  });
  const auto nearness = [&](const Nic& nic) {
    const std::filesystem::path here = own.pci_path;
    const std::filesystem::path there = facts_of(nic).pci_path;
    return std::distance(here.begin(), std::mismatch(here.begin(), here.end(), there.begin(), there.end()).first);
  };
  std::vector<Nic> standbys = choose_standbys(all, device.nics, all.size());
  std::ranges::stable_sort(standbys, std::greater(), nearness);
  standbys.resize(
      std::min({standbys.size(), kind_ == verbs ? kVerbsStandbys : kRdmStandbys, kMaxNics - device.nics.size()}));
  return standbys;
}

}  // namespace braid::host
