#include "ofi/discovery.h"

#include <rdma/fi_rma.h>
#include <rdma/providers/fi_prov.h>

#include <cstring>

#include "ofi/fatal_settings.h"
#include "ofi/efa/settings.h"
#include "ofi/endpoint.h"
#include "ofi/exports.h"

namespace braid::ofi {
namespace {

/// One way to use a provider.
struct Wish {
  const char* fabric;
  Mover mover;
  /// Whether an immediate may use up a receive. A NIC that need not do so will if it is allowed to.
  bool solicited = false;
};

Owned<fi_info> make_hints(const Profile& profile, const Wish& wish, bool gpu) {
  Owned<fi_info> hints(fi_allocinfo());
  if (!hints) throw std::bad_alloc();
  hints->caps =
      FI_MSG | FI_SEND | FI_RECV | (wish.mover == Mover::write ? FI_RMA | FI_WRITE | FI_REMOTE_WRITE : FI_TAGGED);
  if (gpu) hints->caps |= FI_HMEM | FI_RMA | FI_READ | FI_REMOTE_READ;
  hints->mode = FI_CONTEXT | FI_CONTEXT2 | (wish.solicited ? FI_RX_CQ_DATA : 0);
  hints->ep_attr->type = FI_EP_RDM;
  hints->tx_attr->op_flags = FI_TRANSMIT_COMPLETE;
  hints->tx_attr->size = profile.sends;
  hints->rx_attr->size = profile.receives;
  hints->domain_attr->threading = FI_THREAD_SAFE;
  hints->domain_attr->mr_mode = profile.memory_modes;
  hints->domain_attr->cq_data_size = wish.mover == Mover::write ? sizeof(uint32_t) : 0;
  if (profile.provider != nullptr) hints->fabric_attr->prov_name = strdup(profile.provider);
  if (wish.fabric != nullptr) hints->fabric_attr->name = strdup(wish.fabric);
  return hints;
}

/// The core pairs NICs and names them by an IP address. A fabric's own address serves, as if all were in one subnet.
Nic nic_of(const fi_info& info, const Offer& offer) {
  Nic nic{info.domain_attr->name};
  if (nic.name.ends_with("-rdm")) nic.name.resize(nic.name.size() - std::strlen("-rdm"));
  const uint32_t format = info.src_addr != nullptr ? info.addr_format : uint32_t{FI_FORMAT_UNSPEC};
  if (format == FI_SOCKADDR || format == FI_SOCKADDR_IN || format == FI_SOCKADDR_IN6) {
    nic.ip = from_sockaddr(*static_cast<const sockaddr*>(info.src_addr)).ip;
  } else if (format != FI_FORMAT_UNSPEC && offer.profile == &kEfa && info.src_addrlen >= nic.ip.size()) {
    std::memcpy(nic.ip.data(), info.src_addr, nic.ip.size());
  } else {
    const size_t hash = std::hash<std::string>()(offer.host + "/" + nic.name);
    nic.ip[0] = 0xfd;
    std::memcpy(&nic.ip[nic.ip.size() - sizeof hash], &hash, sizeof hash);
  }
  return nic;
}

/// The first two have back ends of their own. TCP under ofi_rxm crashes when an endpoint is closed in mid-transfer.
bool fits_any_provider(std::string_view name) {
  return name != kCxi.provider && name != kEfa.provider && name != "tcp;ofi_rxm" && name != "net;ofi_rxm";
}

std::vector<Interface> find_interfaces(const Offer& offer, const Wish& wish) {
  fi_info* first = nullptr;
  const Owned<fi_info> hints = make_hints(*offer.profile, wish, offer.gpu != nullptr);
  const int result = fi_getinfo(api_version(), nullptr, nullptr, 0, hints.get(), &first);
  const Owned<fi_info> list(first);
  if (result != -FI_ENODATA) require(result, "fi_getinfo");

  std::vector<Interface> found;
  std::string_view provider = offer.profile->provider != nullptr ? offer.profile->provider : "";
  for (const fi_info* info = first; info != nullptr; info = info->next) {
    if (provider.empty() && fits_any_provider(info->fabric_attr->prov_name)) provider = info->fabric_attr->prov_name;
    if (provider != info->fabric_attr->prov_name) continue;
    Nic nic = nic_of(*info, offer);
    const bool known = std::ranges::any_of(found, [&](const Interface& other) { return other.nic.name == nic.name; });
    if (known || (offer.profile == &kAnyProvider && is_link_local(nic.ip))) continue;
    if (!found.emplace_back(Interface{std::move(nic), Owned<fi_info>(fi_dupinfo(info))}).info) throw std::bad_alloc();
  }
  return found;
}

/// A job may be given only some of a host's NICs. Throws the first one's reason if it has none.
void drop_closed_nics(Offer& offer) {
  std::optional<Error> reason;
  std::erase_if(offer.interfaces, [&](const Interface& interface) {
    try {
      const Domain domain(offer, interface, FI_TC_UNSPEC);
      return false;
    } catch (const Error& error) {
      if (!reason) reason = error;
      return true;
    }
  });
  if (offer.interfaces.empty()) throw Error(*reason);
}

/// An endpoint on the first NIC, which is taken to be like the rest.
class Trial {
 public:
  explicit Trial(Offer& offer) : offer_(offer), domain_(offer, offer.interfaces.front(), FI_TC_UNSPEC) {
    endpoint_.create();
  }

  /// If it is accepted, every endpoint gets it.
  bool set(int option, bool value) {
    if (fi_setopt(&endpoint_.get()->fid, FI_OPT_ENDPOINT, option, &value, sizeof value) != 0) return false;
    offer_.options.push_back({option, value});
    return true;
  }

  /// `option` asks whether an operation is emulated. Nothing if the provider is too old to tell.
  std::optional<bool> leaves_to_nic(int option) const {
    bool value = true;
    size_t length = sizeof value;
    if (fi_getopt(&endpoint_.get()->fid, FI_OPT_ENDPOINT, option, &value, &length) != 0) return {};
    return !value;
  }

  /// A provider offers FI_HMEM whatever GPUs libfabric was built for, or is allowed by its FI_HMEM variable.
  bool knows_rocr() const {
    // Slingshot ignores what kind of memory it is told of. From 1.22 on, only a libfabric with ROCr has this setting.
    if (int value = 0; offer_.profile == &kCxi)
      return fi_version() < FI_VERSION(1, 22) || fi_param_get(nullptr, "hmem_rocr_use_dmabuf", &value) != -FI_ENOENT;
    // The others refuse the kind before they look at the range.
    Padded<fi_mr_attr> attributes;
    const iovec nothing{&attributes, 0};
    attributes.known.mr_iov = &nothing;
    attributes.known.iov_count = 1;
    attributes.known.access = FI_RECV;
    attributes.known.iface = FI_HMEM_ROCR;
    fid_mr* region = nullptr;
    const int result = fi_mr_regattr(domain_.get(), &attributes.known, 0, &region);
    if (result == 0) fi_close(&region->fid);
    return result != -FI_ENOSYS;
  }

  /// Slingshot claims room for an immediate even where it cannot send one.
  bool writes_with_data() {
    endpoint_.enable();
    const auto word = std::make_unique<std::array<std::byte, 2>>();
    const Memory memory{*word};
    const Owned<fid_mr> region = domain_.register_memory(memory, FI_WRITE | FI_REMOTE_WRITE, endpoint_.get());
    const fi_addr_t self = endpoint_.insert(endpoint_.name());
    const auto write = [&](void* context) {
      return fi_writedata(endpoint_.get(), &word->back(), 1, domain_.descriptor(region.get()), 0, self,
                          domain_.address_of(memory), fi_mr_key(region.get()), context);
    };
    bool posted = false;
    std::optional<bool> worked;
    for (const Time deadline = read_clock() + std::chrono::seconds(10); !worked && read_clock() < deadline;) {
      posted = posted || endpoint_.post({Event::Kind::chunk_sent}, write);
      endpoint_.reap();
      endpoint_.dispatch([&](const Event& event) {
        if (event.kind == Event::Kind::chunk_sent) worked = event.error == nullptr;
      });
    }
    return worked.value_or(false);
  }

 private:
  Offer& offer_;
  Domain domain_;
  Endpoint endpoint_{domain_, 1};
};

std::optional<Offer> try_wish(const Profile& profile, const BackendOptions& options, const Wish& wish,
                              const host::Gpu* gpu) {
  Offer offer{.profile = &profile, .host = options.host, .mover = wish.mover, .gpu = gpu};
  offer.interfaces = find_interfaces(offer, wish);
  if (offer.interfaces.empty()) return {};
  drop_closed_nics(offer);

  Trial trial(offer);
  // A CUDA call from the provider can deadlock with a running kernel. A libfabric without CUDA refuses the option.
  const bool cuda = gpu != nullptr && gpu->vendor() == host::Gpu::Vendor::nvidia;
  if (cuda && !trial.set(kOptCudaApiPermitted, false)) return {};
  if (gpu != nullptr && !cuda && !trial.knows_rocr()) return {};
  if (&profile == &kEfa) {
    trial.set(kOptSharedMemoryPermitted, false);
    offer.close_may_block = offer.holds_back = std::string_view(wish.fabric) == "efa";
    offer.nic_reads = trial.leaves_to_nic(kOptEmulatedRead);
    if (gpu != nullptr && offer.nic_reads != true) return {};
    if (wish.mover == Mover::write && trial.leaves_to_nic(kOptEmulatedWrite) != true) return {};
    if (wish.mover == Mover::write && trial.set(kOptWriteLinesInOrder, true)) offer.protocols = kAllProtocols;
  } else if (wish.mover == Mover::write && !trial.writes_with_data()) {
    return {};
  }
  // Slingshot misreads a DMA-BUF before 2.5, and in any release exports its own.
  const bool imports = &profile != &kCxi && api_version() >= kDmabufVersion && linux_version() >= 512;
  offer.dmabuf = gpu != nullptr && gpu->dmabuf() && *options.settings.dmabuf != 0 && imports;
  return offer;
}

/// Best first.
std::vector<Wish> wishes_for(const Profile& profile, const Settings& settings) {
  std::vector<Wish> wishes{{nullptr, Mover::tagged}};
  if (&profile == &kCxi && settings.mover == "write") wishes = {{nullptr, Mover::write}};
  if (&profile == &kEfa)
    wishes = {{"efa-direct", Mover::write},
              {"efa-direct", Mover::write, true},
              {"efa", Mover::write},
              {"efa", Mover::tagged}};
  std::erase_if(wishes, [&](const Wish& wish) {
    return (!settings.mover.empty() && settings.mover != name_of(wish.mover)) ||
           (wish.fabric != nullptr && !settings.efa_fabric.empty() && settings.efa_fabric != wish.fabric);
  });
  return wishes;
}

[[noreturn]] void explain_absence(const Profile& profile, const BackendOptions& options) {
  const Settings& settings = options.settings;
  if (find_interfaces({&profile, options.host}, wishes_for(profile, {}).back()).empty()) {
    if (&profile == &kAnyProvider)
      throw Error(Fault::system, "FI_PROVIDER={:.80} offers no NIC that braid can use; see `fi_info -t FI_EP_RDM`",
                  settings.provider);
    throw Error(Fault::system,
                "libfabric {}.{} offers no {} NIC; check that it is a build with that provider, and that FI_PROVIDER "
                "allows it",
                FI_MAJOR(fi_version()), FI_MINOR(fi_version()), profile.name);
  }
  if (&profile == &kEfa && settings.efa_fabric == "efa-direct")
    throw Error(Fault::usage,
                "BRAID_EFA_FABRIC=efa-direct needs the write mover, RDMA write and libfabric 2.1; unset it");
  const char* needs = &profile == &kEfa ? "a NIC with RDMA write" : "libfabric 2.5, with FI_CXI_ENABLE_WRITEDATA=1";
  throw Error(Fault::usage, "BRAID_MOVER=write needs {}; unset it",
              &profile == &kAnyProvider ? "another back end than ofi" : needs);
}

Offer best_offer(const Profile& profile, const BackendOptions& options) {
  for (const host::Gpu* gpu = host::Gpu::find();; gpu = nullptr) {
    for (const Wish& wish : wishes_for(profile, options.settings))
      if (auto offer = try_wish(profile, options, wish, gpu)) return std::move(*offer);
    if (gpu == nullptr) explain_absence(profile, options);
  }
}

}  // namespace

Offer discover(const Profile& profile, const BackendOptions& options) {
  if (&profile == &kEfa) efa::tame_settings();
  drop_fatal_settings();
  if (&profile != &kEfa) return best_offer(profile, options);
  efa::RdmaDemand demand;
  Offer offer = best_offer(profile, options);
  if (offer.nic_reads != true) demand.refuse(options.host);
  return offer;
}

}  // namespace braid::ofi
