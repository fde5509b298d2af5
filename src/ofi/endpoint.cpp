#include "ofi/endpoint.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_tagged.h>

#include <functional>

namespace braid::ofi {
namespace {

constexpr size_t kBatch = 32;
/// More than the name of any provider's endpoint, which fi_av_insert reads without being told its length.
constexpr size_t kLongestName = 256;
/// A chunk's tag is shorter.
constexpr uint64_t kProbeTag = UINT64_MAX;
/// The CQ data of a message that displaces a receive. A peer's has only 32 bits.
constexpr uint64_t kDisplacing = UINT64_MAX;

/// Uses up a receive with an empty message from its own endpoint. If a peer's came first, that one runs its course.
/// False means no room.
bool displace(fid_ep* endpoint, fi_addr_t self, uint64_t tag) {
  return fi_tinjectdata(endpoint, nullptr, 0, kDisplacing, self, tag) != -FI_EAGAIN;
}

}  // namespace

void Endpoint::Handles::release() {
  std::ignore = std::tuple(stray_errors.release(), addresses.release(), queue.release(), endpoint.release());
}

bool Endpoint::Handles::close_checked() {
  return fi_close(&endpoint.release()->fid) == 0 && fi_close(&queue.release()->fid) == 0;
}

Endpoint::Endpoint(Domain& domain, size_t most_posts, Duty duty) : domain_(domain), duty_(duty) {
  operations_.reserve(most_posts);
  free_.reserve(most_posts);
  events_.reserve(most_posts + 2 * kBatch);
}

void Endpoint::create() {
  const Profile& profile = *domain_.offer.profile;
  name_.reserve(kLongestName);  // If `enable` threw for want of it, the endpoint would pass for open.
  fi_av_attr table{.type = FI_AV_TABLE};
  handles_.addresses =
      make<fid_av>("fi_av_open", [&](auto out) { return fi_av_open(domain_.get(), &table, out, nullptr); });
  fi_cq_attr queue{.size = domain_.completions_for(duty_), .format = FI_CQ_FORMAT_DATA, .wait_obj = FI_WAIT_NONE};
  handles_.queue =
      make<fid_cq>("fi_cq_open", [&](auto out) { return fi_cq_open(domain_.get(), &queue, out, nullptr); });
  const Owned<fi_info> info = domain_.info_for(duty_);
  auto endpoint =
      make<fid_ep>("fi_endpoint", [&](auto out) { return fi_endpoint(domain_.get(), info.get(), out, nullptr); });
  require(fi_ep_bind(endpoint.get(), &handles_.addresses->fid, 0), "fi_ep_bind");
  require(fi_ep_bind(endpoint.get(), &handles_.queue->fid, FI_TRANSMIT | FI_RECV), "fi_ep_bind");
  if (profile.needs_events) {
    fi_eq_attr events{.wait_obj = FI_WAIT_NONE};
    handles_.stray_errors =
        make<fid_eq>("fi_eq_open", [&](auto out) { return fi_eq_open(domain_.fabric(), &events, out, nullptr); });
    require(fi_ep_bind(endpoint.get(), &handles_.stray_errors->fid, 0), "fi_ep_bind");
  }
  for (const auto& [name, value] : domain_.offer.options)
    require(fi_setopt(&endpoint->fid, FI_OPT_ENDPOINT, name, &value, sizeof value), "fi_setopt");
  handles_.endpoint = std::move(endpoint);
}

void Endpoint::enable() {
  size_t length = kLongestName;
  name_.assign(length, 0);
  int result = fi_enable(get());
  if (result == 0) result = fi_getname(&handles_.endpoint->fid, name_.data(), &length);
  name_.resize(length);
  // A fence or a close may need this address, and must not fail for want of it.
  if (result == 0 && duty_ != Duty::sending && domain_.offer.profile->find_matcher != nullptr) {
    try {
      insert(name_);
    } catch (...) {
      detach();
      throw;
    }
  }
  if (result == 0) return;
  detach();
  throw Error(Fault::system, "{} cannot open an endpoint: {}; {}", domain_.where(), fi_strerror(-result),
              domain_.offer.profile->why_no_endpoint(-result));
}

Endpoint::Handles Endpoint::detach() {
  peers_.clear();
  operations_.clear();
  free_.clear();
  matches_in_software_ = has_failed_ = closing = false;
  return std::move(handles_);
}

// None is ever removed: a provider counts messages by peer, and the peer's endpoint would go on counting.
fi_addr_t Endpoint::insert(const PathAddress& peer) {
  if (duty_ == Duty::receiving && domain_.offer.stores_for_known_senders) return FI_ADDR_NOTAVAIL;
  if (const auto known = peers_.find(peer); known != peers_.end()) return known->second;
  PathAddress padded = peer;
  padded.resize(kLongestName);
  padded.back() = 0;
  fi_addr_t address = FI_ADDR_NOTAVAIL;
  if (fi_av_insert(handles_.addresses.get(), padded.data(), 1, &address, 0, nullptr) != 1)
    throw Error(Fault::system,
                "{} cannot address the peer's NIC; check that both are of one kind and on one network, and "
                "FI_LOG_LEVEL=warn says more",
                domain_.where());
  return peers_[peer] = address;
}

bool Endpoint::probe(fi_addr_t peer, PathId path, void* byte, void* descriptor) {
  return post({Event::Kind::probed, path},
              [&](void* context) { return fi_tsend(get(), byte, 0, descriptor, peer, kProbeTag, context); });
}

bool Endpoint::probe_all_peers(void* byte, void* descriptor) {
  return std::ranges::all_of(peers_, [&](const auto& peer) { return probe(peer.second, 0, byte, descriptor); });
}

size_t Endpoint::count_posts(Event::Kind kind) const {
  return std::ranges::count_if(operations_,
                               [&](const Operation& each) { return each.posted && each.event.kind == kind; });
}

bool Endpoint::has_posts(PathId path) const {
  return std::ranges::any_of(operations_, [&](const Operation& each) {
    return each.posted && (path == 0 || (each.event.path == path && each.event.kind != Event::Kind::probed));
  });
}

void Endpoint::cancel_receives(PathId path) {
  if (frozen_) return;
  const auto meant = [&](const Operation& each) {
    return each.posted && each.event.kind == Event::Kind::chunk_received && (path == 0 || each.event.path == path);
  };
  const auto due = [&](const Operation& each) {
    return meant(each) && !(matches_in_software_ ? each.displaced : each.cancelled);
  };
  const auto find_matcher = domain_.offer.profile->find_matcher;
  // A cancel is lost if its receive moves to software just then.
  const auto asks = [&] {
    constexpr Duration kPause = std::chrono::milliseconds(100);
    return std::ranges::any_of(operations_, due) ||
           (read_clock() - asked_at_ > kPause && std::ranges::any_of(operations_, meant));
  };
  if (find_matcher != nullptr && !matches_in_software_ && asks()) {
    asked_at_ = read_clock();
    while (reap()) continue;
    const Matcher matcher = find_matcher(get(), handles_.queue.get());
    if (matcher == Matcher::unknown) return;
    matches_in_software_ = matcher == Matcher::software;
  }
  for (Operation& each : operations_) {
    if (!due(each)) continue;
    if (matches_in_software_)
      each.cancelled = each.displaced = displace(get(), insert(name_), tag_of(each.event.path, each.event.value));
    else
      each.cancelled = fi_cancel(&handles_.endpoint->fid, &each) != -FI_EAGAIN;
  }
}

Endpoint::Operation* Endpoint::operation_of(void* context) {
  auto* operation = static_cast<Operation*>(context);
  const bool ours = std::less_equal<>()(operations_.data(), operation) &&
                    std::less<>()(operation, operations_.data() + operations_.size());
  return ours && operation->posted ? operation : nullptr;
}

void Endpoint::finish(Operation& operation, size_t length, int error) {
  ++completions_;
  operation.posted = operation.displaced = false;
  free_.push_back(&operation);
  if (std::exchange(operation.cancelled, false) && error == FI_ECANCELED) return;
  has_failed_ |= error != 0;
  Event& event = events_.emplace_back(operation.event);
  event.length = static_cast<uint32_t>(length);
  if (error != 0) event.error = error == FI_ENOTCONN ? domain_.offer.profile->no_endpoint_there : fi_strerror(error);
}

void Endpoint::nudge() const {
  if (is_open() && !frozen_) fi_cq_read(handles_.queue.get(), nullptr, 0);
}

bool Endpoint::reap() {
  if (!is_open() || frozen_) return false;
  std::array<fi_cq_data_entry, kBatch> entries;
  const ssize_t result = fi_cq_read(handles_.queue.get(), entries.data(), entries.size());
  if (result == -FI_EAVAIL) return reap_error();
  if (result < 0 && result != -FI_EAGAIN) add({.kind = Event::Kind::trouble, .error = "its completion queue failed"});
  for (const fi_cq_data_entry& entry : std::span(entries).first(std::max<ssize_t>(result, 0))) {
    Operation* operation = operation_of(entry.op_context);
    const bool is_chunk = operation != nullptr && operation->event.kind == Event::Kind::chunk_received;
    if (is_chunk && (entry.flags & FI_REMOTE_CQ_DATA) != 0) {
      operation->event.receipt = static_cast<uint32_t>(entry.data);
      finish(*operation, entry.len, entry.data == kDisplacing ? FI_ECANCELED : 0);
      continue;
    }
    // No frame has data. On some NICs an immediate uses up a receive, which then counts as empty.
    const bool written = (entry.flags & FI_REMOTE_CQ_DATA) != 0 && (entry.flags & FI_WRITE) == 0;
    if (written)
      add({.kind = Event::Kind::written,
           .value = static_cast<uint32_t>(entry.data),
           .length = static_cast<uint32_t>(entry.len)});
    if (operation != nullptr) finish(*operation, written ? 0 : entry.len, 0);
  }
  return result > 0;
}

bool Endpoint::reap_error() {
  Padded<fi_cq_err_entry> entry;
  if (fi_cq_readerr(handles_.queue.get(), &entry.known, 0) != 1) return false;
  if (Operation* operation = operation_of(entry.known.op_context)) {
    finish(*operation, 0, entry.known.err != 0 ? std::abs(entry.known.err) : FI_EIO);
  } else if (entry.known.err != FI_ECANCELED) {
    // A receive that is done can still fail, if the provider cannot acknowledge it.
    has_failed_ = true;
    // No post owns a message that displaces a receive. If one is lost, it is not known which.
    if (matches_in_software_)
      for (Operation& each : operations_) each.displaced = false;
  }
  return true;
}

void Endpoint::drop_stray_errors() const {
  if (!handles_.stray_errors || frozen_) return;
  for (Padded<fi_eq_err_entry> entry; fi_eq_readerr(handles_.stray_errors.get(), &entry.known, 0) > 0;) entry = {};
}

}  // namespace braid::ofi
