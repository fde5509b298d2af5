#include "ofi/efa/teardown.h"

#include "ofi/efa/releases.h"

namespace braid::ofi::efa {

bool EfaTeardown::probe_all_peers(Endpoint& endpoint) const {
  return endpoint.probe_all_peers(nic_->nowhere().byte, nic_->nowhere().descriptor);
}

// What a full receiver has refused is posted again after a delay, by a poll of any endpoint in the domain. That must
// happen while its memory is still registered. During the delay the provider takes no other post for that peer.
void EfaTeardown::await_retries(Endpoint& endpoint) const {
  const Time deadline = read_clock() + drain_.longest_close();
  for (bool delayed = !endpoint.frozen(); delayed && read_clock() < deadline;) {
    delayed = !probe_all_peers(endpoint);
    nic_->anchor.nudge();
    drain_.lock().unlocked([] { std::this_thread::yield(); });
  }
}

Teardown::Ending EfaTeardown::prepare(Endpoint& endpoint) {
  const Offer& offer = nic_->domain.offer;
  const bool receives = endpoint.duty() == Duty::receiving;
  const bool fragile = offer.mover == Mover::tagged && close_waits_for_all_packets();
  const auto unfinished = [&] { return endpoint.has_posts(0) || endpoint.has_failed(); };
  endpoint.cancel_receives(0);
  while (endpoint.reap()) continue;
  const bool probed = fragile && unfinished() && probe_all_peers(endpoint);
  drain_.run(endpoint, 0);
  const bool reads = receives && offer.nic_reads != false;
  if (fragile && unfinished()) {
    const bool nic_is_done = probed && !endpoint.has_probes();
    if (!nic_is_done || close_crashes_under_transfer()) {
      await_retries(endpoint);
      return {true, reads && !nic_is_done ? Doubt::for_ever : Doubt::none};
    }
  }
  // Before 2.3 the provider itself may fill a receive until the close has ended.
  return {false, receives && (reads || fragile) ? Doubt::until_closed : Doubt::none};
}

void EfaTeardown::close(Endpoint& endpoint, bool abandoned) {
  Endpoint::Handles handles = endpoint.detach();
  if (abandoned) return abandon(std::move(handles));
  for (Endpoint* each : nic_->all()) each->freeze(true);
  drain_.lock().unlocked([&] { closer_.close(std::move(handles)); });
}

void EfaTeardown::close_all() {
  // These come first, as a close freezes the other endpoints.
  despite_no_memory([&] {
    for (Endpoint* endpoint : {&nic_->sending, &nic_->receiving})
      if (endpoint->is_open() && prepare(*endpoint).abandoned) close(*endpoint, true);
  });
  for (Endpoint* endpoint : nic_->all())
    if (endpoint->is_open()) close(*endpoint, false);
}

void EfaTeardown::wait(Duration patience) {
  drain_.lock().unlocked([&] { closer_.wait(patience); });
}

bool EfaTeardown::waits_for_reads() const { return close_waits_for_all_packets(); }

}  // namespace braid::ofi::efa
