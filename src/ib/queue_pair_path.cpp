#include "ib/queue_pair_path.h"

#include <cstring>

#include "base/log.h"
#include "base/random.h"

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
/// A NIC flushes in microseconds. If it does not, destroying the queue pair is proof enough.
constexpr Duration kLongestDrain = std::chrono::milliseconds(50);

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

/// All connections flush through one queue pair, and none should wait for another's read.
uint8_t most_reads(const ibv_device_attr& limits) {
  constexpr int kEnough = 16;
  return static_cast<uint8_t>(std::clamp(std::min(limits.max_qp_rd_atom, limits.max_qp_init_rd_atom), 1, kEnough));
}

int16_t first_set(int a, int b) { return static_cast<int16_t>(a != QueuePairInfo::kUnset ? a : b); }

int value_of(std::optional<uint64_t> setting) { return setting ? static_cast<int>(*setting) : QueuePairInfo::kUnset; }

}  // namespace

QueuePairPath::QueuePairPath(NicResources& resources, const VerbsNic::State& state, const Shape& shape,
                             PathEvents& events)
    : resources_(resources),
      events_(events),
      state_(state),
      part_(shape.part),
      receives_(shape.receives),
      reads_(shape.read_from ? most_reads(resources.nic.adapter.limits()) : 1),
      device_failures_(resources.nic.adapter.failures(Adapter::kDevice)),
      objects_(std::make_shared<Objects>()) {
  const auto [id, queue] = resources.completions.add(*this, static_cast<int>(shape.sends + shape.receives + 1));
  id_ = id;
  queue_ = queue;
  objects_->queue = queue->queue;
  try {
    resources.tasks.beside_data_calls([&] {
      if (shape.buffer_bytes > 0)
        objects_->buffer = buffer_ = std::make_shared<Buffer>(resources.nic.adapter, shape.buffer_bytes);
      make_pair(shape);
      describe();
    });
  } catch (...) {
    resources.completions.remove(id_);
    throw;
  }
}

QueuePairPath::~QueuePairPath() {
  fence();
  resources_.completions.remove(id_);
}

void QueuePairPath::make_pair(const Shape& shape) {
  Adapter& adapter = resources_.nic.adapter;
  const std::lock_guard lock(adapter.making);
  // No call tells how much a NIC can inline, and bnxt_re refuses too much without setting errno.
  for (uint32_t wanted = shape.inline_bytes;; wanted -= std::min(wanted, kInlineStep)) {
    // One more send is for the tally.
    ibv_qp_cap capacity{shape.sends + 1, std::max(shape.receives, 1U), 1, 1, wanted};
    errno = EINVAL;
    objects_->pair = resources_.factory.make_pair(
        {adapter.pd(), *objects_->queue, capacity, resources_.nic.port, shape.part, shape.read_from});
    inline_bytes_ = capacity.max_inline_data;
    if (objects_->pair) return;
    if (wanted == 0) throw_errno("make a queue pair", adapter.where());
  }
}

void QueuePairPath::describe() {
  const Settings& settings = resources_.options.settings;
  const int traffic_class = resources_.traffic_class;
  const uint64_t random = random_number();
  // With a new PSN, packets of an earlier queue pair with this number are refused.
  QueuePairInfo& mine = objects_->mine = {
      .gid = resources_.nic.gid.address,
      .buffer = buffer_ ? reinterpret_cast<uintptr_t>(buffer_->data()) : 0,
      .key = buffer_ ? buffer_->remote_key() : 0,
      .psn = static_cast<uint32_t>(random % kPsns),
      .mtu = state_.port.active_mtu,
      .lid = state_.port.lid,
      .level = first_set(value_of(settings.ib_level), traffic_class < 0 ? traffic_class : traffic_class % kLevels),
      .traffic_class = first_set(value_of(settings.ib_class), traffic_class),
      .immediates = UINT16_MAX,
      .host = ShortName::of(resources_.options.host),
      .nic = ShortName::of(resources_.nic.nic.name)};
  if (part_ == Part::alone) mine.traffic_class = first_set(value_of(settings.ib_grant_class), mine.traffic_class);
  steer(random >> 32);
  objects_->pair->describe(mine);
}

bool QueuePairPath::steer(uint32_t route) {
  const uint32_t label = kLabels + route % kLabels;
  if (objects_->stage != Stage::idle)
    return usable() && resources_.tasks.beside_data_calls([&] { return objects_->pair->relabel(label); }) == 0;
  objects_->mine.label = label;
  return true;
}

PathAddress QueuePairPath::address() const {
  PathAddress address(sizeof(QueuePairInfo));
  std::memcpy(address.data(), &objects_->mine, sizeof(QueuePairInfo));
  return address;
}

ibv_qp_attr QueuePairPath::route() const {
  const QueuePairInfo& mine = objects_->mine;
  // The end that sends chunks chooses for both.
  const QueuePairInfo& first = part_ == Part::answers ? theirs_ : mine;
  const QueuePairInfo& second = part_ == Part::answers ? mine : theirs_;
  const auto choose = [&](int16_t QueuePairInfo::*field) {
    return static_cast<uint8_t>(std::max<int>(first_set(first.*field, second.*field), 0));
  };
  ibv_ah_attr address{.sl = choose(&QueuePairInfo::level), .is_global = 1, .port_num = resources_.nic.port};
  address.grh.sgid_index = static_cast<uint8_t>(state_.gid_index);
  address.grh.hop_limit = kHopLimit;
  std::memcpy(address.grh.dgid.raw, theirs_.gid.data(), theirs_.gid.size());
  if (resources_.nic.nic.infiniband) {
    const bool near = same_infiniband_subnet(mine.gid, theirs_.gid);
    address.dlid = near || floating_lid(theirs_.gid) == 0 ? theirs_.lid : floating_lid(theirs_.gid);
    address.is_global = !near || (state_.port.flags & IBV_QPF_GRH_REQUIRED) != 0 ? 1 : 0;
  } else {
    address.grh.flow_label = first.label;
    address.grh.traffic_class = choose(&QueuePairInfo::traffic_class);
  }
  const Settings& settings = resources_.options.settings;
  return {.path_mtu = static_cast<ibv_mtu>(std::min(mine.mtu, theirs_.mtu)),
          .rq_psn = theirs_.psn,
          .sq_psn = mine.psn,
          .dest_qp_num = theirs_.number,
          .ah_attr = address,
          .max_rd_atomic = reads_,
          .max_dest_rd_atomic = reads_,
          .min_rnr_timer = kRnrPause,
          .timeout = ack_timeout(settings),
          .retry_cnt = static_cast<uint8_t>(*settings.ib_retries),
          .rnr_retry = kRnrForEver};
}

void QueuePairPath::report_mtu() const {
  const QueuePairInfo& mine = objects_->mine;
  if (mine.mtu == theirs_.mtu || resources_.nic.mtu_reported.exchange(true)) return;
  const auto bytes = [](uint32_t mtu) { return 128 << mtu; };
  log::warn("{}/{} has an MTU of {} and {}/{} one of {}, so they use {}; for full speed, give all NICs the same",
            resources_.options.host, resources_.nic.nic.name, bytes(mine.mtu), theirs_.host.text(), theirs_.nic.text(),
            bytes(theirs_.mtu), bytes(std::min(mine.mtu, theirs_.mtu)));
}

void QueuePairPath::connect(const PathAddress& peer) {
  if (peer.size() == sizeof theirs_) std::memcpy(&theirs_, peer.data(), sizeof theirs_);
  if (theirs_.mtu < IBV_MTU_256 || theirs_.mtu > IBV_MTU_4096 || theirs_.immediates == 0)
    throw Error(Fault::remote, "it offered a queue pair that cannot exist");
  report_mtu();
  immediates_ = std::min(objects_->mine.immediates, theirs_.immediates);
  objects_->stage = Stage::connecting;
  resources_.completions.watch(*this);
  resources_.tasks.run(
      [&objects = *objects_, to = route(), theirs = theirs_] {
        objects.error = objects.pair->connect(to, objects.mine, theirs);
        objects.stage = objects.error == 0 ? Stage::connected : Stage::failed;
      },
      objects_);
}

void QueuePairPath::halt() {
  // Data calls may run meanwhile, and must post nothing.
  if (std::exchange(fenced_, true)) return;
  // One that is still connecting is left to its task. Neither end posts to it before it is ready.
  if (!ready() || outstanding_ == 0) return;
  const int error = resources_.tasks.beside_data_calls([&] { return objects_->pair->halt(); });
  doubtful_ = error != 0 && error != EOPNOTSUPP;
  if (error == 0) drained_by_ = read_clock() + kLongestDrain;
}

// Ordinary polls take in what is flushed, so the queue pairs of many peers drain at the same time.
bool QueuePairPath::wind_down() {
  if (!objects_) return true;
  halt();
  return !drained_by_ || outstanding_ == 0 || read_clock() > *drained_by_;
}

void QueuePairPath::fence() {
  if (!objects_) return;
  halt();
  if (ready() && outstanding_ > 0) {
    bool drained = false;
    if (drained_by_)
      despite_no_memory([&] { drained = resources_.completions.drain(id_, outstanding_, *drained_by_); });
    if (!drained) destroy_pair();
  }
  // A drain that met no flushed receive would prove nothing about writes to come.
  if (receives_ > 0 && ready()) destroy_pair();
  doubtful_ |= resources_.nic.adapter.failures(Adapter::kDevice) != device_failures_;
  resources_.tasks.discard(std::move(objects_));
}

void QueuePairPath::destroy_pair() {
  resources_.tasks.beside_data_calls([&] { objects_->pair.reset(); });
}

void QueuePairPath::fail(const char* cause) {
  if (failure_ != nullptr || fenced_) return;
  failure_ = cause;
  resources_.completions.watch(*this);
}

bool QueuePairPath::check() {
  if (!objects_) return false;
  const Stage stage = objects_->stage;
  if (stage == Stage::connected && failure_ == nullptr) {
    objects_->stage = Stage::ready;
    // MRC takes no receive before this state. Posting touches the completion queue, so it is not left to the task.
    for (uint32_t posted = 0; posted < receives_; posted += kRefill) post_receives();
  }
  if (stage == Stage::failed && failure_ == nullptr) failure_ = describe_refusal(objects_->error);
  if (failure_ == nullptr) return stage == Stage::connecting;
  if (!std::exchange(reported_, true)) events_.on_error(failure_);
  return false;
}

void QueuePairPath::on_completion(WorkId id, const ibv_wc& completion, Arrivals* arrivals) {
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

bool QueuePairPath::post(ibv_send_wr& first, bool signalled) {
  if (objects_->pair->post(first) != 0) {
    fail("the NIC refused a request");
    return false;
  }
  if (!signalled) return true;
  ++outstanding_;
  queue_->expect();
  return true;
}

void QueuePairPath::post_receives() {
  if (!usable()) return;
  std::array<ibv_recv_wr, kRefill> chain;
  for (ibv_recv_wr& request : chain) request = {.wr_id = work_id(WorkId::receive), .next = &request + 1};
  chain.back().next = nullptr;
  if (objects_->pair->post(chain.front()) != 0) return fail("the NIC refused a receive");
  outstanding_ += kRefill;
}

bool QueuePairPath::write(size_t from, size_t to, uint32_t length, WorkId::Kind kind, uint32_t cookie) {
  ibv_sge source{reinterpret_cast<uintptr_t>(buffer_->data() + from), length, buffer_->local_key()};
  const bool signalled = kind != WorkId::unsignalled;
  ibv_send_wr request{.wr_id = work_id(kind, cookie), .sg_list = &source, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE};
  request.send_flags = (signalled ? IBV_SEND_SIGNALED : 0) | (length <= inline_bytes_ ? IBV_SEND_INLINE : 0);
  request.wr.rdma = {theirs_.buffer + to, theirs_.key};
  return post(request, signalled);
}

// One at a time, or on MRC an older count could land last and stay.
void QueuePairPath::tell(uint64_t count) {
  tally_ = count;
  if (telling_ || told_ == tally_ || !usable()) return;
  told_ = tally_;
  const uint64_t word = sealed(static_cast<uint32_t>(told_));
  std::memcpy(buffer_->data() + kOwnTally, &word, sizeof word);
  telling_ = write(kOwnTally, 0, sizeof word, WorkId::tally, 0);
}

void QueuePairPath::hear(uint64_t& count) const {
  const uint64_t word = __atomic_load_n(reinterpret_cast<const uint64_t*>(buffer_->data()), __ATOMIC_ACQUIRE);
  if (const auto told = static_cast<uint32_t>(word); word == sealed(told)) widen(count, told);
}

}  // namespace braid::ib
