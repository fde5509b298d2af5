#include "ib/pipe.h"

#include <cstring>
#include <random>

#include "base/log.h"

namespace braid::ib {
namespace {

using Part = QueuePair::Part;

constexpr uint32_t kPsns = 1 << 24;
/// A NIC folds the label to 14 bits for its UDP port. With label 0 the kernel would choose.
constexpr uint32_t kLabels = 1 << 14;
constexpr uint8_t kHopLimit = 255;
constexpr uint8_t kRnrPause = 7;  ///< 0.12 ms.
constexpr uint8_t kRnrForEver = 7;
constexpr int kLevels = 16;
constexpr uint32_t kInlineStep = 32;
constexpr size_t kOwnTally = 64;

/// A count and its complement. Neither half alone can pass for the whole, in whatever order its bytes land.
uint64_t sealed(uint32_t count) { return uint64_t{~count} << 32 | count; }

bool is_denial(ibv_wc_status status) {
  return status == IBV_WC_LOC_PROT_ERR || status == IBV_WC_LOC_ACCESS_ERR || status == IBV_WC_REM_ACCESS_ERR ||
         status == IBV_WC_REM_OP_ERR;
}

const char* describe_status(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_RETRY_EXC_ERR:
      return "retries exhausted";
    case IBV_WC_RNR_RETRY_EXC_ERR:
      return "the peer had no receive posted";
    case IBV_WC_WR_FLUSH_ERR:
      return "the queue pair was shut down";
    case IBV_WC_LOC_PROT_ERR:
    case IBV_WC_LOC_ACCESS_ERR:
      return "the NIC cannot reach a local buffer, as when ACS or an IOMMU blocks GPU memory";
    case IBV_WC_REM_ACCESS_ERR:
    case IBV_WC_REM_OP_ERR:
      return "the peer's NIC cannot reach its buffer, as when ACS or an IOMMU blocks GPU memory";
    case IBV_WC_LOC_LEN_ERR:
    case IBV_WC_REM_INV_REQ_ERR:
      return "a NIC refused a request as invalid";
    default:
      return "the NIC reported a fault, which the kernel's log may explain";
  }
}

const char* describe_refusal(int error) {
  if (error == ETIMEDOUT || error == EHOSTUNREACH || error == ENETUNREACH) return "the peer's address does not resolve";
  return error == EINVAL ? "the NIC refused the path's address or settings" : "the queue pair could not be connected";
}

int16_t first_set(int a, int b) { return static_cast<int16_t>(a != Endpoint::kUnset ? a : b); }

int value_of(std::optional<uint64_t> setting) { return setting ? static_cast<int>(*setting) : Endpoint::kUnset; }

}  // namespace

Pipe::Pipe(Site& site, const VerbsNic::State& state, const Shape& shape, PathEvents& events)
    : site_(site),
      events_(events),
      state_(state),
      part_(shape.part),
      receives_(shape.receives),
      device_failures_(site.nic.adapter.failures(Adapter::kDevice)),
      link_(std::make_shared<Link>()) {
  if (shape.buffer_bytes > 0) link_->buffer = buffer_ = std::make_shared<Buffer>(site.nic.adapter, shape.buffer_bytes);
  auto [id, queue] = site.completions.add(*this, static_cast<int>(shape.sends + shape.receives + 1));
  id_ = id;
  link_->queue = std::move(queue);
  try {
    make_pair(shape);
    describe();
  } catch (...) {
    site.completions.remove(id_);
    throw;
  }
}

Pipe::~Pipe() {
  fence();
  site_.completions.remove(id_);
}

void Pipe::make_pair(const Shape& shape) {
  Adapter& adapter = site_.nic.adapter;
  const std::lock_guard lock(adapter.making);
  // No call tells how much a NIC can inline, and bnxt_re refuses too much without setting errno.
  for (uint32_t wanted = shape.inline_bytes;; wanted -= std::min(wanted, kInlineStep)) {
    // One more send is for the tally.
    ibv_qp_cap capacity{shape.sends + 1, std::max(shape.receives, 1U), 1, 1, wanted};
    errno = EINVAL;
    link_->pair =
        site_.transport.make_pair({adapter.pd(), *link_->queue, capacity, site_.nic.port, shape.part, shape.read_from});
    inline_bytes_ = capacity.max_inline_data;
    if (link_->pair) return;
    if (wanted == 0) throw_errno("make a queue pair", adapter.where());
  }
}

void Pipe::describe() {
  const Settings& settings = site_.options.settings;
  const int traffic_class = site_.traffic_class;
  std::random_device random;
  // With a new PSN, packets of an earlier queue pair with this number are refused.
  Endpoint& mine = link_->mine = {
      .gid = site_.nic.gid.address,
      .buffer = buffer_ ? reinterpret_cast<uintptr_t>(buffer_->data()) : 0,
      .key = buffer_ ? buffer_->remote_key() : 0,
      .psn = random() % kPsns,
      .mtu = state_.port.active_mtu,
      .lid = state_.port.lid,
      .level = first_set(value_of(settings.ib_level), traffic_class < 0 ? traffic_class : traffic_class % kLevels),
      .traffic_class = first_set(value_of(settings.ib_class), traffic_class),
      .immediates = UINT16_MAX,
      .host = ShortName::of(site_.options.host),
      .nic = ShortName::of(site_.nic.nic.name)};
  if (part_ == Part::alone) mine.traffic_class = first_set(value_of(settings.ib_grant_class), mine.traffic_class);
  steer(random());
  link_->pair->describe(mine);
}

void Pipe::steer(uint32_t route) { link_->mine.label = kLabels + route % kLabels; }

PathAddress Pipe::address() const {
  PathAddress address(sizeof(Endpoint));
  std::memcpy(address.data(), &link_->mine, sizeof(Endpoint));
  return address;
}

ibv_qp_attr Pipe::route() const {
  const Endpoint& mine = link_->mine;
  // The end that sends chunks chooses for both.
  const Endpoint& first = part_ == Part::answers ? theirs_ : mine;
  const Endpoint& second = part_ == Part::answers ? mine : theirs_;
  const auto choose = [&](int16_t Endpoint::*field) {
    return static_cast<uint8_t>(std::max<int>(first_set(first.*field, second.*field), 0));
  };
  ibv_ah_attr address{.sl = choose(&Endpoint::level), .is_global = 1, .port_num = site_.nic.port};
  address.grh.sgid_index = static_cast<uint8_t>(state_.gid_index);
  address.grh.hop_limit = kHopLimit;
  std::memcpy(address.grh.dgid.raw, theirs_.gid.data(), theirs_.gid.size());
  if (site_.nic.nic.infiniband) {
    const bool near = same_infiniband_subnet(mine.gid, theirs_.gid);
    address.dlid = near || floating_lid(theirs_.gid) == 0 ? theirs_.lid : floating_lid(theirs_.gid);
    address.is_global = !near || (state_.port.flags & IBV_QPF_GRH_REQUIRED) != 0 ? 1 : 0;
  } else {
    address.grh.flow_label = first.label;
    address.grh.traffic_class = choose(&Endpoint::traffic_class);
  }
  const Settings& settings = site_.options.settings;
  return {.path_mtu = static_cast<ibv_mtu>(std::min(mine.mtu, theirs_.mtu)),
          .rq_psn = theirs_.psn,
          .sq_psn = mine.psn,
          .dest_qp_num = theirs_.number,
          .ah_attr = address,
          .max_rd_atomic = 1,
          .max_dest_rd_atomic = 1,
          .min_rnr_timer = kRnrPause,
          .timeout = ack_timeout(settings),
          .retry_cnt = static_cast<uint8_t>(*settings.ib_retries),
          .rnr_retry = kRnrForEver};
}

void Pipe::report_mtu() const {
  const Endpoint& mine = link_->mine;
  if (mine.mtu == theirs_.mtu || site_.nic.mtu_reported.exchange(true)) return;
  const auto bytes = [](uint32_t mtu) { return 128 << mtu; };
  log::warn("{}/{} has an MTU of {} and {}/{} one of {}, so they use {}; for full speed, give all NICs the same",
            site_.options.host, site_.nic.nic.name, bytes(mine.mtu), theirs_.host.text(), theirs_.nic.text(),
            bytes(theirs_.mtu), bytes(std::min(mine.mtu, theirs_.mtu)));
}

void Pipe::connect(const PathAddress& peer) {
  if (peer.size() == sizeof theirs_) std::memcpy(&theirs_, peer.data(), sizeof theirs_);
  if (theirs_.mtu < IBV_MTU_256 || theirs_.mtu > IBV_MTU_4096 || theirs_.immediates == 0)
    throw Error(Fault::remote, "it offered a queue pair that cannot exist");
  report_mtu();
  immediates_ = std::min(link_->mine.immediates, theirs_.immediates);
  link_->stage = Stage::connecting;
  site_.completions.watch(*this);
  site_.errands.run(
      [&link = *link_, to = route(), theirs = theirs_] {
        link.error = link.pair->connect(to, link.mine, theirs);
        link.stage = link.error == 0 ? Stage::connected : Stage::failed;
      },
      link_);
}

void Pipe::fence() {
  if (!link_) return;
  // One that is still connecting is left to its errand. Neither end posts to it before it is ready.
  if (ready() && outstanding_ > 0) {
    const int error = link_->pair->halt();
    doubtful_ = error != 0 && error != EOPNOTSUPP;
    bool drained = false;
    if (error == 0) despite_no_memory([&] { drained = site_.completions.drain(id_, outstanding_); });
    if (!drained) link_->pair.reset();
  }
  // A drain that met no flushed receive would prove nothing about writes to come.
  if (receives_ > 0 && ready()) link_->pair.reset();
  doubtful_ |= site_.nic.adapter.failures(Adapter::kDevice) != device_failures_;
  site_.errands.discard(std::move(link_));
}

void Pipe::fail(const char* cause) {
  if (failure_ != nullptr || !link_) return;
  failure_ = cause;
  site_.completions.watch(*this);
}

bool Pipe::check() {
  if (!link_) return false;
  const Stage stage = link_->stage;
  if (stage == Stage::connected && failure_ == nullptr) {
    link_->stage = Stage::ready;
    // MRC takes none earlier. Posting touches the completion queue, so it is not left to the errand.
    for (uint32_t posted = 0; posted < receives_; posted += kRefill) post_receives();
  }
  if (stage == Stage::failed && failure_ == nullptr) failure_ = describe_refusal(link_->error);
  if (failure_ == nullptr) return stage == Stage::connecting;
  if (!std::exchange(reported_, true)) events_.on_error(failure_);
  return false;
}

void Pipe::on_completion(WorkId id, const ibv_wc& completion, Arrivals* arrivals) {
  if (id.kind != WorkId::unsignalled) --outstanding_;
  if (completion.status != IBV_WC_SUCCESS) {
    denied_ |= is_denial(completion.status);
    return fail(describe_status(completion.status));
  }
  if (id.kind == WorkId::send) return on_done(id.cookie);
  if (id.kind == WorkId::receive) return on_arrival(completion, *arrivals);
  if (id.kind != WorkId::tally) return;
  telling_ = false;
  tell(tally_);
}

bool Pipe::post(ibv_send_wr& first, bool signalled) {
  if (link_->pair->post(first) != 0) {
    fail("the NIC refused a request");
    return false;
  }
  outstanding_ += signalled ? 1 : 0;
  return true;
}

void Pipe::post_receives() {
  if (!usable()) return;
  std::array<ibv_recv_wr, kRefill> chain;
  for (ibv_recv_wr& request : chain) request = {.wr_id = work_id(WorkId::receive), .next = &request + 1};
  chain.back().next = nullptr;
  if (link_->pair->post(chain.front()) != 0) return fail("the NIC refused a receive");
  outstanding_ += kRefill;
}

bool Pipe::write(size_t from, size_t to, uint32_t length, WorkId::Kind kind, uint32_t cookie) {
  ibv_sge source{reinterpret_cast<uintptr_t>(buffer_->data() + from), length, buffer_->local_key()};
  const bool signalled = kind != WorkId::unsignalled;
  ibv_send_wr request{.wr_id = work_id(kind, cookie), .sg_list = &source, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE};
  request.send_flags = (signalled ? IBV_SEND_SIGNALED : 0) | (length <= inline_bytes_ ? IBV_SEND_INLINE : 0);
  request.wr.rdma = {theirs_.buffer + to, theirs_.key};
  return post(request, signalled);
}

// One at a time, or on MRC an older count could land last and stay.
void Pipe::tell(uint64_t count) {
  tally_ = count;
  if (telling_ || told_ == tally_ || !usable()) return;
  told_ = tally_;
  const uint64_t word = sealed(static_cast<uint32_t>(told_));
  std::memcpy(buffer_->data() + kOwnTally, &word, sizeof word);
  telling_ = write(kOwnTally, 0, sizeof word, WorkId::tally, 0);
}

void Pipe::hear(uint64_t& count) const {
  const uint64_t word = __atomic_load_n(reinterpret_cast<const uint64_t*>(buffer_->data()), __ATOMIC_ACQUIRE);
  if (const auto told = static_cast<uint32_t>(word); word == sealed(told)) widen(count, told);
}

}  // namespace braid::ib
