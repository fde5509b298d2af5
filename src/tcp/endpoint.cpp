#include "tcp/endpoint.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include <cstring>

namespace braid::ofi {
namespace {

struct Address {
  EndpointId id;
  std::array<uint8_t, 64> name;  ///< A socket address.
};

Address parse(const PathAddress& bytes) {
  Address address{};
  if (bytes.size() == sizeof address) std::memcpy(&address, bytes.data(), sizeof address);
  return address;
}

}  // namespace

Endpoint::Endpoint(Domain& domain, fi_info& info, EndpointId id) : id_(id) {
  fi_av_attr attributes{.type = FI_AV_TABLE, .count = 1};
  peers_ = make<fid_av>("fi_av_open", [&](auto out) { return fi_av_open(domain.get(), &attributes, out, nullptr); });
  const int likely = Doorway::next_descriptor();
  endpoint_ = make<fid_ep>("fi_endpoint", [&](auto out) { return fi_endpoint(domain.get(), &info, out, nullptr); });
  require(fi_ep_bind(endpoint_.get(), &peers_->fid, 0), "fi_ep_bind");
  require(fi_ep_bind(endpoint_.get(), &domain.queue()->fid, FI_TRANSMIT | FI_RECV), "fi_ep_bind");
  require(fi_enable(endpoint_.get()), "fi_enable");

  sockaddr_storage name{};
  size_t length = sizeof name;
  require(fi_getname(&endpoint_->fid, &name, &length), "fi_getname");
  doorway_ = {reinterpret_cast<const sockaddr&>(name), likely};
}

PathAddress Endpoint::address() const {
  Address address{id_};
  size_t length = address.name.size();
  require(fi_getname(&endpoint_->fid, address.name.data(), &length), "fi_getname");
  PathAddress bytes(sizeof address);
  std::memcpy(bytes.data(), &address, sizeof address);
  return bytes;
}

SocketAddress Endpoint::listener_of(const PathAddress& address) {
  const auto name = parse(address).name;
  sockaddr_storage storage{};
  std::memcpy(&storage, name.data(), name.size());
  return from_sockaddr(reinterpret_cast<const sockaddr&>(storage));
}

void Endpoint::connect(const PathAddress& peer) {
  const Address address = parse(peer);
  peer_id_ = address.id;
  if (fi_av_insert(peers_.get(), address.name.data(), 1, &peer_, 0, nullptr) != 1) require(-FI_EINVAL, "fi_av_insert");
}

ssize_t Endpoint::post(const Post& post) {
  void* context = reinterpret_cast<void*>(pack(id_, post.cookie));
  const iovec local{post.data, post.length};
  void* descriptor = nullptr;
  // Without this a chunk would complete once the socket has it, and could be lost after its source is reused.
  constexpr uint64_t kDelivered = FI_COMPLETION | FI_DELIVERY_COMPLETE;
  switch (post.kind) {
    case Post::Kind::send:
      return fi_senddata(endpoint_.get(), post.data, post.length, nullptr, pack(peer_id_, 0), peer_, context);
    case Post::Kind::receive:
      return fi_recv(endpoint_.get(), post.data, post.length, nullptr, FI_ADDR_UNSPEC, context);
    case Post::Kind::write: {
      const fi_rma_iov remote{post.address, post.length, post.key};
      const fi_msg_rma message{&local, &descriptor, 1, peer_, &remote, 1, context, pack(peer_id_, post.immediate)};
      return fi_writemsg(endpoint_.get(), &message, kDelivered | FI_REMOTE_CQ_DATA);
    }
    case Post::Kind::send_tagged: {
      const fi_msg_tagged message{&local, &descriptor, 1, peer_, pack(peer_id_, post.immediate), 0, context, 0};
      return fi_tsendmsg(endpoint_.get(), &message, kDelivered);
    }
    case Post::Kind::receive_tagged:
      return fi_trecv(endpoint_.get(), post.data, post.length, nullptr, FI_ADDR_UNSPEC, pack(id_, post.immediate), 0,
                      context);
  }
  return -FI_EINVAL;
}

}  // namespace braid::ofi
