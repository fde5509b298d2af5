// An endpoint's life, and the rules for what is posted to it.
#include "standin/ofi/endpoint.h"

#include <algorithm>
#include <bit>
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
      receive_size_(info.rx_attr->size),
      receive_caps_(info.rx_attr->caps),
      ordered_((info.tx_attr->msg_order & FI_ORDER_SAS) != 0),
      solicited_((info.mode & FI_RX_CQ_DATA) != 0) {
  parent.endpoints.push_back(this);
}

Endpoint::~Endpoint() {
  if (is_moving()) breach("an endpoint is closed while it moves to software matching");
  record.closed = true;
  for (const auto& [key, arrival] : arrivals_) record.abandoned += nic().cxi && arrival.receive ? 1 : 0;
  for (const Receive& receive : receives_) record.left_posted += had_untagged_ && (receive.flags & FI_MSG) != 0 ? 1 : 0;
  nic().endpoints -= enabled ? 1 : 0;
  std::erase(domain->endpoints, this);
  std::erase_if(domain->regions, [&](const auto& entry) { return entry.second->endpoint == this; });
}

void Endpoint::enable() {
  require(table && sent && received, "an endpoint is enabled without its address vector and queues", FI_ENOCQ);
  if (nic().cxi) take_cxi_resources();
  open_socket();
  ++nic().endpoints;
  record.cq_size = (*received)->size;
  enabled = true;
}

// The sizes are those of SHS 13.
void Endpoint::take_cxi_resources() {
  constexpr size_t kBytesForCommand = 256;
  constexpr size_t kBytesForEvent = 64;
  constexpr size_t kBufferBytes = 12 << 20;
  if (nic().endpoints == nic().most_endpoints) refuse(FI_ENOSPC);
  if (std::bit_ceil(std::max(record.tx_size, receive_size_) * kBytesForCommand) > nic().contiguous_kib << 10)
    refuse(FI_EDOMAIN);
  record.pinned = std::max((*sent)->size, 2 * record.tx_size) * kBytesForEvent;
  if ((receive_caps_ & (FI_MSG | FI_TAGGED)) == 0) return;

  in_software_ = match_mode() == "software";
  const size_t overflows = in_software_ ? 0 : 3;
  const size_t requests = match_mode() == "hardware" ? 0 : 6;
  record.pinned += std::max((*received)->size, 2 * receive_size_) * kBytesForEvent +
                   overflows * cxi_number("FI_CXI_OFLOW_BUF_SIZE", kBufferBytes) +
                   requests * cxi_number("FI_CXI_REQ_BUF_SIZE", kBufferBytes);
  if ((receive_caps_ & FI_HMEM) != 0 && cxi_number("FI_CXI_DISABLE_HOST_REGISTER", 0) == 0)
    record.host_registers = overflows + requests;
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
  if (posts_.size() == record.tx_size || dice().chance(nic().full) ||
      (nic().cxi && takes_an_id(&what) && count(takes_an_id) == 256))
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
  ++record.posts;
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
  // On cxi the size that was asked for is only that of the command queue, and the limit is the NIC's 16-bit ids.
  if (receives_.size() == (nic().cxi ? UINT16_MAX : receive_size_) || dice().chance(nic().full)) refuse(FI_EAGAIN);
  if (is_moving()) refuse(FI_EAGAIN);
  const bool full = nic().cxi && match_mode() == "hybrid" && receives_.size() + unexpected_.size() >= nic().entries;
  if (full && !std::exchange(in_software_, true)) polls_to_move_ = kPollsToMove;
  what.in_software = in_software_;
  lend(what);
  for (auto waiting = unexpected_.begin(); waiting != unexpected_.end(); ++waiting) {
    if (!match(*waiting, what)) continue;
    unexpected_.erase(waiting);
    return;
  }
  receives_.push_back(std::move(what));
  record.posted = std::max<uint64_t>(record.posted, receives_.size());
}

void Endpoint::cancel(void* context) {
  require(domain->kind != Kind::direct, "efa-direct cannot cancel", FI_ENOSYS);
  for (auto& [key, arrival] : arrivals_) {
    std::optional<Receive>& matched = arrival.receive;
    if (!matched || matched->context != context || !matched->in_software || fi_version() >= FI_VERSION(2, 6)) continue;
    // The real provider also frees what the NIC still refers to.
    breach("a receive that software has matched is cancelled");
    deliver(arrival.header, *matched, 0);
    matched->cancelled = true;
    return;
  }
  const auto found = std::ranges::find(receives_, context, &Receive::context);
  if (found == receives_.end()) refuse(FI_ENOENT);
  if (found->in_software) {
    complete(**received, *found, {.error = FI_ECANCELED});
    receives_.erase(found);
    return;
  }
  // The NIC unlinks it in its own time, and may match it first.
  later(nic().cxi ? jitter() : Duration(), [this, context] {
    const auto still = std::ranges::find(receives_, context, &Receive::context);
    if (still == receives_.end()) return;
    unlinked_.push_back(*still);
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
