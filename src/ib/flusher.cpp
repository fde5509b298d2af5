#include "ib/flusher.h"

#include "base/changed.h"
#include "base/log.h"

namespace braid::ib {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kMostReads = 64;
constexpr Duration kSettleTime = FlushMark::kSettleTime;
constexpr Duration kRetryPeriod = 500ms;
constexpr int kFailuresToReport = 3;

}  // namespace

class Flusher::Loop final : public Pipe {
 public:
  Loop(Site& site, const VerbsNic::State& state, PathEvents& events)
      : Pipe(site, state,
             {.part = QueuePair::Part::alone, .sends = kMostReads, .buffer_bytes = kTallyBytes, .read_from = true},
             events) {
    connect(address());
  }

  bool read(const std::byte* byte, uint32_t key) {
    if (!usable()) return false;
    ibv_sge sink{reinterpret_cast<uintptr_t>(buffer_->data()), 1, buffer_->local_key()};
    ibv_send_wr request{.wr_id = work_id(WorkId::send),
                        .sg_list = &sink,
                        .num_sge = 1,
                        .opcode = IBV_WR_RDMA_READ,
                        .send_flags = IBV_SEND_SIGNALED};
    request.wr.rdma = {reinterpret_cast<uintptr_t>(byte), key};
    return post(request, true);
  }

  bool denied() const { return denied_; }

 private:
  void on_done(uint32_t cookie) override { events_.on_sent(cookie); }
};

Flusher::Flusher(const Site& site)
    : site_{site.options, false, site.nic, site.index, site.traffic_class, site.nic.adapter.plain_transport(),
            site.errands} {
  tend();
}

Flusher::~Flusher() = default;

bool Flusher::flush(const VerbsRegion& region, const std::byte* byte, FlushMark& mark) {
  const ibv_mr* registration = region.registrations[site_.index].get();
  // Then this NIC cannot have written there.
  if (registration == nullptr) return true;
  // Writes are dropped without a word where reads are denied.
  if (mark.number == denied_)
    throw Error(Fault::system, "{}/{} cannot reach the GPU memory that it was to write; check ACS and the IOMMU",
                site_.options.host, site_.nic.nic.name);
  if (mark.number <= lost_ && posted_ - done_ < kMostReads && loop_ && loop_->read(byte, registration->rkey))
    mark.number = ++posted_;
  if (mark.number > done_) site_.completions.glance(nullptr);
  if (mark.number > lost_ && mark.number <= done_) return true;
  if (loop_ && (failure_ == nullptr || loop_->denied())) return false;
  if (mark.deadline == Time()) mark.deadline = read_clock() + kSettleTime;
  return read_clock() >= mark.deadline;
}

void Flusher::on_error(const char* cause) {
  failure_ = cause;
  if (loop_->denied()) denied_ = done_ + 1;
}

void Flusher::keep_deadline() {
  if (changed(done_seen_, done_) || posted_ == done_) waiting_since_.reset();
  if (posted_ == done_) return;
  if (!waiting_since_) waiting_since_ = read_clock();
  if (read_clock() - *waiting_since_ > site_.options.tuning().path_timeout) fail("a read got no answer");
}

void Flusher::tend() {
  site_.completions.poll(nullptr);
  keep_deadline();
  if (done_ > lost_ || (loop_ && loop_->denied())) failures_ = 0;
  if ((loop_ && failure_ == nullptr) || read_clock() < retry_at_) return;
  retry_at_ = read_clock() + kRetryPeriod;
  loop_.reset();
  lost_ = done_ = posted_;
  const auto state = site_.nic.state();
  if (!state) return;
  std::string cause = failure_ != nullptr ? std::exchange(failure_, nullptr) : "";
  try {
    loop_ = std::make_unique<Loop>(site_, *state, static_cast<PathEvents&>(*this));
  } catch (const Error& error) {
    cause = error.what();
  }
  if (!cause.empty() && ++failures_ == kFailuresToReport)
    log::warn(
        "{}/{} cannot flush GPU memory ({}), so each flush waits {:g} s instead; check that the NIC allows RC "
        "reads from itself",
        site_.options.host, site_.nic.nic.name, cause, seconds(kSettleTime));
}

}  // namespace braid::ib
