// The parts of the core that are plain functions or containers.
#include <algorithm>
#include <atomic>
#include <memory>
#include <thread>

#include "base/error.h"
#include "core/failover/pairing.h"
#include "core/session/handle.h"
#include "core/transfer/ledger.h"
#include "core/transfer/unexpected_queue.h"
#include "suite.h"

namespace braid {
namespace {

std::vector<std::byte> pattern(size_t size, size_t salt = 0) {
  std::vector<std::byte> bytes(size);
  for (size_t i = 0; i < size; ++i) bytes[i] = static_cast<std::byte>((i + salt) % 251 + 1);
  return bytes;
}

TEST(cut_covers_the_message_in_whole_lines) {
  for (const size_t chunk_bytes : {size_t{1}, size_t{128}, size_t{1000}, size_t{1} << 20, kMaxMessageBytes}) {
    for (const size_t size : {0, 1, 127, 128, 129, 32'768, 32'769, 1'000'003, 1 << 30, INT_MAX}) {
      const Cut cut(size, chunk_bytes);
      ck_assert(cut.count() >= 1 && cut.count() <= kMaxChunks);
      size_t end = 0;
      for (size_t chunk = 0; chunk < cut.count(); ++chunk) {
        ck_assert(cut.offset(chunk) == end && end % kLineBytes == 0 && (cut.length(chunk) > 0 || size == 0));
        end += cut.length(chunk);
      }
      ck_assert_uint_eq(end, size);
    }
  }
}

TEST(cut_makes_even_chunks) {
  const Cut cut(1024 + 256, 1024);
  ck_assert(cut.count() == 2 && cut.length(0) == 640 && cut.length(1) == 640);
}

TEST(ledger_with_any_gap_is_not_full_whatever_is_repeated) {
  for (size_t count = 1; count <= kMaxChunks; ++count) {
    for (size_t missing = 0; missing < count; ++missing) {
      Ledger ledger;
      for (size_t i = 0; i < 2 * count; ++i)
        if (i / 2 != missing) ledger.add(i / 2, i / 2 + 1 == count);
      ck_assert(!ledger.has(missing) && !ledger.is_full() && ledger.first_missing() == missing);
      ledger.add(missing, missing + 1 == count);
      ck_assert(ledger.is_full());
    }
  }
}

TEST(immediate_fields_wrap_without_touching_each_other) {
  const auto last = std::bit_cast<Immediate>(make_immediate(3 * kMaxConnections - 1, (Sequence{1} << 32) - 1, 0, 63));
  ck_assert(last.connection == 65'535 && last.receive == 31 && last.buffer == 0 && last.chunk == 63);
  ck_assert(!last.more && !last.fills);
  const auto next = std::bit_cast<Immediate>(make_immediate(3 * kMaxConnections, Sequence{1} << 32, 7, 0, true, true));
  ck_assert(next.connection == 0 && next.receive == 0 && next.buffer == 7 && next.chunk == 0);
  ck_assert(next.more && next.fills);
}

TEST(copy_lines_copies_exactly_the_message_at_any_alignment) {
  for (size_t offset = 0; offset <= 8; ++offset) {
    for (size_t size = 0; size < 3 * kLineBytes; ++size) {
      const std::vector<std::byte> from = pattern(size);
      std::vector<std::byte> to(size + 32);
      std::vector<std::byte> expected = to;
      std::ranges::copy(from, &expected[offset]);
      copy_lines(&to[offset], from);
      ck_assert(to == expected);
    }
  }
}

std::vector<std::byte> match_unexpected(UnexpectedQueue& pool, UnexpectedQueue::Queue& queue, std::optional<int> tag) {
  const UnexpectedQueue::Entry entry = pool.take(queue, tag);
  ck_assert(entry != UnexpectedQueue::kNone);
  std::vector<std::byte> message(pool.size_of(entry));
  pool.release(entry, message.data());
  return message;
}

TEST(unexpected_queue_gives_the_oldest_message_with_the_tag) {
  UnexpectedQueue pool(8);
  UnexpectedQueue::Queue queue;
  const std::array messages{pattern(10), pattern(2 * UnexpectedQueue::kBlockBytes + 1, 1), pattern(0), pattern(5, 3)};
  ck_assert(pool.push(queue, 1, messages[0]) && pool.push(queue, 2, messages[1]) && pool.push(queue, 2, messages[2]));
  ck_assert(pool.take(queue, 3) == UnexpectedQueue::kNone);
  ck_assert(match_unexpected(pool, queue, 2) == messages[1]);
  ck_assert(match_unexpected(pool, queue, 2) == messages[2]);
  ck_assert(pool.push(queue, 2, messages[3]));
  ck_assert(match_unexpected(pool, queue, {}) == messages[0]);
  ck_assert(match_unexpected(pool, queue, {}) == messages[3]);
  ck_assert(pool.take(queue, {}) == UnexpectedQueue::kNone);
}

TEST(message_that_stays_unexpected_holds_only_its_own_blocks) {
  UnexpectedQueue pool(3);
  UnexpectedQueue::Queue waiting;
  UnexpectedQueue::Queue busy;
  ck_assert(pool.push(waiting, 0, pattern(7)));
  for (size_t round = 0; round < 5; ++round) {
    const std::vector<std::byte> message = pattern(2 * UnexpectedQueue::kBlockBytes, round);
    ck_assert(pool.push(busy, 0, message));
    ck_assert(!pool.push(busy, 0, {}));
    ck_assert(match_unexpected(pool, busy, 0) == message);
  }
  ck_assert(match_unexpected(pool, waiting, 0) == pattern(7));
}

Nic ipv4(uint8_t subnet, uint8_t host) {
  return {"", {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 10, 0, subnet, host}, 120};
}

using Pairs = std::vector<NicPair>;

TEST(nics_are_paired_by_subnet_and_not_by_position) {
  ck_assert((pair_nics({ipv4(1, 1), ipv4(2, 1), ipv4(3, 1)}, {ipv4(2, 2), ipv4(1, 2)}) == Pairs{{0, 1}, {1, 0}}));
}

TEST(every_nic_of_a_routed_network_gets_a_partner) {
  ck_assert((pair_nics({ipv4(1, 1), ipv4(2, 1)}, {ipv4(3, 2), ipv4(4, 2)}) == Pairs{{0, 0}, {1, 1}}));
  ck_assert((pair_nics({ipv4(1, 1)}, {ipv4(3, 2), ipv4(4, 2)}) == Pairs{{0, 0}, {0, 1}}));
}

TEST(nics_of_different_address_families_are_not_paired) {
  ck_assert(pair_nics({ipv4(1, 1)}, {{"", {0xfd, 1}, 64}}).empty());
}

TEST(bridge_address_that_both_hosts_have_does_not_hide_a_routed_network) {
  ck_assert(
      (plan_rails({.nics = {ipv4(9, 1), ipv4(1, 1)}}, {.nics = {ipv4(9, 1), ipv4(2, 2)}}).pairs == Pairs{{1, 1}}));
}

TEST(tunnel_does_not_hide_a_routed_network) {
  std::vector here{ipv4(1, 1), ipv4(9, 1)};
  std::vector there{ipv4(2, 2), ipv4(9, 2)};
  here[1].kind = there[1].kind = Nic::Kind::overlay;
  ck_assert((pair_nics(here, there) == Pairs{{0, 0}, {1, 1}}));
}

TEST(standby_is_paired_first_with_its_neighbours) {
  const Identity here{.nics = {ipv4(1, 1), ipv4(2, 1), ipv4(3, 1), ipv4(9, 1)}, .standbys = 3};
  const Identity there{.nics = {ipv4(1, 2), ipv4(9, 1), ipv4(3, 2)}, .standbys = 2};
  const RailPlan plan = plan_rails(here, there);
  ck_assert((plan.own == 1 && plan.likely == 2 && plan.pairs == Pairs{{0, 0}, {2, 2}, {0, 2}, {1, 0}, {1, 2}, {2, 0}}));
  ck_assert((plan_rails(here, here).pairs == Pairs{{0, 0}}));
}

using HandleBytes = std::array<uint8_t, sizeof(Handle)>;

HandleBytes written(const Handle& handle) {
  HandleBytes bytes{};
  handle.write(bytes.data());
  return bytes;
}

std::optional<Fault> refusal_of(const HandleBytes& bytes) {
  try {
    Handle::read(bytes.data());
    return {};
  } catch (const Error& error) {
    return error.fault();
  }
}

TEST(handle_survives_the_trip_with_its_host_name_cut_to_fit) {
  const Handle sent{.address_count = 2, .context = 5, .token = 6, .host = ShortName::of(std::string(40, 'h'))};
  const Handle got = Handle::read(written(sent).data());
  ck_assert(got.context == 5 && got.token == 6 && got.control_addresses().size() == 2);
  ck_assert(got.host.text() == std::string(28, 'h'));
}

TEST(garbage_or_damaged_handle_is_refused) {
  ck_assert(refusal_of({}) == Fault::usage);
  ck_assert(refusal_of(written({.address_count = 0})) == Fault::argument);
  ck_assert(refusal_of(written({.address_count = 5})) == Fault::argument);
  for (size_t bit = 0; bit < 8 * sizeof(Handle); ++bit) {
    HandleBytes bytes = written({.address_count = 1});
    bytes[bit / 8] ^= 1 << bit % 8;
    ck_assert(refusal_of(bytes).has_value());
  }
}

// As when NCCL's thread reports a peer's failure and the control thread then frees the peer. The flag is relaxed, so
// that only the count of copies orders the two for TSan.
TEST(error_may_be_read_in_one_thread_and_freed_in_another) {
  auto kept = std::make_unique<Error>(Error(Fault::remote, "{} is gone", "peer"));
  auto thrown = std::make_unique<Error>(*kept);
  ck_assert_ptr_eq(thrown->what(), kept->what());
  std::atomic<bool> reported = false;
  std::thread control_thread([&] {
    while (!reported.load(std::memory_order_relaxed)) std::this_thread::yield();
    kept.reset();
  });
  const std::string text = thrown->what();
  thrown.reset();
  reported.store(true, std::memory_order_relaxed);
  control_thread.join();
  ck_assert_str_eq(text.c_str(), "peer is gone");
}

}  // namespace
}  // namespace braid
