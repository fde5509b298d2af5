#include "ofi/lane.h"

namespace braid::ofi {

void Inbox::push(const Completion& completion) {
  if (retry() || !queue_.push(completion)) overflow_.push_back(completion);
}

bool Inbox::retry() {
  while (!overflow_.empty() && queue_.push(overflow_.front())) overflow_.pop_front();
  return !overflow_.empty();
}

Domain& Lane::domain(const Interface& interface) {
  const auto [place, added] = domains_.try_emplace(&interface, *interface.info, poller_ != nullptr);
  // Edge-triggered, because 1.17 leaves the descriptor readable for good after the first completion.
  if (added && poller_ != nullptr) poller_->watch(place->second.wait_fd(), EPOLLIN | EPOLLET);
  return place->second;
}

Endpoint& Lane::open(const Interface& interface, fi_info& info, EndpointId id, Inbox& inbox) {
  return endpoints_.emplace(id, Entry{{domain(interface), info, id}, &inbox}).first->second.endpoint;
}

void Lane::close(EndpointId id) {
  poll();
  endpoints_.erase(id);
}

Owned<fid_mr> Lane::register_memory(const Interface& interface, std::span<std::byte> memory, uint64_t key) {
  return domain(interface).register_memory(memory, key);
}

bool Lane::post(const Post& post) {
  const auto found = endpoints_.find(post.endpoint);
  if (found == endpoints_.end()) return true;
  const ssize_t result = found->second.endpoint.post(post);
  if (result == -FI_EAGAIN) return false;
  if (result < 0) found->second.inbox->push({Completion::Kind::failed, post.endpoint, static_cast<uint32_t>(-result)});
  return true;
}

bool Lane::poll() {
  bool any = false;
  Domain::Batch batch;
  for (auto& [interface, domain] : domains_) {
    for (bool more = true; more;) {
      for (const Completion& completion : std::span(batch).first(domain.read(batch, more))) {
        any = true;
        if (const auto found = endpoints_.find(completion.endpoint); found != endpoints_.end())
          found->second.inbox->push(completion);
      }
    }
  }
  return any;
}

}  // namespace braid::ofi
