// Cases on GPU memory: its registration, its flush, and the order in which lines land.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>

#include "base/clock.h"
#include "base/format.h"
#include "base/nccl_list.h"
#include "cli/check/cases.h"
#include "cli/check/onlooker.h"
#include "cli/check/traffic.h"
#include "cli/driver/guarded.h"

namespace braid::cli {
namespace {

using namespace std::chrono_literals;

/// A fault of order is rare, so a case sends as many messages as this time allows.
constexpr Duration kTimeToWatch = 1s;
/// From the end of a receive until its last flag must have shown.
constexpr Duration kTimeToLand = 2s;
/// All are whole lines. The largest is one step of LL128 in NCCL.
constexpr std::array<size_t, 6> kWatchedSizes{128, 4096, 600 << 10, 64 << 10, (256 << 10) + 384, 1152};

Placement on_gpu(Subject& subject) {
  Placement where = Placement::choose(subject.context(), subject.device, subject.memory, subject.device);
  if (!where.on_gpu()) skip(where.why_host);
  return where;
}

/// Sizes and places are as odd as those of a user's buffer can be.
void move_assorted(Subject& subject, const Placement& where) {
  Script script = assorted();
  script.push_back({{.size = 0, .slack = 64}});
  script.push_back({{.size = (3 << 20) + 1, .slack = 300, .skew = 5}});
  std::vector<Message>& group = script.emplace_back();
  for (size_t i = subject.group_size(); i-- > 0;) group.push_back({.size = i * 40'001, .tag = static_cast<int>(i)});
  {
    const CommPair pair = subject.connect_to_self();
    // The second lap is likely to get the addresses of the first, which shows a registration that was kept too long.
    for (const auto& [from, to] : {std::pair(where, where), {where, where}, {{}, where}, {where, {}}}) {
      Sender sender(*pair.send, script, from);
      Receiver receiver(*pair.receive, script, to);
      finish(sender, receiver);
    }
  }
  conclude({Status::pass, where.description()});
}

void by_address(Subject& subject) {
  Placement where = on_gpu(subject);
  if (!where.takes_address) skip("the device takes GPU memory only as a DMA-BUF");
  where.by_dmabuf = false;
  move_assorted(subject, where);
}

void by_dmabuf(Subject& subject) {
  Placement where = on_gpu(subject);
  if (!where.takes_dmabuf) skip("the device, the GPU's driver or NCCL_DMABUF_ENABLE rules DMA-BUF out");
  where.by_dmabuf = true;
  move_assorted(subject, where);
}

/// Sends one message at a time into GPU memory that is being watched.
class Watch {
 public:
  /// NCCL sends LL from host memory.
  Watch(Subject& subject, const Placement& where, uint32_t line_bytes)
      : pair_(subject.connect_to_self()),
        source_(*pair_.send, Onlooker::kMostBytes, line_bytes == Lines::kLlBytes ? Placement() : where),
        target_(*pair_.receive, Onlooker::kMostBytes, where),
        onlooker_(Onlooker::of(target_)),
        lines_{line_bytes} {}

  /// Returns what it did, in words.
  std::string run(bool flushes) {
    for (const Time end = read_clock() + kTimeToWatch; sent_ < kWatchedSizes.size() || read_clock() < end; ++sent_) {
      const Bytes message = prepare(kWatchedSizes[sent_ % kWatchedSizes.size()]);
      onlooker_->start(message.size(), lines_);
      deliver(message, flushes);
      compare(onlooker_->seen(), message, flushes);
    }
    return formatted("{}; {} messages, seen by {}", target_.placement.description(), sent_, onlooker_->description());
  }

 private:
  Bytes prepare(size_t size) {
    const Bytes message = source_.bytes().first(size);
    const Bytes room = target_.bytes().first(size);
    ++lines_.flag;
    fill_pattern(message, sent_);
    lines_.set_flags(message);
    source_.store(message);
    poison(room);
    target_.store(room);
    return message;
  }

  /// Without lines, the onlooker stops at the moment when NCCL would tell the GPU to read.
  void deliver(Bytes message, bool flushes) {
    const Part room = target_.part(target_.bytes().first(message.size()));
    void* receive = nullptr;
    void* send = nullptr;
    bool sent = false;
    const auto advance = [&] {
      if (!send) send = pair_.send->isend(source_.part(message));
      sent = sent || (send && pair_.send->test(send, {}));
      return onlooker_->poll();
    };
    poll_until("receiving", [&] {
      if (!receive) receive = pair_.receive->irecv({&room, 1}, lines_.bytes != 0);
      advance();
      int size = 0;
      return receive && pair_.receive->test(receive, {&size, 1});
    });
    if (flushes) pair_.receive->flush({&room, 1});
    const Time landed = read_clock() + kTimeToLand;
    if (lines_.bytes != 0) poll_until("waiting for flags", [&] { return advance() || read_clock() > landed; });
    onlooker_->stop();
    poll_until("sending", [&] {
      advance();
      return sent;
    });
  }

  void compare(Bytes seen, Bytes message, bool flushed) const {
    const size_t offset = std::ranges::mismatch(seen, message).in1 - seen.begin();
    if (offset == seen.size()) return;
    const std::string which = formatted("offset {} of message {} of {} bytes on {}", offset, sent_, seen.size(),
                                        target_.placement.description());
    if (seen[offset] != kPoison) fail("wrong byte at {}", which);
    if (lines_.bytes == 0) {
      fail("the GPU still saw the old byte at {}, although {}", which,
           flushed ? "iflush was done" : "the receive was done and the device does not set forceFlush");
    }
    if (!lines_.is_flagged(seen, offset / lines_.bytes))
      fail("no flag showed at {}, although the receive was done; NCCL does not flush lines, and would hang", which);
    fail("a flag showed before its data at {}; keep this protocol out of NCCL_PROTO", which);
  }

  CommPair pair_;
  Region source_;
  Region target_;
  std::unique_ptr<Onlooker> onlooker_;
  Lines lines_;
  size_t sent_ = 0;
};

void watch(Subject& subject, const Placement& where, uint32_t line_bytes, bool flushes) {
  const std::string done = Watch(subject, where, line_bytes).run(flushes);
  conclude({Status::pass, done});
}

void flush(Subject& subject) { watch(subject, on_gpu(subject), 0, true); }

void no_flush(Subject& subject) {
  const Placement where = on_gpu(subject);
  if (where.flushes) skip("NCCL would call iflush here");
  watch(subject, where, 0, false);
}

/// A plugin forbids a protocol by setting NCCL_PROTO in its init.
void watch_lines(Subject& subject, const char* protocol, uint32_t on_nvidia, uint32_t on_amd) {
  const Placement where = on_gpu(subject);
  if (const char* list = std::getenv("NCCL_PROTO"); list != nullptr && !nccl_list_allows(list, protocol, 0))
    skip(formatted("NCCL_PROTO={:.80} rules {} out", list, protocol));
  watch(subject, where, where.amd ? on_amd : on_nvidia, false);
}

void ll(Subject& subject) { watch_lines(subject, "LL", Lines::kLlBytes, Lines::kLlBytes); }
void ll128(Subject& subject) { watch_lines(subject, "LL128", 128, 64); }

// One version is enough, and each would need a GPU context of its own.
constexpr Case on_newest(const char* name, const char* rule, void (*run)(Subject&)) {
  return {name, rule, run, nullptr, kOldestAbi, true};
}

constexpr Case kCases[] = {
    on_newest("gpu_address", "GPU memory that regMr has registered sends and receives every byte.", by_address),
    on_newest("gpu_dmabuf", "So does GPU memory from regMrDmaBuf, whose descriptor is closed at once.", by_dmabuf),
    on_newest("gpu_flush", "A running kernel sees a whole message as soon as its iflush is done.", flush),
    on_newest("gpu_no_flush", "Where NCCL calls no iflush, it does as soon as the receive is done.", no_flush),
    on_newest("gpu_ll", "No flag of LL shows on the GPU before its data, and all show without a flush.", ll),
    on_newest("gpu_ll128", "The same holds for the lines of LL128.", ll128),
};

}  // namespace

std::span<const Case> gpu_memory_cases() { return kCases; }

}  // namespace braid::cli
