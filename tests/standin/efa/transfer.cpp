// The rules of SRD. The initiator's process moves the bytes, so a target that is stopped still receives.
#include "standin/efa/transfer.h"

#include <mutex>

#include "standin/efa/memory.h"

namespace braid::efa_device {
namespace {

using namespace std::chrono_literals;

/// A read or a write moves in packets of this size. Real ones are smaller, but each costs a system call.
constexpr uint64_t kPacketBytes = 128 << 10;
/// Longer work takes several turns, so that a program can see it half done.
constexpr int kPacketsInTurn = 8;
constexpr uint64_t kLineBytes = 128;
constexpr uint8_t kRetryForEver = 7;
constexpr auto kRnrDelay = 100us;
constexpr auto kResendDelay = 2ms;

/// Nothing means that the work goes on.
using Outcome = std::optional<Status>;

/// One packet's visit to the target, whose domain is locked meanwhile.
class Visit {
 public:
  Visit(Work& work, Clock::time_point now, uint32_t domain)
      : work_(work),
        now_(now),
        domain_(domain),
        from_nic_(work.origin.nic),
        target_(hardware().queue_pairs[work.to_queue_pair]),
        process_(hardware().queue_pairs.owner(work.to_queue_pair)) {}

  Outcome deliver() {
    const bool there = target_.receiving && target_.domain == domain_ && target_.qkey == work_.qkey &&
                       hardware().domains[domain_].nic == work_.to_nic;
    if (!there) return Status::bad_queue_pair;
    return work_.opcode == IBV_WC_SEND ? send() : access_memory();
  }

 private:
  bool knows_sender() const { return hardware().domains[domain_].address_handles[from_nic_] > 0; }

  Outcome not_ready() {
    if (!is_alive(process_)) return Status::bad_queue_pair;
    const uint8_t retries = work_.origin.rnr_retries;
    if (retries != kRetryForEver && work_.refusals++ >= retries) return Status::receiver_not_ready;
    work_.not_before = now_ + kRnrDelay;
    return {};
  }

  void complete(Completion completion) const {
    completion.length = work_.length;
    completion.has_immediate = work_.immediate.has_value();
    completion.immediate = work_.immediate.value_or(0);
    completion.queue_pair = static_cast<uint16_t>(work_.to_queue_pair);
    completion.source_queue_pair = static_cast<uint16_t>(work_.origin.queue_pair);
    completion.source_nic = static_cast<uint8_t>(from_nic_);
    if (knows_sender()) completion.source_ah = static_cast<uint16_t>(from_nic_);
    CompletionQueueState& queue = hardware().completion_queues[target_.receive_queue];
    queue.occupy();
    queue.received.push(completion);
  }

  Outcome send() {
    if (target_.receives.count() == 0) return not_ready();
    const Receive receive = target_.receives.pop();
    const auto sinks = std::span(receive.segments).first(receive.count);
    uint64_t room = 0;
    for (const ibv_sge& sink : sinks) room += sink.length;
    if (room < work_.length) {
      complete({.id = receive.id, .opcode = IBV_WC_RECV, .status = Status::bad_local_length});
      return Status::bad_remote_length;
    }
    if (!hardware().permits(domain_, sinks, IBV_ACCESS_LOCAL_WRITE)) {
      complete({.id = receive.id, .opcode = IBV_WC_RECV, .status = Status::bad_local_key});
      return Status::bad_remote_status;
    }
    std::vector<std::byte> message = work_.inline_bytes;
    for (const ibv_sge& source : work_.segments) append(source, message);
    if (!scatter(message, process_, sinks)) return Status::bad_queue_pair;
    complete({.id = receive.id, .opcode = IBV_WC_RECV});
    work_.delivered = true;
    return {};
  }

  Outcome access_memory() {
    const bool reads = work_.opcode == IBV_WC_RDMA_READ;
    if (!knows_sender()) return Status::unknown_peer;
    if (!hardware().permits(domain_, {work_.remote_address, work_.length, work_.remote_key},
                            reads ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE))
      return Status::bad_remote_address;
    const bool unsolicited = target_.takes_unsolicited_writes;
    if (work_.immediate && unsolicited != work_.origin.takes_unsolicited_writes) return Status::feature_mismatch;
    if (work_.immediate && !unsolicited && target_.receives.count() == 0) return not_ready();
    if (work_.length > 0 && !move_packet()) return Status::bad_queue_pair;
    work_.delivered = work_.moved == work_.length;
    if (work_.delivered && work_.immediate)
      complete({.id = unsolicited ? 0 : target_.receives.pop().id,
                .opcode = IBV_WC_RECV_RDMA_WITH_IMM,
                .unsolicited = unsolicited});
    return {};
  }

  bool move_packet() {
    uint64_t start = work_.remote_address + (work_.backwards ? 0 : work_.moved);
    uint64_t end = start + work_.length - work_.moved;
    if (work_.backwards)
      start = std::max(start, (end - 1) / kPacketBytes * kPacketBytes);
    else
      end = std::min(end, (start / kPacketBytes + 1) * kPacketBytes);
    const auto move = [&](uint64_t from, uint64_t until) {
      const ibv_sge& whole = work_.segments.front();
      const auto length = static_cast<uint32_t>(until - from);
      return copy({whole.addr + (from - work_.remote_address), length, whole.lkey}, process_,
                  {from, length, work_.remote_key}, work_.opcode == IBV_WC_RDMA_READ);
    };
    // Unless the NIC promises otherwise, the end of a line, where LL128 has its flag, may land before the rest.
    const uint64_t flag = (start / kLineBytes + 1) * kLineBytes - sizeof(uint64_t);
    const uint64_t split = !model().generation.lines_in_order && flag > start && flag < end ? flag : start;
    work_.moved += end - start;
    return move(split, end) && move(start, split);
  }

  Work& work_;
  Clock::time_point now_;
  uint32_t domain_;
  uint32_t from_nic_;
  QueuePairState& target_;
  pid_t process_;
};

Outcome check_source(const Work& work) {
  if (work.from == nullptr) return {};
  if (work.length > (work.opcode == IBV_WC_SEND ? kMostSendBytes : kMostRdmaBytes)) return Status::bad_local_length;
  const uint32_t access = work.opcode == IBV_WC_RDMA_READ ? IBV_ACCESS_LOCAL_WRITE : 0;
  if (!hardware().permits(work.from->domain().handle, work.segments, access)) return Status::bad_local_key;
  if (work.to_queue_pair >= decltype(Hardware::queue_pairs)::kSize) return Status::bad_queue_pair;
  return {};
}

Outcome wait_for_answer(Work& work, Health health, Clock::time_point now) {
  if (!work.unanswered_since) work.unanswered_since = now;
  const bool gives_up = health == Health::dead && work.from != nullptr;
  if (gives_up && now - *work.unanswered_since > model().patience) return Status::unresponsive;
  work.not_before = now + kResendDelay;
  return {};
}

}  // namespace

std::optional<Work> left_in_network(const Work& work) {
  if (work.opcode != IBV_WC_RDMA_WRITE || !work.unanswered_since || work.delivered || check_source(work)) return {};
  Work late = work;
  late.from = nullptr;
  late.origin.rnr_retries = 0;
  ibv_sge& source = late.segments.front();
  append(source, late.inline_bytes);
  source = {reinterpret_cast<uintptr_t>(late.inline_bytes.data()), source.length, 0};
  return late;
}

std::optional<Status> advance(Work& work, Clock::time_point now) {
  NicState& near = hardware().nics[work.origin.nic];
  NicState& far = hardware().nics[work.to_nic];
  for (int packets = 0;; ++packets) {
    const Health health = std::max(near.health(), far.health());
    if (health != Health::up) return wait_for_answer(work, health, now);
    work.unanswered_since.reset();
    if (work.delivered) return Status::ok;
    if (packets == kPacketsInTurn) return {};
    if (const Outcome refusal = check_source(work)) return refusal;

    // Waiting here would let a peer that is stopped with the lock in its hands stop this process too.
    const uint32_t domain = hardware().queue_pairs[work.to_queue_pair].domain;
    const std::unique_lock lock(hardware().domains[domain].mutex, std::try_to_lock);
    if (!lock) return {};
    const Outcome outcome = Visit(work, now, domain).deliver();
    if (outcome || work.not_before > now) return outcome;
    near.count_packet();
    if (&far != &near) far.count_packet();
  }
}

}  // namespace braid::efa_device
