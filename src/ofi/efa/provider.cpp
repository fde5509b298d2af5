#include "ofi/efa/provider.h"

#include <rdma/fi_ext.h>

#include <cstring>

#include "ofi/efa/settings.h"
#include "ofi/efa/teardown.h"
#include "ofi/efa/topology.h"
#include "ofi/trial.h"

namespace braid::ofi::efa {
namespace {

// Options that libfabric has gained since 1.17.
constexpr int kOptEmulatedRead = FI_OPT_EFA_RNR_RETRY + 1;
constexpr int kOptEmulatedWrite = FI_OPT_EFA_RNR_RETRY + 2;
constexpr int kOptWriteLinesInOrder = FI_OPT_EFA_RNR_RETRY + 6;
#if FI_MAJOR_VERSION >= 2
static_assert(kOptEmulatedRead == FI_OPT_EFA_EMULATED_READ && kOptEmulatedWrite == FI_OPT_EFA_EMULATED_WRITE &&
              kOptWriteLinesInOrder == FI_OPT_EFA_WRITE_IN_ORDER_ALIGNED_128_BYTES);
#endif

constexpr const char* kDirect = "efa-direct";
constexpr const char* kLayered = "efa";

constexpr Profile kProfile{
    .name = kName,
    .memory_modes = kUsualMemoryModes,
    .completions = 16384,
    .matched = FI_DELIVERY_COMPLETE,
    .needs_events = true,
    .measures_writes = true,
    .classes = std::span(kClasses).first(2),
    .class_names = "0 (best effort) or 1 (low latency)",
    .needed_for_writes = "a NIC with RDMA write",
    .needed_for_gpus = "a NIC with RDMA read, and a libfabric built for this GPU",
};

// Older kernels may give a registered page to the child of a fork.
constexpr Default kDefaults[] = {{"FI_EFA_FORK_SAFE", "1", false, [] { return linux_version() < 513; }}};

class Efa final : public Provider {
 public:
  explicit Efa(bool writes) : Provider(kProfile, export_defaults(kName, kDefaults, writes)) { tame_settings(); }

  Offer discover(const BackendOptions& options) const override {
    RdmaDemand demand;
    Offer offer = Provider::discover(options);
    if (offer.nic_reads != true) demand.refuse(options.host);
    return offer;
  }

  std::vector<Usage> usages(const Settings& settings) const override {
    // A fence drops immediates, and the sender's completion must then vouch for the bytes.
    std::vector<Usage> all{{kDirect, Mover::write, false, FI_DELIVERY_COMPLETE},
                           {kDirect, Mover::write, true, FI_DELIVERY_COMPLETE},
                           {kLayered, Mover::write},
                           {kLayered, Mover::tagged}};
    if (!settings.efa_fabric.empty())
      std::erase_if(all, [&](const Usage& usage) { return settings.efa_fabric != usage.fabric; });
    return all;
  }

  /// It starts with the GID.
  std::optional<IpAddress> address_of(const fi_info& info) const override {
    IpAddress gid;
    if (info.src_addrlen < gid.size()) return {};
    std::memcpy(gid.data(), info.src_addr, gid.size());
    return gid;
  }

  bool qualify(Trial& trial, const Usage& usage, Offer& offer) const override {
    trial.set(kOptSharedMemoryPermitted, false);
    offer.close_fences = true;
    offer.outlasts_errors = std::string_view(usage.fabric) == kLayered;
    if (!offer.outlasts_errors) offer.provider_name = kDirect;
    offer.nic_reads = trial.leaves_to_nic(kOptEmulatedRead);
    if (offer.gpu != nullptr && offer.nic_reads != true) return false;
    if (usage.mover == Mover::tagged) return true;
    if (trial.leaves_to_nic(kOptEmulatedWrite) != true) return false;
    if (trial.set(kOptWriteLinesInOrder, true)) offer.protocols = kAllProtocols;
    // There an endpoint is one queue pair, and its close destroys that at once. doc/efa.md has the proof.
    offer.close_stops_writes = !offer.outlasts_errors;
    return true;
  }

  [[noreturn]] void explain_absence(const Settings& settings, bool has_nics) const override {
    if (has_nics && settings.efa_fabric == kDirect)
      throw Error(Fault::usage,
                  "BRAID_EFA_FABRIC=efa-direct needs the write mover, RDMA write and libfabric 2.1; unset it");
    Provider::explain_absence(settings, has_nics);
  }

  float latency_us() const override { return latency_of(instance_type()); }

  std::vector<Export> export_for_nccl() const override {
    const std::optional<Export> topology = export_topology();
    return topology ? std::vector{*topology} : std::vector<Export>();
  }

  std::unique_ptr<Teardown> make_teardown(std::shared_ptr<NicEndpoints> nic, Drain& drain) const override {
    if (!nic->domain.offer.outlasts_errors) return Provider::make_teardown(std::move(nic), drain);
    return std::make_unique<EfaTeardown>(nic, drain);
  }
};

}  // namespace

std::unique_ptr<Provider> make_provider(const Settings& settings) {
  return std::make_unique<Efa>(settings.mover == "write");
}

}  // namespace braid::ofi::efa
