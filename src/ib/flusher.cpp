#include "ib/flusher.h"

#include "base/changed.h"

namespace braid::ib {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kMostReads = 64;
constexpr Duration kRetryPeriod = 500ms;

}  // namespace

class Flusher::Loop final : public QueuePairPath {
 public:
  Loop(NicResources& resources, const VerbsNic::State& state, PathEvents& events)
      : QueuePairPath(
            resources, state,
            {.part = QueuePair::Part::alone, .sends = 2 * kMostReads, .buffer_bytes = kTallyBytes, .read_from = true},
            events) {
    connect(address());
  }

  /// With `write_first`, a write that has no relaxed ordering pushes the earlier ones ahead of it.
  bool read(const std::byte* byte, uint32_t key, bool write_first) {
    if (!usable()) return false;
    ibv_sge own{reinterpret_cast<uintptr_t>(buffer_->data()), 1, buffer_->local_key()};
    ibv_send_wr read{.wr_id = work_id(WorkId::send),
                     .sg_list = &own,
                     .num_sge = 1,
                     .opcode = IBV_WR_RDMA_READ,
                     .send_flags = IBV_SEND_SIGNALED};
    read.wr.rdma = {reinterpret_cast<uintptr_t>(byte), key};
    ibv_send_wr write{.wr_id = work_id(WorkId::unsignalled),
                      .next = &read,
                      .sg_list = &own,
                      .num_sge = 1,
                      .opcode = IBV_WR_RDMA_WRITE,
                      .wr = read.wr};
    return post(write_first ? write : read, true);
  }

  bool denied() const { return denied_; }

 private:
  void on_done(uint32_t cookie) override { events_.on_sent(cookie); }
};

Flusher::Flusher(const NicResources& resources, const VerbsNic::State& state)
    : resources_{resources.options,       false,
                 resources.nic,           resources.index,
                 resources.traffic_class, resources.nic.adapter.plain_queues(),
                 resources.tasks,         resources.lock},
      state_(state) {
  maintain();
}

Flusher::~Flusher() = default;

bool Flusher::flush(const VerbsRegion& region, const std::byte* byte, FlushMark& mark) {
  const ibv_mr* registration = region.registrations[resources_.index].get();
  // Then this NIC cannot have written there.
  if (registration == nullptr) return true;
  // Writes are dropped without a word where reads are denied.
  if (mark.number == denied_)
    throw Error(Fault::system, "{}/{} cannot reach the GPU memory that it was to write; check ACS and the IOMMU",
                resources_.options.host, resources_.nic.nic.name);
  if (mark.number <= lost_ && posted_ - done_ < kMostReads && loop_) {
    const FlushPage* page = region.flush_pages[resources_.index];
    if (page != nullptr ? loop_->read(page->byte, page->registration->rkey, true)
                        : loop_->read(byte, registration->rkey, false))
      mark.number = ++posted_;
  }
  if (mark.number > done_) resources_.completions.progress(nullptr);
  mark.trouble = trouble_;
  return mark.number > lost_ && mark.number <= done_;
}

void Flusher::on_sent(uint32_t /*cookie*/) {
  ++done_;
  trouble_ = nullptr;
}

void Flusher::on_error(const char* cause) {
  broken_ = true;
  if (loop_->denied())
    denied_ = done_ + 1;
  else
    trouble_ = cause;
}

void Flusher::keep_deadline() {
  if (changed(done_seen_, done_) || posted_ == done_) waiting_since_.reset();
  if (posted_ == done_) return;
  if (!waiting_since_) waiting_since_ = read_clock();
  if (read_clock() - *waiting_since_ > resources_.options.config().path_timeout)
    resources_.completions.fail("a read got no answer");
}

void Flusher::maintain() {
  resources_.completions.poll(nullptr);
  resources_.completions.maintain();
  keep_deadline();
  if ((loop_ && !broken_) || read_clock() < retry_at_) return;
  retry_at_ = read_clock() + kRetryPeriod;
  if (const auto old = std::move(loop_)) old->fence();
  broken_ = false;
  lost_ = done_ = posted_;
  state_ = resources_.lock.unlocked([&] { return resources_.nic.state(); }).value_or(state_);
  try {
    loop_ = std::make_unique<Loop>(resources_, state_, static_cast<PathEvents&>(*this));
  } catch (const Error&) {
    trouble_ = "a queue pair to itself cannot be made";
  }
}

}  // namespace braid::ib
