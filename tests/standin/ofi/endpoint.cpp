// An endpoint's life, and the rules for what is posted to it.
#include "standin/ofi/endpoint.h"

#include <algorithm>
#include <cstring>

namespace braid::standin::ofi {
namespace {

constexpr std::byte kScribble{0xa5};

std::deque<EndpointRecord>& records() {
  static auto* const all = new std::deque<EndpointRecord>;
  return *all;
}

bool is_rma(const Header& header) { return header.type == Header::write || header.type == Header::ask; }

}  // namespace

Endpoint::Endpoint(Domain& parent, const fi_info& info)
    : fid_ep{},
      domain(parent),
      record(records().emplace_back(EndpointRecord{.nic = parent.nic.name,
                                                   .fabric = info.fabric_attr->name,
                                                   .tclass = info.tx_attr->tclass,
                                                   .tx_size = info.tx_attr->size})),
      caps(info.caps),
      usual_flags(info.tx_attr->op_flags),
      inject_size(info.tx_attr->inject_size),
      address(address_of(parent.nic)),
      most_receives_(info.rx_attr->size),
      ordered_((info.tx_attr->msg_order & FI_ORDER_SAS) != 0),
      solicited_((info.mode & FI_RX_CQ_DATA) != 0) {
  parent.endpoints.push_back(this);
}

Endpoint::~Endpoint() {
  record.closed = true;
  nic().endpoints -= enabled ? 1 : 0;
  std::erase(domain->endpoints, this);
  std::erase_if(domain->regions, [&](const auto& entry) { return entry.second->endpoint == this; });
}

void Endpoint::enable() {
  require(table && sent && received, "an endpoint is enabled without its address vector and queues", FI_ENOCQ);
  if (nic().cxi && nic().endpoints == 511) refuse(FI_ENOSPC);
  open_socket();
  ++nic().endpoints;
  record.cq_size = (*received)->size;
  enabled = true;
}

void Endpoint::lend(const Work& work) const {
  if (domain->kind != Kind::direct || !work.reports) return;
  require(work.context != nullptr, "a post has no fi_context2");
  std::fill_n(static_cast<std::byte*>(work.context), sizeof(fi_context2), kScribble);
}

void Endpoint::complete(Queue& queue, const Work& work, Completion completion) const {
  if (!work.reports && completion.error == 0) return;
  if (domain->kind == Kind::direct && work.reports &&
      std::count(static_cast<std::byte*>(work.context), static_cast<std::byte*>(work.context) + sizeof(fi_context2),
                 kScribble) != sizeof(fi_context2))
    breach("an fi_context2 was touched before its completion");
  completion.entry.op_context = work.context;
  completion.entry.flags |= work.flags;
  queue.add(completion);
}

void Endpoint::post(Post what, uint64_t flags) {
  Header& header = what.header;
  const Kind kind = domain->kind;
  header.length = what.buffer.bytes.size();
  require((what.flags & ~caps) == 0, "a post needs a capability that was not asked for", FI_EOPNOTSUPP);
  require(!nic().cxi || is_rma(header) || header.tag >> 48 == 0, "a tag has more than 48 bits");
  require(!nic().cxi || header.length <= UINT32_MAX, "a message has 4 GiB or more", FI_EMSGSIZE);
  require(kind != Kind::direct || is_rma(header) || header.length <= kEfaPacket, "a send is over 8 KiB", FI_EMSGSIZE);
  require((flags & FI_INJECT) == 0 || header.length <= inject_size, "too much is injected", FI_EMSGSIZE);
  require(header.type != Header::ask || header.length <= kPacketBytes, "a read is longer than is modelled");

  const size_t threshold = nic().cxi ? std::max(cxi_number("FI_CXI_RDZV_THRESHOLD", 16384), kCxiInject) : kEfaPacket;
  header.eager = header.type == Header::offer && header.length <= std::min(threshold, kPacketBytes);
  const auto count = [&](auto matches) {
    return std::ranges::count_if(posts_, matches, [](auto& p) { return &p.second; });
  };
  const auto takes_an_id = [](const Post* post) { return (post->flags & FI_MSG) != 0 && !post->header.eager; };
  const auto awaits_handshake = [](const Post* post) { return post->held && is_rma(post->header); };
  if (posts_.size() == record.tx_size || dice().chance(nic().full) ||
      (nic().cxi && takes_an_id(&what) && count(takes_an_id) == 256) ||
      (kind == Kind::efa && is_rma(header) && !peers_[what.to].welcomed && count(awaits_handshake) >= 16))
    refuse(FI_EAGAIN);
  lend(what);

  header.post = ++last_post_;
  header.waits = (flags & (nic().cxi && !is_rma(header) ? FI_MATCH_COMPLETE : FI_DELIVERY_COMPLETE)) != 0 ||
                 (kind == Kind::direct) || (!nic().cxi && is_rma(header));
  header.ordered = is_rma(header) ? nic().cxi || option(kWriteLinesInOrder) : ordered_;
  header.needs_entry = kind == Kind::direct || option(kHomogeneousPeers);
  if (header.type == Header::offer) header.sequence = peers_[what.to].offers_sent++;
  if (!nic().cxi) header.data = static_cast<uint32_t>(header.data);
  if ((flags & FI_INJECT) != 0) {
    what.injected.resize(header.length);
    what.buffer.read(0, what.injected);
    what.buffer = {what.injected};
  }
  record.tagged_sends += (what.flags & FI_TAGGED) != 0 ? 1 : 0;
  record.immediates += header.type == Header::write && (header.flags & FI_REMOTE_CQ_DATA) != 0 ? 1 : 0;
  record.unsent += header.type == Header::write ? header.length : 0;
  record.reads += header.type == Header::ask ? 1 : 0;
  posts_.emplace(last_post_, std::move(what));
  if (!nic().cxi || (flags & FI_MORE) == 0) launch();
}

void Endpoint::receive(Receive what) {
  require((what.flags & ~caps) == 0, "a receive needs a capability that was not asked for", FI_EOPNOTSUPP);
  require(!nic().cxi || (what.tag & ~what.ignore) >> 48 == 0, "a tag has more than 48 bits");
  if (receives_.size() == most_receives_ || dice().chance(nic().full)) refuse(FI_EAGAIN);
  lend(what);
  for (auto waiting = unexpected_.begin(); waiting != unexpected_.end(); ++waiting) {
    if (!match(*waiting, what)) continue;
    unexpected_.erase(waiting);
    return;
  }
  receives_.push_back(std::move(what));
}

void Endpoint::cancel(void* context) {
  require(domain->kind != Kind::direct, "efa-direct cannot cancel", FI_ENOSYS);
  const bool lies = nic().cxi && may_match_in_software() && fi_version() < FI_VERSION(2, 6);
  for (auto& [key, arrival] : arrivals_) {
    std::optional<Receive>& matched = arrival.receive;
    if (lies && matched && matched->context == context && !std::exchange(matched->cancelled, true))
      return complete(**received, *matched, {.error = FI_ECANCELED});
  }
  const auto found = std::ranges::find(receives_, context, &Receive::context);
  if (found == receives_.end()) refuse(FI_ENOENT);
  // The NIC unlinks it in its own time, and may match it first.
  later(nic().cxi ? jitter() : Duration(), [this, context] {
    const auto still = std::ranges::find(receives_, context, &Receive::context);
    if (still == receives_.end()) return;
    complete(**received, *still, {.error = FI_ECANCELED});
    receives_.erase(still);
  });
}

bool Endpoint::receives_into(const Region& region) const {
  const auto uses = [&](const Receive& receive) { return receive.buffer.region.get() == &region; };
  return std::ranges::any_of(receives_, uses) || std::ranges::any_of(arrivals_, [&](const auto& entry) {
           return entry.second.receive && uses(*entry.second.receive);
         });
}

std::vector<EndpointRecord> endpoints() {
  std::vector<EndpointRecord> all;
  attempt([&] { all.assign(records().begin(), records().end()); });
  return all;
}

}  // namespace braid::standin::ofi
