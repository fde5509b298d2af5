// libfabric's calls on an endpoint. The many ways to post come down to two.
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include <algorithm>
#include <cstring>

#include "standin/ofi/endpoint.h"

namespace braid::standin::ofi {
namespace {

constexpr uint64_t kSend = FI_MSG | FI_SEND;
constexpr uint64_t kTaggedSend = FI_TAGGED | FI_SEND;
constexpr uint64_t kReceive = FI_MSG | FI_RECV;
constexpr uint64_t kTaggedReceive = FI_TAGGED | FI_RECV;
constexpr uint64_t kWrite = FI_RMA | FI_WRITE;
constexpr uint64_t kRead = FI_RMA | FI_READ;

struct Call {
  uint64_t kind;
  iovec range;
  void* descriptor;
  fi_addr_t peer;
  void* context;
  uint64_t tag = 0;      ///< Or the key.
  uint64_t address = 0;  ///< Or the bits to ignore.
  uint64_t data = 0;
  uint64_t flags = 0;
  bool usual_flags = true;
  bool reports = true;
  size_t ranges = 1;
};

Address entry_of(const Endpoint& endpoint, fi_addr_t peer) {
  const auto& entries = (*endpoint.table)->entries;
  require(peer < entries.size() && entries[peer], "an address is not in the address vector");
  return *entries[peer];
}

ssize_t submit(fid_ep* handle, const Call& call) {
  return attempt([&] {
    auto& endpoint = object_of<Endpoint>(handle);
    Domain& domain = *endpoint.domain;
    require(endpoint.enabled, "an endpoint is used before it is enabled", FI_EOPBADSTATE);
    require(call.ranges <= 1, "a post has more than one iov");
    if (call.kind == kWrite && (call.flags & FI_REMOTE_CQ_DATA) != 0) {
      require(call.usual_flags || !domain.nic.cxi, "fi_writemsg has FI_REMOTE_CQ_DATA", FI_EBADFLAGS);
      if (!domain.writedata) refuse(FI_ENOSYS);
    }
    Work work{
        call.context, call.kind, {{static_cast<std::byte*>(call.range.iov_base), call.range.iov_len}}, call.reports};
    if ((call.flags & FI_INJECT) == 0 || call.descriptor != nullptr)
      work.buffer = local_buffer(domain, call.range, call.descriptor, call.kind & ~(FI_MSG | FI_TAGGED | FI_RMA));
    if ((call.kind & FI_RECV) != 0) {
      const bool directed = call.peer != FI_ADDR_UNSPEC && (endpoint.caps & FI_DIRECTED_RECV) != 0;
      return endpoint.receive(
          {work, call.tag, call.address, directed ? std::optional(entry_of(endpoint, call.peer)) : std::nullopt});
    }
    const Header::Type rma = call.kind == kWrite ? Header::write : Header::ask;
    const Header header{.type = (call.kind & FI_RMA) != 0 ? rma : Header::offer,
                        .flags = (call.kind & (FI_MSG | FI_TAGGED)) | (call.flags & FI_REMOTE_CQ_DATA),
                        .tag = call.tag,
                        .address = call.address,
                        .data = call.data};
    endpoint.post({work, header, entry_of(endpoint, call.peer)},
                  call.flags | (call.usual_flags ? endpoint.usual_flags : 0));
  });
}

iovec range(const void* start, size_t length) { return {const_cast<void*>(start), length}; }

template <uint64_t kind, class Message>
ssize_t submit_message(fid_ep* handle, const Message* message, uint64_t flags) {
  const bool any = message->iov_count > 0;
  Call call{.kind = kind,
            .range = any ? *message->msg_iov : iovec{},
            .descriptor = any && message->desc != nullptr ? *message->desc : nullptr,
            .peer = message->addr,
            .context = message->context,
            .data = message->data,
            .flags = flags,
            .usual_flags = false,
            .ranges = message->iov_count};
  if constexpr ((kind & FI_TAGGED) != 0) {
    call.tag = message->tag;
    call.address = message->ignore;
  } else if constexpr ((kind & FI_RMA) != 0) {
    call.tag = message->rma_iov->key;
    call.address = message->rma_iov->addr;
    call.ranges = std::max(call.ranges, message->rma_iov_count);
  }
  return submit(handle, call);
}

// The lambdas take their parameters' types from the fields.
fi_ops_msg messages{
    .size = sizeof messages,
    .recv =
        [](auto ep, auto start, auto length, auto descriptor, auto peer, auto context) {
          return submit(ep, {kReceive, range(start, length), descriptor, peer, context});
        },
    .recvmsg = submit_message<kReceive>,
    .send =
        [](auto ep, auto start, auto length, auto descriptor, auto peer, auto context) {
          return submit(ep, {kSend, range(start, length), descriptor, peer, context});
        },
    .sendmsg = submit_message<kSend>,
    .inject =
        [](auto ep, auto start, auto length, auto peer) {
          return submit(
              ep, {.kind = kSend, .range = range(start, length), .peer = peer, .flags = FI_INJECT, .reports = false});
        },
    .senddata =
        [](auto ep, auto start, auto length, auto descriptor, auto data, auto peer, auto context) {
          return submit(ep, {kSend, range(start, length), descriptor, peer, context, 0, 0, data, FI_REMOTE_CQ_DATA});
        }};

fi_ops_tagged tagged_messages{
    .size = sizeof tagged_messages,
    .recv =
        [](auto ep, auto start, auto length, auto descriptor, auto peer, auto tag, auto ignore, auto context) {
          return submit(ep, {kTaggedReceive, range(start, length), descriptor, peer, context, tag, ignore});
        },
    .recvmsg = submit_message<kTaggedReceive>,
    .send =
        [](auto ep, auto start, auto length, auto descriptor, auto peer, auto tag, auto context) {
          return submit(ep, {kTaggedSend, range(start, length), descriptor, peer, context, tag});
        },
    .sendmsg = submit_message<kTaggedSend>,
    .injectdata =
        [](auto ep, auto start, auto length, auto data, auto peer, auto tag) {
          return submit(ep, {.kind = kTaggedSend,
                             .range = range(start, length),
                             .peer = peer,
                             .tag = tag,
                             .data = data,
                             .flags = FI_INJECT | FI_REMOTE_CQ_DATA,
                             .reports = false});
        }};

fi_ops_rma remote_access{
    .size = sizeof remote_access,
    .read =
        [](auto ep, auto start, auto length, auto descriptor, auto peer, auto address, auto key, auto context) {
          return submit(ep, {kRead, range(start, length), descriptor, peer, context, key, address});
        },
    .readmsg = submit_message<kRead>,
    .write =
        [](auto ep, auto start, auto length, auto descriptor, auto peer, auto address, auto key, auto context) {
          return submit(ep, {kWrite, range(start, length), descriptor, peer, context, key, address});
        },
    .writemsg = submit_message<kWrite>,
    .writedata =
        [](auto ep, auto start, auto length, auto descriptor, auto data, auto peer, auto address, auto key,
           auto context) {
          return submit(
              ep, {kWrite, range(start, length), descriptor, peer, context, key, address, data, FI_REMOTE_CQ_DATA});
        }};

int get_option(fid* handle, int /*level*/, int name, void* value, size_t* length) {
  const Nic& nic = object_of<Endpoint>(handle).domain->nic;
  if (nic.cxi || (name != kEmulatedRead && name != kEmulatedWrite)) return -FI_ENOPROTOOPT;
  *static_cast<bool*>(value) = nic.rdma < (name == kEmulatedRead ? Rdma::read : Rdma::write);
  *length = sizeof(bool);
  return 0;
}

bool grants(const Endpoint& endpoint, int name, uint64_t value) {
  const Nic& nic = endpoint.domain->nic;
  if (name == kCudaApiPermitted) return value != 0 || (nic.hmem && nic.rdma != Rdma::none);
  if (nic.cxi) refuse(FI_ENOPROTOOPT);
  if (name == kWriteLinesInOrder) return value == 0 || (nic.in_order && nic.rdma >= Rdma::write);
  if (name == kMessageLinesInOrder) return value == 0 || (nic.in_order && endpoint.domain->kind == Kind::direct);
  if (name != kSharedMemoryPermitted && name != kMaxMessageSize && name != kRnrRetry && name != kHomogeneousPeers)
    refuse(FI_ENOPROTOOPT);
  return true;
}

int set_option(fid* handle, int /*level*/, int name, const void* value, size_t length) {
  return attempt([&] {
    auto& endpoint = object_of<Endpoint>(handle);
    require(!endpoint.enabled || endpoint.domain->nic.cxi, "an option is set after fi_enable", FI_EOPBADSTATE);
    uint64_t number = 0;
    std::memcpy(&number, value, std::min(length, sizeof number));
    if (!grants(endpoint, name, number)) refuse(FI_EOPNOTSUPP);
    endpoint.record.options[name] = number;
  });
}

int bind(fid* handle, fid* other, uint64_t flags) {
  return attempt([&] {
    auto& endpoint = object_of<Endpoint>(handle);
    require(!endpoint.enabled, "an endpoint is bound after fi_enable", FI_EOPBADSTATE);
    if (other->fclass == FI_CLASS_AV) endpoint.table.emplace(object_of<Table>(other));
    if (other->fclass == FI_CLASS_EQ) endpoint.events.emplace(object_of<Events>(other));
    if (other->fclass != FI_CLASS_CQ) return;
    if ((flags & FI_TRANSMIT) != 0) endpoint.sent.emplace(object_of<Queue>(other));
    if ((flags & FI_RECV) != 0) endpoint.received.emplace(object_of<Queue>(other));
  });
}

int get_name(fid* handle, void* name, size_t* length) {
  return attempt([&] {
    const auto& endpoint = object_of<Endpoint>(handle);
    require(endpoint.enabled, "an endpoint's name is asked before fi_enable", FI_EOPBADSTATE);
    if (std::exchange(*length, sizeof(Address)) < sizeof(Address)) refuse(FI_ETOOSMALL);
    std::memcpy(name, &endpoint.address, sizeof(Address));
  });
}

}  // namespace

int open_endpoint(fid_domain* domain, fi_info* info, fid_ep** out, void* context) {
  static fi_ops basic{.size = sizeof basic,
                      .close = close_object<Endpoint>,
                      .bind = bind,
                      .control = [](fid* handle, int command, void*) {
                        return command != FI_ENABLE ? -FI_ENOSYS
                                                    : attempt([&] { object_of<Endpoint>(handle).enable(); });
                      }};
  static fi_ops_ep operations{.size = sizeof operations,
                              .cancel = [](fid* handle, void* post) -> ssize_t {
                                return attempt([&] { object_of<Endpoint>(handle).cancel(post); });
                              },
                              .getopt = get_option,
                              .setopt = set_option};
  static fi_ops_cm names{.size = sizeof names, .getname = get_name};
  return attempt([&] {
    auto& parent = object_of<Domain>(domain);
    if (parent.nic.cxi && parent.endpoints.size() == 128) refuse(FI_ENOSPC);
    *out = new Endpoint(parent, *info);
    **out = {{FI_CLASS_EP, context, &basic}, &operations, &names, &messages, &remote_access, &tagged_messages};
  });
}

}  // namespace braid::standin::ofi
