#include "ofi/provider.h"

#include "ofi/discovery.h"
#include "ofi/teardown.h"
#include "ofi/trial.h"

namespace braid::ofi {

Offer Provider::discover(const BackendOptions& options) const { return best_offer(*this, options); }

bool Provider::knows_rocr(const Trial& trial) const { return trial.registers_rocr(); }

bool Provider::qualify(Trial& trial, const Usage& usage, Offer& /*offer*/) const {
  return usage.mover == Mover::tagged || trial.writes_with_data();
}

void Provider::explain_absence(const Settings& /*settings*/, bool has_nics) const {
  if (has_nics) throw Error(Fault::usage, "BRAID_MOVER=write needs {}; unset it", profile.needed_for_writes);
  throw Error(Fault::system,
              "libfabric {}.{} offers no {} NIC; check that it is a build with that provider, and that FI_PROVIDER "
              "allows it",
              FI_MAJOR(fi_version()), FI_MINOR(fi_version()), profile.name);
}

std::vector<std::string> Provider::warnings(const Offer& offer) const {
  if (host::Gpu::find() == nullptr || offer.gpu != nullptr) return {};
  return {
      formatted("{} cannot reach GPU memory by {}, so data goes through the host, which is far slower; that needs {}",
                offer.host, profile.name, profile.needed_for_gpus)};
}

size_t Provider::most_arrivals(const Offer& offer) const {
  if (offer.mover == Mover::write) return profile.completions / 2;
  return std::max(profile.most_receives, offer.interfaces.front().info->rx_attr->size) / 2;
}

std::unique_ptr<Teardown> Provider::make_teardown(std::shared_ptr<NicEndpoints> nic, Drain& drain) const {
  return std::make_unique<Teardown>(std::move(nic), drain);
}

}  // namespace braid::ofi
