#pragma once

#include "ofi/exports.h"
#include "ofi/offer.h"

namespace braid::ofi {

class Drain;
class NicEndpoints;
class Teardown;
class Trial;

/// One way to use a provider.
struct Usage {
  const char* fabric;
  Mover mover;
  /// Whether an immediate may use up a receive. A NIC that need not do so will if it is allowed to.
  bool solicited = false;
  /// What the completion of a post must mean.
  uint64_t completion = FI_TRANSMIT_COMPLETE;
};

/// What is particular to one provider of libfabric, where its Profile cannot say it. Each has a folder of its own.
class Provider {
 public:
  virtual ~Provider() = default;

  // Finding what it can do.
  /// Throws the reason if its NICs cannot be used.
  virtual Offer discover(const BackendOptions& options) const;
  /// Best first. The last needs the least.
  virtual std::vector<Usage> usages(const Settings& /*settings*/) const { return {{nullptr, Mover::tagged}}; }
  /// Whether an entry from fi_getinfo is this provider's, and of use.
  virtual bool takes(const fi_info& info) const { return profile.name == info.fabric_attr->prov_name; }
  /// The NIC's address, if it has one that is as long as an IP address, but not in the form of a socket's.
  virtual std::optional<IpAddress> address_of(const fi_info& /*info*/) const { return {}; }
  /// Whether this libfabric can reach an AMD GPU's memory.
  virtual bool knows_rocr(const Trial& trial) const;
  /// Tries a usage on an endpoint, and completes the offer. Returns whether it works.
  virtual bool qualify(Trial& trial, const Usage& usage, Offer& offer) const;
  /// Throws why no usage works. `has_nics` says whether the provider offers any.
  [[noreturn]] virtual void explain_absence(const Settings& settings, bool has_nics) const;

  // Once it is in use.
  /// Sets NCCL's variables, which would harm another back end.
  virtual std::vector<Export> export_for_nccl() const { return {}; }
  virtual std::vector<std::string> warnings(const Offer& offer) const;
  /// See NicFacts.
  virtual float latency_us() const { return 0; }
  /// How many immediates or tagged receives may be outstanding before something overruns.
  virtual size_t most_arrivals(const Offer& offer) const;
  /// May throw better words for an error of fi_domain.
  virtual void explain_domain_error(int /*error*/, const std::string& /*where*/) const {}
  /// Amends what is asked of fi_endpoint.
  virtual void amend(fi_info& /*info*/) const {}
  /// Whether the receiver of a tagged message of this length must say that it has it. See Profile::needs_receipts.
  virtual bool needs_receipt(size_t /*length*/) const { return false; }
  virtual std::unique_ptr<Teardown> make_teardown(std::shared_ptr<NicEndpoints> nic, Drain& drain) const;

  const Profile& profile;
  const Exports& exports;

 protected:
  Provider(const Profile& of, const Exports& exported) : profile(of), exports(exported) {}
};

}  // namespace braid::ofi
