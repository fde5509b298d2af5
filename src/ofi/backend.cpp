// The module for Slingshot, EFA and any other provider of RDM endpoints.
#include <atomic>

#include "host/topology.h"
#include "ofi/cxi/provider.h"
#include "ofi/efa/provider.h"
#include "ofi/efa/settings.h"
#include "ofi/note_path.h"
#include "ofi/other/provider.h"

namespace braid::ofi {
namespace {

constexpr size_t kMostJoined = 4;

std::string bus_id_of(const fi_info& info) {
  if (info.nic == nullptr || info.nic->bus_attr == nullptr || info.nic->bus_attr->bus_type != FI_BUS_PCI) return {};
  const fi_pci_attr& pci = info.nic->bus_attr->attr.pci;
  return formatted("{:04x}:{:02x}:{:02x}.{:x}", pci.domain_id, pci.bus_id, pci.device_id, pci.function_id);
}

class OfiBackend final : public Backend {
 public:
  OfiBackend(std::unique_ptr<Provider> provider, const BackendOptions& options)
      : options_(options), provider_(std::move(provider)), offer_(provider_->discover(options)) {
    if (options.settings.eager_bytes > offer_.profile->eager_bytes)
      throw Error(Fault::usage, "BRAID_EAGER_SIZE is above {}, the limit on {}; lower it", offer_.profile->eager_bytes,
                  offer_.profile->name);
    immediates_ = provider_->most_arrivals(offer_);
    exports_ = provider_->exports.list;
    for (const Export& one : provider_->export_for_nccl()) exports_.push_back(one);
  }

  std::string description() const override {
    return formatted("libfabric {}.{}, provider {}, {} mover, {}, {}{}", FI_MAJOR(fi_version()), FI_MINOR(fi_version()),
                     offer_.provider_name, name_of(offer_.mover), plan({}).config.fences ? "failover" : "no failover",
                     offer_.gpu != nullptr ? offer_.gpu->description() : "host memory only",
                     offer_.dmabuf ? " with DMA-BUF" : "");
  }

  std::vector<std::string> warnings() const override {
    std::vector<std::string> lines = provider_->warnings(offer_);
    if (const std::string& unset = provider_->exports.too_late; !unset.empty())
      lines.insert(lines.begin(),
                   formatted("another library started libfabric on {} before braid could set it up; export{}",
                             options_.host, unset));
    return lines;
  }

  Mover mover() const override { return offer_.mover; }
  Protocols protocols() const override { return offer_.protocols; }
  std::vector<Export> exports() const override { return exports_; }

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
                    .latency_us = provider_->latency_us(),
                    .peer_memory = offer_.gpu != nullptr,
                    .dmabuf = offer_.dmabuf,
                    .direct = offer_.gpu != nullptr && offer_.gpu->coherent()};
  }

  Plan plan(const std::vector<Nic>& /*device*/) const override {
    const Settings& settings = options_.settings;
    Config config = options_.config();
    config.paths_per_pair = settings.paths.value_or(1);
    config.eager_bytes = offer_.gpu != nullptr ? 0 : settings.eager_bytes.value_or(offer_.profile->eager_bytes);
    config.frame_bytes = NotePath::frame_bytes(*offer_.profile);
    config.gather_time = offer_.profile->post_time;
    config.fences = offer_.fences();
    config.writes_outlive_regions = config.fences && (offer_.profile->fills_after_close || offer_.close_stops_writes);
    config.announces_end = offer_.profile->close_kills_senders;
    config.immediates = immediates_;
    config.note_ring_bytes = std::max<size_t>(128 << 10, 16 * config.eager_bytes);
    config.stripe_bytes = stripe_bytes(settings);
    return {config, static_cast<uint32_t>(settings.chunk_bytes.value_or(128 << 10)), offer_.profile->measures_writes,
            config.fences ? offer_.profile->most_transports : SIZE_MAX};
  }

  std::unique_ptr<Transport> open_transport(const TransportOptions& opened) override {
    const Identity& identity = opened.identity;
    std::vector<const Interface*> chosen;
    chosen.reserve(identity.nics.size());
    for (const Nic& nic : identity.nics) chosen.push_back(&find(nic));
    return std::make_unique<OfiTransport>(offer_, chosen, class_of(opened.traffic_class), options_.config(),
                                          opened.lock);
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

  BackendOptions options_;
  std::unique_ptr<Provider> provider_;
  Offer offer_;
  std::vector<Export> exports_;
  size_t immediates_ = 0;
  std::atomic<bool> odd_class_told_ = false;
};

std::unique_ptr<Provider> make_provider(std::string_view name, const Settings& settings) {
  if (name == cxi::kName) return cxi::make_provider(settings);
  if (name == efa::kName) return efa::make_provider(settings);
  return other::make_provider(settings, {cxi::kName, efa::kName});
}

std::unique_ptr<Backend> open(const BackendOptions& options) {
  log::set_sink(options.log);
  auto provider = make_provider(options.name, options.settings);
  efa::drop_fatal_settings();
  return std::make_unique<OfiBackend>(std::move(provider), options);
}

}  // namespace
}  // namespace braid::ofi

extern "C" [[gnu::visibility("default")]] const braid::Module braid_module{PACKAGE_VERSION, braid::ofi::open};
