#include "tcp/lane.h"

namespace braid::ofi {

void Inbox::push(const Completion& completion) {
  if (retry() || !queue_.push(completion)) overflow_.push_back(completion);
}

bool Inbox::retry() {
  while (!overflow_.empty() && queue_.push(overflow_.front())) overflow_.pop_front();
  return !overflow_.empty();
}

Domain& Lane::domain(fi_info& info) {
  if (domain_) return *domain_;
  domain_.emplace(info, poller_ != nullptr);
  // Edge-triggered, because 1.17 leaves the descriptor readable for good after the first completion.
  if (poller_ != nullptr) poller_->watch(domain_->wait_fd(), EPOLLIN | EPOLLET);
  return *domain_;
}

Endpoint& Lane::open(fi_info& info, EndpointId id, Inbox& inbox) {
  return endpoints_.emplace(id, Entry{{domain(info), info, id}, &inbox}).first->second.endpoint;
}

void Lane::close(EndpointId id, bool caller_is_in) {
  const auto found = endpoints_.find(id);
  if (found == endpoints_.end()) return;
  const auto unanswered = found->second.endpoint.doorway().shut(caller_is_in);
  domain_->make_progress();
  poll();
  endpoints_.erase(found);
  Doorway::close_forgotten(unanswered);
}

Owned<fid_mr> Lane::register_memory(fi_info& info, std::span<std::byte> memory, uint64_t key) {
  return domain(info).register_memory(memory, key);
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
  for (bool more = domain_.has_value(); more;) {
    for (const Completion& completion : std::span(batch).first(domain_->read(batch, more))) {
      any = true;
      if (const auto found = endpoints_.find(completion.endpoint); found != endpoints_.end())
        found->second.inbox->push(completion);
    }
  }
  return any;
}

}  // namespace braid::ofi
