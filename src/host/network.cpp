#include "host/network.h"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "core/session/handle.h"
#include "host/machine.h"

namespace braid::host {
namespace {

using enum BackendName::Kind;

// Starting libfabric is slow and installs signal handlers, so a host without these fabrics is spared it.
bool wants_cxi(const Settings& settings) { return has_slingshot() || lower_case(settings.provider) == "cxi"; }
bool wants_efa(const Settings& settings) { return has_efa() || lower_case(settings.provider) == "efa"; }

/// Whether FI_PROVIDER asks for something other than TCP. A few providers are named only for MPI's sake: they cannot
/// leave the host, or are far slower than TCP.
bool wants_other_provider(const Settings& settings) {
  const std::vector<std::string> names = split(lower_case(settings.provider), ',');
  const auto is_tcp = [](const std::string& name) { return name.starts_with("tcp") || name.starts_with("net"); };
  const auto is_other = [](const std::string& name) {
    return !name.empty() && name != "shm" && name != "sm2" && name != "udp" && name != "sockets";
  };
  return !settings.provider.starts_with('^') && std::ranges::none_of(names, is_tcp) &&
         std::ranges::any_of(names, is_other);
}

// The names are those of packaging/.
constexpr std::string_view kTcpSource = "braid again";
constexpr std::string_view kOfiSource = "the package braid-libfabric, or build braid with libfabric and hwloc";
constexpr std::string_view kVerbsSource = "the package braid-verbs, or build braid with rdma-core and xxHash";

constexpr BackendName kBackends[] = {
    {"cxi", "libbraid-ofi.so", kOfiSource, ofi, wants_cxi},
    {"efa", "libbraid-ofi.so", kOfiSource, ofi, wants_efa},
    {"mrc", "libbraid-mrc.so", kVerbsSource, verbs, [](const Settings& settings) { return settings.names_mrc(); }},
    {"ib", "libbraid-ib.so", kVerbsSource, verbs, [](const Settings& settings) { return !settings.names_mrc(); }},
    {"ofi", "libbraid-ofi.so", kOfiSource, ofi, wants_other_provider},
    {"tcp", "libbraid-tcp.so", kTcpSource, tcp, [](const Settings&) { return true; }},
};

/// Every buffer is registered with each of them. On libfabric each also costs an endpoint, of which a NIC has few.
constexpr size_t kVerbsStandbys = 2;
constexpr size_t kOfiStandbys = 1;

std::string mixture_of(const std::vector<Nic>& nics) {
  const auto other = std::ranges::find(nics, !nics.front().infiniband, &Nic::infiniband);
  if (other == nics.end()) return {};
  return formatted("one of {} and {} is on InfiniBand, and the other on RoCE", nics.front().name, other->name);
}

std::vector<Nic> all_nics(const Backend& backend) {
  std::vector<Nic> nics = backend.nics();
  std::ranges::copy(backend.unplugged_nics(), std::back_inserter(nics));
  return nics;
}

/// The PCI bridge that leads from the CPU to a device, or the device itself if there is none.
std::string_view root_port_of(std::string_view pci_path) {
  for (size_t start = 0; start < pci_path.size();) {
    const size_t end = std::min(pci_path.find('/', start), pci_path.size());
    if (std::ranges::count(pci_path.substr(start, end - start), ':') == 2) return pci_path.substr(0, end);
    start = end + 1;
  }
  return pci_path;
}

}  // namespace

std::span<const BackendName> backend_names() { return kBackends; }

std::unique_ptr<Backend> open_backend(const BackendName& backend, const std::string& folder, const Settings& settings) {
  if (backend.kind == verbs && *settings.ib_disable != 0) throw Error(Fault::system, "NCCL_IB_DISABLE turns it off");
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

  return module->open({settings, host_name(), usable_cpus(), log::sink(),
                       ip_interfaces(wants_ipv4(settings.socket_family)), backend.name});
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
    add_device(make_device(std::move(nics)));
  }
  if (kind_ == verbs && settings_.nics.empty()) add_late_ports();
  safe_protocols = backend->protocols();
  unsafe_place = backend_name;
  for (const Device& device : devices) {
    const auto far = [&](const Nic& nic) { return tears_lines(device, nic); };
    if ((safe_protocols & kLl128) == 0 || std::ranges::none_of(device.nics, far)) continue;
    safe_protocols &= ~kLl128;
    unsafe_place = formatted("{} (its NICs are under different PCI switches)", device.name);
  }
  if (kind_ == tcp) return;

  const Settings filter{.socket_ifname = settings.socket_ifname,
                        .socket_ifname_by_alias = settings.socket_ifname_by_alias};
  for (const std::vector<Nic>& single : choose_nics(ip_interfaces(wants_ipv4(settings.socket_family)), filter))
    if (interfaces.size() < Handle().addresses.size() && !single.front().unplugged)
      interfaces.push_back(single.front());
  if (interfaces.empty())
    throw Error(Fault::system,
                "{} has no network interface for the control link; bring one up, or check "
                "NCCL_SOCKET_FAMILY",
                host_name());
}

std::vector<std::vector<Nic>> Network::choose_groups() {
  if (!settings_.nics.empty()) return choose_nics(all_nics(*backend), settings_);
  // On verbs NCCL joins the ports of a card itself.
  if (kind_ == verbs) return choose_ports(backend->nics(), settings_, warnings);
  if (kind_ == ofi) return backend->groups();
  return join_cards(choose_nics(all_nics(*backend), settings_), [&](const Nic& nic) { return facts_of(nic).pci_path; });
}

void Network::add_device(Device device) {
  for (const Nic& nic : device.nics)
    if (nic.unplugged)
      warnings.push_back(formatted("{}/{} has no link, and is used once it has one; check its cable and switch port",
                                   host_name(), nic.name));
  devices.push_back(std::move(device));
}

// NCCL uses any device that it is shown, so a job would fail on one that has neither a link nor a standby with one.
void Network::add_late_ports() {
  for (const Nic& port : expected_ports(backend->unplugged_nics(), settings_)) {
    Device device = make_device({port});
    if (!std::ranges::all_of(standbys_of(device, backend->protocols()), &Nic::unplugged)) add_device(std::move(device));
  }
}

void Network::choose_backend(const std::string& module_folder) {
  const bool automatic = settings_.backend.empty();
  std::string reasons;
  for (const BackendName& candidate : backend_names()) {
    if (automatic ? !candidate.worth_trying(settings_) : candidate.name != settings_.backend) continue;
    try {
      auto opened = open(candidate, module_folder);
      // BRAID_NICS may mean a later back end. If it means none, the best one says what there is.
      const bool named = names_any(all_nics(*opened), settings_);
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
  if (automatic && kind_ == tcp && settings_.nics.empty()) warn_of_fallback(reasons);
}

std::unique_ptr<Backend> Network::open(const BackendName& candidate, const std::string& module_folder) {
  std::unique_ptr<Backend> opened;
  try {
    opened = open_backend(candidate, module_folder, settings_);
  } catch (const Error& error) {
    if (error.fault() != Fault::usage || !settings_.mover_by_alias) throw;
    Settings without = settings_;
    without.mover.clear();
    opened = open_backend(candidate, module_folder, without);
    warnings.push_back(formatted("OFI_NCCL_PROTOCOL counts as unset, since {}", error.what()));
  }
  if (!settings_.nics.empty() || !settings_.backend.empty()) return opened;
  // A back end with no NIC within NCCL's filter is passed over.
  try {
    if (std::vector<std::string> later; candidate.kind == verbs) choose_ports(opened->nics(), settings_, later);
    if (candidate.kind == tcp) choose_nics(opened->nics(), settings_);
  } catch (const Error& error) {
    throw Error(Fault::system, "{}", error.what());
  }
  return opened;
}

void Network::warn_of_fallback(const std::string& reasons) {
  const bool verbs_present = *settings_.ib_disable == 0 && (settings_.names_mrc() || has_rdma_devices());
  const bool present = verbs_present || has_slingshot() || has_efa();
  if (!present && settings_.sign_of_rdma.empty()) {
    if (wants_other_provider(settings_))
      warnings.push_back(formatted("FI_PROVIDER leaves {} no usable provider{}, so braid uses TCP; correct or unset it",
                                   host_name(), reasons));
    return;
  }
  const std::string why = present ? "because RDMA is not usable"
                                  : formatted("though {} is set, because it shows no RDMA NIC", settings_.sign_of_rdma);
  fallback = warnings.emplace_back(formatted(
      "{} uses TCP, which is far slower, {}{}; mend that, or set BRAID_BACKEND=tcp", host_name(), why, reasons));
}

NicFacts Network::reported_facts(const Nic& nic) const {
  const std::optional<NicFacts> known = backend->facts(nic);
  return known ? *known : nic_facts(nic.name);
}

NicFacts Network::facts_of(const Nic& nic) const {
  NicFacts facts = reported_facts(nic);
  if (!nic.unplugged) return facts;
  // With no link it has no speed, and NCCL asks only once. One that can be a device is expected to be like the others.
  facts.megabits = 0;
  for (const Nic& other : backend->nics())
    if (settings_.nics.empty() ? kind_ == verbs : names_any({other}, settings_))
      facts.megabits = std::max(facts.megabits, reported_facts(other).megabits);
  return facts;
}

Device Network::make_device(std::vector<Nic> nics) const {
  Device device{.nics = std::move(nics)};
  if (kind_ == verbs) device.labels = labels_of(device.nics, settings_);
  device.name = device.nics.front().name;
  NicFacts& all = device.facts = facts_of(device.nics.front());
  device.nics.front().megabits = all.megabits;
  for (Nic& nic : std::span(device.nics).subspan(1)) {
    const NicFacts facts = facts_of(nic);
    nic.megabits = facts.megabits;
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

// NCCL allows LL128 by the way from the GPU to the one PCI path that it is told, and trusts no way through the CPU's
// bridge to keep 128 bytes together. It knows nothing of a NIC elsewhere.
bool Network::tears_lines(const Device& device, const Nic& nic) const {
  return device.facts.reaches_gpu() && settings_.protocols != "all" &&
         root_port_of(facts_of(nic).pci_path) != root_port_of(device.facts.pci_path);
}

std::string Network::advice_on_standbys(Protocols protocols) const {
  std::string names;
  for (const Device& device : devices)
    if (standbys_of(device, protocols).empty() && !standbys_of(device, protocols & ~kLl128).empty())
      names += (names.empty() ? "" : ", ") + device.name;
  if (names.empty()) return {};
  return formatted(
      "{:.400} can have no standby, as the other NICs are too far from the GPU for LL128; to fail over to those, set "
      "NCCL_PROTO=^LL128",
      names);
}

std::vector<Nic> Network::standbys_of(const Device& device, Protocols protocols) const {
  std::vector<Nic> all;
  for (const Device& other : devices) all.insert(all.end(), other.nics.begin(), other.nics.end());
  if (kind_ == tcp) return choose_standbys(all, device.nics);
  if (!backend->plan(device.nics).config.fences) return {};

  // Those that can take the device's place, and of those with a link the nearest to its GPU.
  const NicFacts& own = device.facts;
  std::erase_if(all, [&](const Nic& nic) {
    const NicFacts facts = facts_of(nic);
    const bool same_port = std::ranges::any_of(device.nics, [&](const Nic& mine) {
      return kind_ == verbs && mine.ip == nic.ip && facts.guid == own.guid && mine.name != nic.name;
    });
    return nic.infiniband != device.nics.front().infiniband || (own.peer_memory && !facts.peer_memory) ||
           (own.dmabuf && !facts.dmabuf) || same_port || ((protocols & kLl128) != 0 && tears_lines(device, nic));
  });
  const auto nearness = [&](const Nic& nic) {
    const std::filesystem::path here = own.pci_path;
    const std::filesystem::path there = facts_of(nic).pci_path;
    const auto parting = std::mismatch(here.begin(), here.end(), there.begin(), there.end()).first;
    return std::pair(!nic.unplugged, std::distance(here.begin(), parting));
  };
  std::vector<Nic> standbys = choose_standbys(all, device.nics, SIZE_MAX);
  std::ranges::stable_sort(standbys, std::greater(), nearness);
  standbys.resize(
      std::min({standbys.size(), kind_ == verbs ? kVerbsStandbys : kOfiStandbys, kMaxNics - device.nics.size()}));
  return standbys;
}

}  // namespace braid::host
