#include "cli/check/onlooker.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <utility>
#include <vector>

#include "base/error.h"

namespace braid::cli {
namespace {

constexpr size_t kThreads = 256;
constexpr size_t kBlockBytes = kThreads * 16;

/// In host memory. The kernel knows its layout.
struct Signals {
  std::atomic<uint32_t> stop;
  std::atomic<uint32_t> started;
  std::array<std::atomic<uint32_t>, Onlooker::kMostBytes / kBlockBytes> finished;  ///< By block.
};

/// Each thread has 16 bytes. As in NCCL, a warp loads its lines together until all have their flags, and without lines
/// one thread of each block waits for the host. The driver compiles it, so the build needs no CUDA.
constexpr const char* kKernel = R"(
.version 6.0
.target sm_60
.address_size 64
.visible .entry look(.param .u64 p_target, .param .u64 p_seen, .param .u64 p_signals, .param .u64 p_flags,
                     .param .u32 p_size, .param .u32 p_line)
{
  .reg .pred %first, %p, %q;
  .reg .b32 %thread, %block, %offset, %size, %line, %stop, %spins, %r;
  .reg .b64 %target, %seen, %signals, %flags, %low, %high, %low_mask, %high_mask, %x, %y;
  ld.param.u64 %target, [p_target];
  ld.param.u64 %seen, [p_seen];
  ld.param.u64 %signals, [p_signals];
  ld.param.u64 %flags, [p_flags];
  ld.param.u32 %size, [p_size];
  ld.param.u32 %line, [p_line];
  cvta.to.global.u64 %target, %target;
  cvta.to.global.u64 %seen, %seen;
  cvta.to.global.u64 %signals, %signals;
  mov.u32 %thread, %tid.x;
  mov.u32 %block, %ctaid.x;
  mov.u32 %r, %ntid.x;
  mad.lo.u32 %offset, %block, %r, %thread;
  shl.b32 %offset, %offset, 4;
  cvt.u64.u32 %x, %offset;
  add.u64 %target, %target, %x;
  add.u64 %seen, %seen, %x;
  setp.eq.u32 %first, %thread, 0;
  mov.u32 %r, 1;
  @%first st.volatile.global.u32 [%signals+4], %r;
  setp.ne.u32 %p, %line, 0;
  @%p bra.uni LINES;

  @!%first bra READ;
WAIT:
  ld.volatile.global.u32 %stop, [%signals];
  setp.eq.u32 %p, %stop, 0;
  @%p bra WAIT;
READ:
  barrier.sync 0;
  ld.volatile.global.v2.u64 {%low, %high}, [%target];
  bra.uni KEEP;

LINES:
  add.u32 %r, %offset, 16;
  rem.u32 %r, %r, %line;
  setp.eq.u32 %p, %r, 0;
  selp.b64 %high_mask, 0xffffffffffffffff, 0, %p;
  setp.eq.u32 %p, %line, 8;
  selp.b64 %low_mask, 0xffffffff00000000, 0, %p;
  selp.b64 %high_mask, %low_mask, %high_mask, %p;
  setp.lt.u32 %p, %offset, %size;
  selp.b64 %low_mask, %low_mask, 0, %p;
  selp.b64 %high_mask, %high_mask, 0, %p;
  mov.u32 %stop, 0;
  mov.u32 %spins, 0;
POLL:
  bar.warp.sync 0xffffffff;
  ld.volatile.global.v2.u64 {%low, %high}, [%target];
  xor.b64 %x, %low, %flags;
  and.b64 %x, %x, %low_mask;
  xor.b64 %y, %high, %flags;
  and.b64 %y, %y, %high_mask;
  or.b64 %x, %x, %y;
  setp.ne.u64 %p, %x, 0;
  setp.eq.and.u32 %p, %stop, 0, %p;
  vote.sync.any.pred %q, %p, 0xffffffff;
  @!%q bra.uni KEEP;
  add.u32 %spins, %spins, 1;
  and.b32 %r, %spins, 4095;
  setp.eq.u32 %p, %r, 0;
  @%p ld.volatile.global.u32 %stop, [%signals];
  bra.uni POLL;

KEEP:
  st.global.v2.u64 [%seen], {%low, %high};
  barrier.sync 0;
  mul.wide.u32 %x, %block, 4;
  add.u64 %x, %signals, %x;
  mov.u32 %r, 1;
  @%first st.volatile.global.u32 [%x+8], %r;
  ret;
}
)";

/// Only a kernel that is running already can see a write that is late: starting one, or a copy, orders the writes.
class KernelOnlooker final : public Onlooker {
 public:
  explicit KernelOnlooker(const Region& region)
      : kernel_(region.placement.memory->compile(kKernel, "look")),
        target_(region.part(region.bytes()).data),
        seen_(region.placement.memory->pin(kMostBytes)),
        signals_(region.placement.memory->pin(sizeof(Signals)).data()) {}

  void start(size_t size, const Lines& lines) override {
    new (signals_) Signals{};
    size_ = static_cast<uint32_t>(size);
    void* kept = seen_.data();
    uint64_t flags = lines.flags();
    uint32_t line = lines.bytes;
    std::array<void*, 6> arguments{
        static_cast<void*>(&target_), static_cast<void*>(&kept), static_cast<void*>(&signals_), &flags, &size_, &line};
    kernel_->launch(blocks(), kThreads, arguments);
    poll_until("starting a kernel", [&] { return signals().started != 0; });
  }

  bool poll() override {
    return std::all_of(signals().finished.begin(), signals().finished.begin() + blocks(),
                       [](const auto& finished) { return finished != 0; });
  }

  void stop() override { signals().stop = 1; }

  Bytes seen() override {
    note_step("waiting for a kernel");
    kernel_->wait();
    return seen_.first(size_);
  }

  std::string description() const override { return "a running kernel"; }

 private:
  unsigned blocks() const { return (size_ + kBlockBytes - 1) / kBlockBytes; }
  Signals& signals() const { return *static_cast<Signals*>(signals_); }

  std::unique_ptr<host::GpuMemory::Kernel> kernel_;
  void* target_;
  Bytes seen_;
  void* signals_;
  uint32_t size_ = 0;
};

/// A copy may read a line's data before its flag, so the line is taken from the copy after the one that had its flag.
class CopyingOnlooker final : public Onlooker {
 public:
  CopyingOnlooker(const Region& region, std::string why) : region_(region), why_(std::move(why)) {}

  void start(size_t size, const Lines& lines) override {
    lines_ = lines;
    seen_.resize(size);
    states_.assign(lines.bytes != 0 ? size / lines.bytes : 0, State::awaited);
  }

  bool poll() override {
    if (!states_.empty()) look();
    return std::ranges::count(states_, State::kept) == std::ssize(states_);
  }

  void stop() override {
    const Bytes now = look();
    if (states_.empty())
      std::ranges::copy(now, seen_.begin());
    else
      look();
    states_.clear();
  }

  Bytes seen() override { return seen_; }

  std::string description() const override { return formatted("copies, which can miss a late write ({})", why_); }

 private:
  enum class State : char { awaited, flagged, kept };

  Bytes look() {
    const Bytes now = region_.bytes().first(seen_.size());
    region_.load(now);
    for (size_t line = 0; line < states_.size(); ++line) {
      State& state = states_[line];
      if (state == State::kept) continue;
      std::memcpy(&seen_[line * lines_.bytes], &now[line * lines_.bytes], lines_.bytes);
      if (state == State::flagged)
        state = State::kept;
      else if (lines_.is_flagged(now, line))
        state = State::flagged;
    }
    return now;
  }

  const Region& region_;
  std::string why_;
  Lines lines_;
  std::vector<std::byte> seen_;
  std::vector<State> states_;
};

}  // namespace

bool Lines::is_flagged(Bytes message, size_t line) const {
  const uint64_t word = flags();
  return std::memcmp(flag_at(message, line).data(), &word, flag_bytes()) == 0;
}

void Lines::set_flags(Bytes message) const {
  const uint64_t word = flags();
  for (size_t line = 0; bytes != 0 && line < message.size() / bytes; ++line)
    std::memcpy(flag_at(message, line).data(), &word, flag_bytes());
}

std::unique_ptr<Onlooker> Onlooker::of(const Region& region) try {
  note_step("compiling a kernel");
  return std::make_unique<KernelOnlooker>(region);
} catch (const Error& error) {
  return std::make_unique<CopyingOnlooker>(region, formatted("no kernel: {}", error.what()));
}

}  // namespace braid::cli
