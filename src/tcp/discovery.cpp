#include "tcp/discovery.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace braid::ofi {
namespace {

constexpr uint32_t kApiVersion = FI_VERSION(1, 17);
/// The flag of fi_getinfo by which libfabric's own layers reach providers that FI_PROVIDER hides: OFI_GETINFO_HIDDEN.
constexpr uint64_t kWithHidden = uint64_t{1} << 60;

/// 1.17 has native RDM endpoints only in `net`, which later became `tcp`. Neither may be layered under ofi_rxm, which
/// crashes when an endpoint is closed in mid-transfer.
const char* tcp_provider() { return FI_VERSION_LT(fi_version(), FI_VERSION(1, 18)) ? "net" : "tcp"; }

Owned<fi_info> make_hints() {
  Owned<fi_info> hints(fi_allocinfo());
  if (!hints) throw std::bad_alloc();
  hints->caps = FI_MSG | FI_TAGGED | FI_RMA | FI_SEND | FI_RECV | FI_WRITE | FI_REMOTE_WRITE;
  hints->ep_attr->type = FI_EP_RDM;
  hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  hints->domain_attr->control_progress = hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
  hints->domain_attr->cq_data_size = sizeof(uint64_t);
  hints->fabric_attr->prov_name = strdup(tcp_provider());
  return hints;
}

/// The provider names a fabric by its subnet: "10.1.0.0/16".
Nic nic_of(const fi_info& info) {
  Nic nic{info.domain_attr->name, from_sockaddr(*static_cast<const sockaddr*>(info.src_addr)).ip, 128};
  if (const char* slash = std::strrchr(info.fabric_attr->name, '/'))
    nic.prefix = std::atoi(slash + 1) + (is_ipv4(nic.ip) ? 96 : 0);
  return nic;
}

/// With no `node`, for each address that libfabric's settings allow.
std::vector<Interface> ask_provider(const char* node, uint64_t flags) {
  fi_info* first = nullptr;
  const int result = fi_getinfo(kApiVersion, node, nullptr, flags, make_hints().get(), &first);
  const Owned<fi_info> list(first);
  if (result != -FI_ENODATA) require(result, "fi_getinfo");
  std::vector<Interface> offered;
  for (const fi_info* info = first; info != nullptr; info = info->next) {
    if (std::string_view(info->fabric_attr->prov_name) != tcp_provider() || info->src_addr == nullptr) continue;
    if (!offered.emplace_back(Interface{nic_of(*info), Owned<fi_info>(fi_dupinfo(info))}).info) throw std::bad_alloc();
  }
  return offered;
}

std::vector<Interface> ask_for_each_address() {
  std::vector<Interface> offered;
  for (const auto& [name, subnet] : interface_addresses()) {
    if (is_link_local(subnet.ip)) continue;
    std::vector<Interface> one = ask_provider(to_text(subnet.ip).c_str(), FI_SOURCE | FI_NUMERICHOST | kWithHidden);
    if (!one.empty()) offered.push_back({{name, subnet.ip, subnet.prefix}, std::move(one.front().info)});
  }
  return offered;
}

}  // namespace

std::vector<Interface> discover_tcp(std::optional<bool> ipv4, bool unfiltered) {
  std::vector<Interface> found;
  for (Interface& offered : unfiltered ? ask_for_each_address() : ask_provider(nullptr, 0)) {
    const Nic& nic = offered.nic;
    if (is_link_local(nic.ip) || (ipv4 && *ipv4 != is_ipv4(nic.ip))) continue;
    auto same = std::ranges::find_if(found, [&](const Interface& other) { return other.nic.name == nic.name; });
    if (same == found.end())
      same = found.insert(same, Interface{});
    else if (is_ipv4(same->nic.ip) || !is_ipv4(nic.ip))
      continue;
    *same = std::move(offered);
  }
  if (found.empty())
    throw Error(Fault::system,
                "libfabric's {0} provider offers no NIC; check that one is up, and that FI_PROVIDER, FI_{1}_IFACE and "
                "NCCL_SOCKET_FAMILY allow {0} on it",
                tcp_provider(), std::string_view(tcp_provider()) == "net" ? "NET" : "TCP");
  std::ranges::sort(found, {}, [](const Interface& interface) { return interface.nic.name; });
  return found;
}

}  // namespace braid::ofi
