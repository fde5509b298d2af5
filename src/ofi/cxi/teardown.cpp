#include "ofi/cxi/teardown.h"

#include <rdma/fi_tagged.h>
#include <sched.h>

namespace braid::ofi::cxi {

// Other peers still send to a receiving endpoint, and closing it would stop no receive. See close_kills_senders.
Teardown::Ending CxiTeardown::prepare(Endpoint& endpoint) {
  return {endpoint.duty() == Duty::receiving, Teardown::prepare(endpoint).doubt};
}

void CxiTeardown::close(Endpoint& endpoint, bool abandoned) {
  Teardown::close(endpoint, abandoned || !rests(endpoint));
}

void CxiTeardown::close_all() {
  use_up_receives(nic_->anchor);
  for (Endpoint* endpoint : nic_->all())
    if (endpoint->is_open()) close(*endpoint, false);
}

// A peer may send frames until the very end. Their receives are filled with empty messages, as a cancel is not safe in
// every matching mode: see matcher.h. If those do not cross this NIC's link, no frame does either.
void CxiTeardown::use_up_receives(Endpoint& anchor) const {
  const fi_addr_t self = anchor.insert(anchor.name());
  size_t posted = anchor.count_posts(Event::Kind::frame_received);
  size_t unsent = posted;
  for (Time stirred = read_clock(); posted > 0 && read_clock() - stirred < drain_.quiet_time();) {
    while (unsent > 0 && fi_inject(anchor.get(), nullptr, 0, self) != -FI_EAGAIN) --unsent;
    if (anchor.reap())
      stirred = read_clock();
    else
      drain_.lock().unlocked(::sched_yield);
    posted = anchor.count_posts(Event::Kind::frame_received);
  }
}

// The provider takes no receive while it recovers, and starts to recover only when it is polled. So nothing may poll
// the endpoint between this and its close. The receive is of the kind that the endpoint gets no message for.
bool CxiTeardown::rests(const Endpoint& endpoint) const {
  if (endpoint.duty() == Duty::sending) return true;
  static fi_context2 context;
  const auto receive = [&] {
    return endpoint.duty() == Duty::anchor
               ? fi_trecv(endpoint.get(), nullptr, 0, nullptr, FI_ADDR_UNSPEC, 0, 0, &context)
               : fi_recv(endpoint.get(), nullptr, 0, nullptr, FI_ADDR_UNSPEC, &context);
  };
  for (const Time deadline = read_clock() + drain_.longest_close(); read_clock() < deadline;) {
    if (receive() != -FI_EAGAIN) return true;
    endpoint.nudge();
    drain_.lock().unlocked(::sched_yield);
  }
  return false;
}

}  // namespace braid::ofi::cxi
