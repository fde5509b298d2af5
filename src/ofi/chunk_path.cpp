#include "ofi/chunk_path.h"

#include <rdma/fi_tagged.h>

namespace braid::ofi {

ChunkPath::Buffer ChunkPath::buffer_of(const Chunk& chunk) const {
  if (chunk.bytes.empty()) return {{nic_endpoints_.nowhere().byte, 0}, nic_endpoints_.nowhere().descriptor};
  return {{chunk.bytes.data(), chunk.bytes.size()}, static_cast<const OfiRegion*>(chunk.region)->descriptors[nic_]};
}

PathAddress ChunkPath::address() const {
  PathAddress address = address_;
  if (nic_endpoints_.domain.offer.profile->needs_receipts)
    address.insert(address.end(), nic_endpoints_.anchor.name().begin(), nic_endpoints_.anchor.name().end());
  return address;
}

void ChunkPath::connect(const PathAddress& peer) {
  if (!nic_endpoints_.domain.offer.profile->needs_receipts) return OfiPath::connect(peer);
  const auto anchor = peer.end() - std::min(std::ssize(peer), std::ssize(nic_endpoints_.anchor.name()));
  OfiPath::connect({peer.begin(), anchor});
  peer_anchor_ = nic_endpoints_.anchor.insert({anchor, peer.end()});
}

void ChunkPath::on_frame(Bytes frame) {
  if (const auto cookie = NicEndpoints::cookie_in(frame)) on_sent(*cookie);
}

bool ChunkPath::send_chunk(const Chunk& chunk) {
  if (endpoint == nullptr || endpoint->closing) return false;
  const Offer& offer = nic_endpoints_.domain.offer;
  Buffer source = buffer_of(chunk);
  const bool by_receipt = offer.mover == Mover::tagged && offer.provider->needs_receipt(chunk.bytes.size());
  return endpoint->post(
      {by_receipt ? Event::Kind::chunk_left : Event::Kind::chunk_sent, id_, chunk.cookie}, [&](void* context) {
        // Not every provider takes an immediate in fi_writemsg.
        if (offer.mover == Mover::write)
          return fi_writedata(endpoint->get(), source.bytes.iov_base, source.bytes.iov_len, source.descriptor,
                              chunk.immediate, peer_, chunk.address, chunk.key, context);
        const fi_msg_tagged message{&source.bytes, &source.descriptor, 1, peer_, tag_of(peer_id_, chunk.immediate), 0,
                                    context,       chunk.cookie};
        return fi_tsendmsg(endpoint->get(), &message,
                           FI_COMPLETION | (by_receipt ? FI_REMOTE_CQ_DATA : offer.profile->matched));
      });
}

bool ChunkPath::receive_chunk(const Chunk& chunk) {
  if (endpoint == nullptr || endpoint->closing) return false;
  const Buffer sink = buffer_of(chunk);
  return endpoint->post({Event::Kind::chunk_received, id_, chunk.immediate}, [&](void* context) {
    return fi_trecv(endpoint->get(), sink.bytes.iov_base, sink.bytes.iov_len, sink.descriptor, FI_ADDR_UNSPEC,
                    tag_of(id_, chunk.immediate), 0, context);
  });
}

bool ChunkPath::wind_down() {
  if (endpoint == nullptr) return doubt != Doubt::until_closed;
  endpoint->cancel_receives(id_);
  if (!endpoint->has_posts(id_)) return true;
  const Offer& offer = nic_endpoints_.domain.offer;
  if (!offer.close_fences) return false;
  if (offer.nic_reads == false) return true;
  // A close would wait for the NIC to end its reads, with the whole NIC out of use. This waits with it in use.
  if (transport_.teardown(nic_).waits_for_reads() && probe_ != Probe::ended) {
    const Flusher::Sink nowhere = nic_endpoints_.nowhere();
    if (probe_ == Probe::unsent && endpoint->probe(peer_, id_, nowhere.byte, nowhere.descriptor)) probe_ = Probe::sent;
    return false;
  }
  take_back_posts();
  return doubt != Doubt::until_closed;
}

void ChunkPath::on_probed(bool answered) {
  probe_ = Probe::ended;
  given_up_ = !answered;
}

void ChunkPath::take_back_posts() {
  Endpoint* const on = std::exchange(endpoint, nullptr);
  if (on == nullptr || on == &nic_endpoints_.anchor) return;
  // If the drain throws, no later fence may pass for proved.
  const Doubt before = std::exchange(doubt, Doubt::for_ever);
  const bool drained = transport_.drain().run(*on, id_);
  doubt = before;
  // After an error, the provider may have state for that peer which only a close ends.
  const Offer& offer = nic_endpoints_.domain.offer;
  const bool spoilt = on == &nic_endpoints_.sending ? failed_ : offer.outlasts_errors && on->has_failed();
  if (drained && (!spoilt || offer.mover == Mover::write)) return;
  endpoint = on;
  transport_.retire(nic_, *on);
}

void ChunkPath::fence() {
  if (endpoint == &nic_endpoints_.receiving && nic_endpoints_.domain.offer.close_stops_writes) {
    if (!empty_) transport_.stop_writes();
    endpoint = nullptr;
  }
  take_back_posts();
  if (doubt == Doubt::until_closed) transport_.await_close(nic_);
}

}  // namespace braid::ofi
