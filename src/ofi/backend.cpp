// The module for Slingshot, EFA and any other provider of RDM endpoints.
#include <atomic>
#include <cstdlib>

#include "host/topology.h"
#include "ofi/discovery.h"
#include "ofi/efa/topology.h"
#include "ofi/exports.h"
#include "ofi/fatal_settings.h"
#include "ofi/note_path.h"

namespace braid::ofi {
namespace {

constexpr size_t kMostEagerBytes = 1 << 10;
constexpr size_t kMostJoined = 4;

std::string bus_id_of(const fi_info& info) {
  if (info.nic == nullptr || info.nic->bus_attr == nullptr || info.nic->bus_attr->bus_type != FI_BUS_PCI) return {};
  const fi_pci_attr& pci = info.nic->bus_attr->attr.pci;
  return formatted("{:04x}:{:02x}:{:02x}.{:x}", pci.domain_id, pci.bus_id, pci.device_id, pci.function_id);
}

class OfiBackend final : public Backend {
 public:
  OfiBackend(const Profile& profile, const BackendOptions& options)
      : options_(options),
        exports_(export_defaults(profile.name, options.settings.mover == "write")),
        offer_(discover(profile, options)) {
    if (options.settings.eager_bytes > kMostEagerBytes)
      throw Error(Fault::usage, "BRAID_EAGER_SIZE is above {}, the limit on {}; lower it", kMostEagerBytes,
                  profile.name);
    if (offer_.mover == Mover::tagged)
      immediates_ = receives_ahead();
    else
      immediates_ = std::min(&profile == &kCxi ? cxi_immediates() : SIZE_MAX, profile.completions) / 2;
    for (const Export& one : export_for_nccl(profile.name)) exports_.list.push_back(one);
    if (const auto topology = &profile == &kEfa ? efa::export_topology() : std::nullopt)
      exports_.list.push_back(*topology);
  }

  std::string description() const override {
    const fi_fabric_attr& fabric = *offer_.interfaces.front().info->fabric_attr;
    const bool direct = std::string_view(fabric.name) == "efa-direct";
    return formatted("libfabric {}.{}, provider {}, {} mover, {}, {}{}", FI_MAJOR(fi_version()), FI_MINOR(fi_version()),
                     direct ? fabric.name : fabric.prov_name, name_of(offer_.mover),
                     plan({}).config.fences ? "failover" : "no failover",
                     offer_.gpu != nullptr ? offer_.gpu->description() : "host memory only",
                     offer_.dmabuf ? " with DMA-BUF" : "");
  }

  std::vector<std::string> warnings() const override {
    std::vector<std::string> lines;
    if (!exports_.too_late.empty())
      lines.push_back(formatted("another library started libfabric on {} before braid could set it up; export{}",
                                options_.host, exports_.too_late));
    if (exports_.lacks_monitor && offer_.gpu != nullptr)
      lines.push_back(formatted(
          "{} forbids userfaultfd, and libfabric's usual monitor of registered memory can deadlock with the GPU's "
          "runtime; allow that system call, or export FI_MR_CACHE_MONITOR=kdreg2 if /dev/kdreg2 exists",
          options_.host));
    if (host::Gpu::find() != nullptr && offer_.gpu == nullptr && offer_.profile != &kAnyProvider)
      lines.push_back(formatted(
          "{} cannot reach GPU memory by {}, so data goes through the host, which is far slower; that needs a "
          "NIC with RDMA read, and a libfabric built for this GPU and, on Slingshot with CUDA, of 2.0 or later and "
          "with GDRCopy",
          options_.host, offer_.profile->name));
    return lines;
  }

  Mover mover() const override { return offer_.mover; }
  Protocols protocols() const override { return offer_.protocols; }
  std::vector<Export> exports() const override { return exports_.list; }

  std::vector<Nic> nics() const override {
    std::vector<Nic> nics;
    nics.reserve(offer_.interfaces.size());
    for (const Interface& interface : offer_.interfaces) nics.push_back(interface.nic);
    return nics;
  }

  std::vector<std::vector<Nic>> groups() const override {
    std::vector<Nic> all = nics();
    if (all.size() > 1) std::erase_if(all, [](const Nic& nic) { return nic.name == "lo"; });
    std::vector<host::PlacedNic> placed;
    placed.reserve(all.size());
    for (const Nic& nic : all) placed.push_back({nic.name, bus_id_of(*find(nic).info), host::function_of(nic.name)});
    std::vector<std::vector<Nic>> groups;
    for (const std::vector<size_t>& members : host::group_nics(placed, kMostJoined)) {
      auto& group = groups.emplace_back();
      for (const size_t member : members) group.push_back(all[member]);
    }
    return groups;
  }

  std::optional<NicFacts> facts(const Nic& nic) const override {
    const fi_info& info = *find(nic).info;
    const size_t bits = info.nic != nullptr && info.nic->link_attr != nullptr ? info.nic->link_attr->speed : 0;
    return NicFacts{.pci_path = host::pci_path_of(bus_id_of(info)),
                    .megabits = bits != 0 ? static_cast<int>(bits / 1'000'000) : kUnknownMegabits,
                    .port = 1,
                    .peer_memory = offer_.gpu != nullptr,
                    .dmabuf = offer_.dmabuf,
                    .direct = offer_.gpu != nullptr && offer_.gpu->coherent()};
  }

  Plan plan(const std::vector<Nic>& /*device*/) const override {
    const Settings& settings = options_.settings;
    Config config = options_.config();
    config.paths_per_pair = settings.paths.value_or(1);
    config.eager_bytes = offer_.gpu != nullptr ? 0 : settings.eager_bytes.value_or(kMostEagerBytes);
    config.frame_bytes = NotePath::kFrameBytes;
    config.gather_time = {};
    config.fences = offer_.mover == Mover::tagged;
    config.writes_outlive_regions = config.fences && offer_.profile->fills_after_close;
    config.immediates = immediates_;
    config.note_ring_bytes = 128 << 10;
    return {config, static_cast<uint32_t>(settings.chunk_bytes.value_or(256 << 10))};
  }

  std::unique_ptr<Transport> open_transport(const TransportOptions& opened) override {
    const Identity& identity = opened.identity;
    std::vector<const Interface*> chosen;
    chosen.reserve(identity.nics.size());
    for (const Nic& nic : identity.nics) chosen.push_back(&find(nic));
    return std::make_unique<OfiTransport>(offer_, chosen, class_of(opened.traffic_class), options_.config());
  }

 private:
  const Interface& find(const Nic& nic) const {
    return *std::ranges::find(offer_.interfaces, nic.name, [](const Interface& each) { return each.nic.name; });
  }

  uint32_t class_of(int traffic_class) {
    const Profile& profile = *offer_.profile;
    if (traffic_class < 0) return FI_TC_UNSPEC;
    if (profile.classes.empty()) return fi_tc_dscp_set(static_cast<uint8_t>(traffic_class) >> 2);
    if (static_cast<size_t>(traffic_class) < profile.classes.size()) return profile.classes[traffic_class];
    // Scripts for InfiniBand set such numbers, and the job would start without braid.
    if (!odd_class_told_.exchange(true))
      log::warn("the communicator's traffic class is {}, so {} uses best effort; on {} set it to {}", traffic_class,
                options_.host, profile.name, profile.class_names);
    return FI_TC_BEST_EFFORT;
  }

  /// Slingshot ends the process if the NIC runs out of entries and software may not take over, as when MPI was first.
  size_t receives_ahead() const {
    constexpr size_t kShareOfEntries = 512;
    if (offer_.profile == &kCxi && !exports_.software_may_match) return kShareOfEntries;
    return std::max(offer_.profile->most_receives, offer_.interfaces.front().info->rx_attr->size) / 2;
  }

  /// How many the provider can hold. Only closing a region ends an aborted write, so that must work too.
  size_t cxi_immediates() const {
    const size_t count = std::strtoul(std::string(exports_.value_of("FI_UNIVERSE_SIZE")).c_str(), nullptr, 0);
    if (count < 1024 || !parse_switch(exports_.value_of("FI_CXI_MR_MATCH_EVENTS")).value_or(false))
      throw Error(Fault::usage,
                  "BRAID_MOVER=write on cxi needs FI_CXI_MR_MATCH_EVENTS=1 and FI_UNIVERSE_SIZE of 1024 or more; "
                  "export those, or unset it");
    return count;
  }

  BackendOptions options_;
  Exports exports_;
  Offer offer_;
  size_t immediates_ = 0;
  std::atomic<bool> odd_class_told_ = false;
};

std::unique_ptr<Backend> open(const BackendOptions& options) {
  log::set_sink(options.log);
  if (options.name == kAnyProvider.name && options.settings.provider.empty())
    throw Error(Fault::usage, "FI_PROVIDER names no provider; set it");
  for (const Profile* profile : {&kCxi, &kEfa})
    if (options.name == profile->name) return std::make_unique<OfiBackend>(*profile, options);
  return std::make_unique<OfiBackend>(kAnyProvider, options);
}

}  // namespace
}  // namespace braid::ofi

extern "C" [[gnu::visibility("default")]] const braid::Module braid_module{PACKAGE_VERSION, braid::ofi::open};
