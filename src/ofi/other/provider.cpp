#include "ofi/other/provider.h"

#include <algorithm>

#include "ofi/other/tcp_teardown.h"

namespace braid::ofi::other {
namespace {

constexpr Profile kProfile{
    .name = "ofi",
    .is_provider_name = false,
    .memory_modes = kUsualMemoryModes,
    .completions = 16384,
    .frame_receives = 64,
    // Above this, the copies cost more than a grant and an acknowledgement.
    .eager_bytes = 32 << 10,
    .post_time = std::chrono::microseconds(4),
    .matched = FI_DELIVERY_COMPLETE,
    .needed_for_writes = "another back end than ofi",
};

/// 1.17 has RDM endpoints of its own only in `net`, which later became `tcp`.
bool is_tcp(std::string_view name) { return name == "tcp" || name == "net"; }

class Other final : public Provider {
 public:
  explicit Other(std::vector<std::string_view> taken)
      : Provider(kProfile, export_defaults(kProfile.name, {}, false)), taken_(std::move(taken)) {}

  // TCP under ofi_rxm crashes when an endpoint is closed in mid-transfer.
  bool takes(const fi_info& info) const override {
    const std::string_view name = info.fabric_attr->prov_name;
    const bool link_local = info.src_addr != nullptr &&
                            (info.addr_format == FI_SOCKADDR || info.addr_format == FI_SOCKADDR_IN ||
                             info.addr_format == FI_SOCKADDR_IN6) &&
                            is_link_local(from_sockaddr(*static_cast<const sockaddr*>(info.src_addr)).ip);
    return std::ranges::count(taken_, name) == 0 && name != "tcp;ofi_rxm" && name != "net;ofi_rxm" && !link_local;
  }

  // On TCP the CPU fills a receive, from a socket that closes with the endpoint.
  bool qualify(Trial& /*trial*/, const Usage& /*usage*/, Offer& offer) const override {
    offer.close_fences = is_tcp(offer.provider_name);
    if (offer.close_fences) offer.nic_reads = false;
    // A chunk for a cancelled receive would pass for delivered. If its stream ended, 2.6 would also free it twice.
    offer.stores_for_known_senders = is_tcp(offer.provider_name);
    return true;
  }

  // On TCP any stronger level costs a message back for each frame, and a socket keeps frames in order without it.
  void amend(fi_info& info) const override {
    if (is_tcp(info.fabric_attr->prov_name)) info.tx_attr->op_flags = FI_INJECT_COMPLETE;
  }

  [[noreturn]] void explain_absence(const Settings& settings, bool has_nics) const override {
    if (has_nics) Provider::explain_absence(settings, has_nics);
    throw Error(Fault::system, "FI_PROVIDER={:.80} offers no NIC that braid can use; see `fi_info -t FI_EP_RDM`",
                settings.provider);
  }

  std::vector<std::string> warnings(const Offer& /*offer*/) const override { return {}; }

  std::unique_ptr<Teardown> make_teardown(std::shared_ptr<NicEndpoints> nic, Drain& drain) const override {
    if (is_tcp(nic->domain.offer.provider_name)) return std::make_unique<TcpTeardown>(std::move(nic), drain);
    return Provider::make_teardown(std::move(nic), drain);
  }

 private:
  std::vector<std::string_view> taken_;
};

}  // namespace

std::unique_ptr<Provider> make_provider(const Settings& settings, std::vector<std::string_view> taken) {
  if (settings.provider.empty()) throw Error(Fault::usage, "FI_PROVIDER names no provider; set it");
  return std::make_unique<Other>(std::move(taken));
}

}  // namespace braid::ofi::other
