#include "tcp/path.h"

#include <random>

namespace braid::ofi {
namespace {

/// Receives posted for frames. With none left, TCP holds the sender back until one is posted again.
constexpr uint32_t kFrameSlots = 8;

/// Ids start at random, because a closed endpoint's port may go to another process while its peer still sends there.
/// They fit a tag of 63 bits beside an immediate, and are never 0, the context of an error that belongs to no post.
EndpointId new_id() {
  static std::atomic<EndpointId> last = std::random_device()();
  return ++last % INT32_MAX + 1;
}

}  // namespace

OfiPath::OfiPath(OfiPort& port, Role role, size_t nic, std::optional<size_t> worker, PathEvents& events)
    : port_(port), events_(events), role_(role), nic_(nic), id_(new_id()), lane_(&port.lane_) {
  if (worker) {
    worker_ = &(*port.workers_)[*worker];
    channel_ = &port.channels_[*worker];
    lane_ = &worker_->lane();
  }
  if (role == Role::notes) frames_ = std::make_unique_for_overwrite<std::byte[]>(kFrameSlots * kMaxFrameBytes);

  const std::lock_guard lock(lane_->lock());
  endpoint_ = &lane_->open(*port.infos_[nic], id_, worker ? channel_->inbox : port.inbox_);
  try {
    address_ = endpoint_->address();
    for (uint32_t slot = 0; frames_ && slot < kFrameSlots; ++slot)
      require(endpoint_->post(frame_receive(slot)), "fi_recv");
    port.paths_.emplace(id_, this);
  } catch (...) {
    lane_->close(id_);
    throw;
  }
}

OfiPath::~OfiPath() {
  OfiPath::fence();
  port_.paths_.erase(id_);
}

void OfiPath::connect(const PathAddress& peer) {
  const std::lock_guard lock(lane_->lock());
  endpoint_->connect(peer);
  peer_ = peer;
}

// The sender posts first, so it is the one that connects.
uint64_t OfiPath::bytes_moved() {
  return role_ == Role::sending ? port_.counts_.sent_to(Endpoint::listener_of(peer_))
                                : port_.counts_.received_at(Endpoint::listener_of(address_));
}

// Neither fi_cancel nor closing the region stops a TCP transfer that has begun. Closing the endpoint does.
void OfiPath::fence() {
  if (std::exchange(endpoint_, nullptr) == nullptr) return;
  const std::lock_guard lock(lane_->lock());
  // A message may have overtaken its receive, and would be lost with the endpoint.
  if (worker_ != nullptr && role_ == Role::receiving) worker_->post_queued();
  lane_->close(id_, chunk_has_come_);
}

bool OfiPath::post(const Post& post) {
  if (worker_ == nullptr) {
    const std::lock_guard lock(lane_->lock());
    return lane_->post(post);
  }
  const bool queued = channel_->posts.push(post);
  worker_->wake();
  return queued;
}

Post OfiPath::frame_receive(uint32_t slot) {
  return {Post::Kind::receive, id_, slot, 0, &frames_[slot * kMaxFrameBytes], kMaxFrameBytes};
}

bool OfiPath::send_frame(Bytes frame, uint32_t cookie) {
  return post({Post::Kind::send, id_, cookie, 0, const_cast<std::byte*>(frame.data()), frame.size()});
}

bool OfiPath::send_chunk(const Chunk& chunk) {
  const auto kind = port_.mover_ == Mover::write ? Post::Kind::write : Post::Kind::send_tagged;
  return post(
      {kind, id_, chunk.cookie, chunk.immediate, chunk.bytes.data(), chunk.bytes.size(), chunk.address, chunk.key});
}

bool OfiPath::receive_chunk(const Chunk& chunk) {
  return post(
      {Post::Kind::receive_tagged, id_, chunk.immediate, chunk.immediate, chunk.bytes.data(), chunk.bytes.size()});
}

void OfiPath::on_completion(const Completion& completion, Arrivals& arrivals) {
  switch (completion.kind) {
    case Completion::Kind::sent:
      return events_.on_sent(completion.value);
    case Completion::Kind::written:
      chunk_has_come_ = true;
      return arrivals.on_written(completion.value, nic_, 0);
    case Completion::Kind::received_tagged:
      chunk_has_come_ = true;
      return arrivals.on_received(completion.value, completion.length);
    case Completion::Kind::failed:
      return events_.on_error(fi_strerror(static_cast<int>(completion.value)));
    case Completion::Kind::received:
      events_.on_frame({frame_receive(completion.value).data, completion.length});
      if (!post(frame_receive(completion.value))) events_.on_error("the provider has no room for a receive");
  }
}

}  // namespace braid::ofi
