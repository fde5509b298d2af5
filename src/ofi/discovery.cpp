#include "ofi/discovery.h"

#include <cstring>

#include "ofi/trial.h"

namespace braid::ofi {
namespace {

Owned<fi_info> make_hints(const Profile& profile, const Usage& usage, bool gpu) {
  Owned<fi_info> hints(fi_allocinfo());
  if (!hints) throw std::bad_alloc();
  hints->caps =
      FI_MSG | FI_SEND | FI_RECV | (usage.mover == Mover::write ? FI_RMA | FI_WRITE | FI_REMOTE_WRITE : FI_TAGGED);
  hints->caps |= profile.capabilities;
  if (gpu) hints->caps |= FI_HMEM | FI_RMA | FI_READ | FI_REMOTE_READ;
  hints->mode = FI_CONTEXT | FI_CONTEXT2 | (usage.solicited ? FI_RX_CQ_DATA : 0);
  hints->ep_attr->type = FI_EP_RDM;
  hints->tx_attr->op_flags = usage.completion;
  hints->tx_attr->size = profile.sends;
  hints->rx_attr->size = profile.receives;
  hints->domain_attr->threading = FI_THREAD_SAFE;
  hints->domain_attr->mr_mode = profile.memory_modes;
  hints->domain_attr->cq_data_size = usage.mover == Mover::write ? sizeof(uint32_t) : 0;
  if (profile.is_provider_name) hints->fabric_attr->prov_name = strndup(profile.name.data(), profile.name.size());
  if (usage.fabric != nullptr) hints->fabric_attr->name = strdup(usage.fabric);
  return hints;
}

/// The core pairs NICs and names them by an IP address. A fabric's own address serves, as if all were in one subnet.
Nic nic_of(const fi_info& info, const Offer& offer) {
  Nic nic{info.domain_attr->name};
  if (nic.name.ends_with("-rdm")) nic.name.resize(nic.name.size() - std::strlen("-rdm"));
  const uint32_t format = info.src_addr != nullptr ? info.addr_format : uint32_t{FI_FORMAT_UNSPEC};
  if (format == FI_SOCKADDR || format == FI_SOCKADDR_IN || format == FI_SOCKADDR_IN6) {
    nic.ip = from_sockaddr(*static_cast<const sockaddr*>(info.src_addr)).ip;
    for (const auto& [name, subnet, running] : interface_addresses())
      if (subnet.ip == nic.ip) nic.prefix = subnet.prefix;
  } else if (const auto own = format != FI_FORMAT_UNSPEC ? offer.provider->address_of(info) : std::nullopt) {
    nic.ip = *own;
  } else {
    const size_t hash = std::hash<std::string>()(offer.host + "/" + nic.name);
    nic.ip[0] = 0xfd;
    std::memcpy(&nic.ip[nic.ip.size() - sizeof hash], &hash, sizeof hash);
  }
  return nic;
}

std::vector<Interface> find_interfaces(const Offer& offer, const Usage& usage) {
  fi_info* first = nullptr;
  const Owned<fi_info> hints = make_hints(*offer.profile, usage, offer.gpu != nullptr);
  const int result = fi_getinfo(api_version(), nullptr, nullptr, 0, hints.get(), &first);
  const Owned<fi_info> list(first);
  if (result != -FI_ENODATA) require(result, "fi_getinfo");

  std::vector<Interface> found;
  std::string_view provider;
  for (const fi_info* info = first; info != nullptr; info = info->next) {
    if (!offer.provider->takes(*info)) continue;
    if (provider.empty()) provider = info->fabric_attr->prov_name;
    if (provider != info->fabric_attr->prov_name) continue;
    Nic nic = nic_of(*info, offer);
    const bool known = std::ranges::any_of(found, [&](const Interface& other) { return other.nic.name == nic.name; });
    if (known) continue;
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

Offer empty_offer(const Provider& provider, const BackendOptions& options) {
  return {.provider = &provider, .profile = &provider.profile, .host = options.host};
}

std::optional<Offer> try_usage(const Provider& provider, const BackendOptions& options, const Usage& usage,
                               const host::Gpu* gpu) {
  Offer offer = empty_offer(provider, options);
  offer.mover = usage.mover;
  offer.gpu = gpu;
  offer.interfaces = find_interfaces(offer, usage);
  if (offer.interfaces.empty()) return {};
  drop_closed_nics(offer);
  offer.provider_name = offer.interfaces.front().info->fabric_attr->prov_name;

  Trial trial(offer);
  // A CUDA call from the provider can deadlock with a running kernel. A libfabric without CUDA refuses the option.
  const bool cuda = gpu != nullptr && gpu->vendor() == host::Gpu::Vendor::nvidia;
  if (cuda && !trial.set(kOptCudaApiPermitted, false)) return {};
  if (gpu != nullptr && !cuda && !provider.knows_rocr(trial)) return {};
  if (!provider.qualify(trial, usage, offer)) return {};
  const bool imports = provider.profile.imports_dmabuf && api_version() >= kDmabufVersion && linux_version() >= 512;
  offer.dmabuf = gpu != nullptr && gpu->dmabuf() && *options.settings.dmabuf != 0 && imports;
  return offer;
}

}  // namespace

Offer best_offer(const Provider& provider, const BackendOptions& options) {
  const Settings& settings = options.settings;
  for (const host::Gpu* gpu = host::Gpu::find();; gpu = nullptr) {
    for (const Usage& usage : provider.usages(settings)) {
      if (!settings.mover.empty() && settings.mover != name_of(usage.mover)) continue;
      if (auto offer = try_usage(provider, options, usage, gpu)) return std::move(*offer);
    }
    if (gpu != nullptr) continue;
    const Usage least = provider.usages({}).back();
    provider.explain_absence(settings, !find_interfaces(empty_offer(provider, options), least).empty());
  }
}

}  // namespace braid::ofi
