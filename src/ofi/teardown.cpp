#include "ofi/teardown.h"

#include <atomic>

namespace braid::ofi {

/// They form a list, by which a leak checker finds them.
struct Teardown::Abandoned {
  std::shared_ptr<NicEndpoints> nic;
  std::list<Endpoint::Handles> endpoints;
  Abandoned* earlier = nullptr;
};

Teardown::Teardown(std::shared_ptr<NicEndpoints> nic, Drain& drain)
    : nic_(std::move(nic)), drain_(drain), unused_(std::make_unique<Abandoned>()), abandoned_(unused_.get()) {}

Teardown::~Teardown() = default;

Teardown::Ending Teardown::prepare(Endpoint& endpoint) {
  endpoint.cancel_receives(0);
  drain_.run(endpoint, 0);
  const bool may_be_filled = endpoint.duty() == Duty::receiving && !nic_->domain.offer.close_fences;
  return {false, may_be_filled ? Doubt::for_ever : Doubt::none};
}

void Teardown::close(Endpoint& endpoint, bool abandoned) {
  Endpoint::Handles handles = endpoint.detach();
  if (abandoned) return abandon(std::move(handles));
  drain_.lock().unlocked([&] { const Endpoint::Handles closed = std::move(handles); });
}

void Teardown::abandon(Endpoint::Handles endpoint) noexcept {
  static std::atomic<Abandoned*> latest = nullptr;
  if (!despite_no_memory([&] { abandoned_->endpoints.push_back(std::move(endpoint)); })) endpoint.release();
  if (!unused_) return;
  abandoned_->nic = nic_;
  abandoned_->earlier = latest.exchange(unused_.release());
}

}  // namespace braid::ofi
