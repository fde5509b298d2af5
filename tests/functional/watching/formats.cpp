// Snapshots and traces, between their writers and their readers.
#include <unistd.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "base/log.h"
#include "core/transfer/ledger.h"
#include "core/transfer/shares.h"
#include "functional/host/helpers.h"
#include "stats/board_reader.h"
#include "stats/history.h"
#include "stats/trace_reader.h"
#include "stats/trace_writer.h"

namespace braid::test {
namespace {

using namespace stats;

TEST_EACH(each_nic_is_credited_with_the_bytes_that_it_brought, 8) {
  std::mt19937 random(_i);
  for (int message = 0; message < 500; ++message) {
    const Cut cut(random() % (size_t{1} << random() % 31), 4096);
    std::vector<size_t> order(cut.count());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random);
    std::array<size_t, kMaxNics> brought{};
    std::array<size_t, kMaxNics> credited{};
    const bool measured = message % 2 == 0;
    Shares shares;
    for (const size_t chunk : order) {
      const size_t nic = random() % (_i + 1);
      shares.add(nic, measured ? cut.length(chunk) : 0);
      brought.at(nic) += cut.length(chunk);
      credited.at(nic) += measured ? cut.length(chunk) : 0;
    }
    shares.divide_rest(cut.size(), [&](size_t nic, size_t bytes) { credited.at(nic) += bytes; });
    ck_assert_uint_eq(std::reduce(credited.begin(), credited.end()), cut.size());
    // Chunks are rounded up to whole lines, so the last is shorter than the rest.
    const size_t leeway = measured ? 0 : (kLineBytes + 1) * cut.count();
    for (size_t nic = 0; nic < kMaxNics; ++nic)
      ck_assert_msg(std::max(credited[nic], brought[nic]) - std::min(credited[nic], brought[nic]) <= leeway,
                    "a message of %zu bytes", cut.size());
  }
}

TEST(snapshot_that_is_cut_or_changed_is_refused_or_in_range) {
  Snapshot snapshot;
  snapshot.add(StationRecord{{.nic_count = 2}});
  snapshot.add(PeerRecord{.rail_count = 1});
  snapshot.add(RailRecord{.nic = 1, .path_count = 1});
  snapshot.add(uint64_t{42});
  const Bytes whole = snapshot.bytes();
  ck_assert(parse_snapshot(whole).value_or(StationView()).peers.at(0).rails.at(0).paths.at(0) == 42);
  for (size_t size = 0; size < whole.size(); ++size) {
    ck_assert(parse_snapshot(whole.first(size)).has_value() == (size == sizeof(StationRecord)));
    std::vector<std::byte> changed(whole.begin(), whole.end());
    changed[size] = std::byte{0xff};
    const StationView station = parse_snapshot(changed).value_or(StationView());
    ck_assert(station.origin.nic_count <= kMostNics);
    for (const PeerView& peer : station.peers) {
      ck_assert(peer.state <= PeerState::failed && peer.cause <= Cause::closed);
      for (const RailView& rail : peer.rails)
        ck_assert(rail.nic < station.origin.nic_count && rail.state <= RailState::down);
    }
  }
}

TEST(speed_follows_a_lasting_change_but_not_a_pause_or_small_messages) {
  SpeedMeter meter;
  uint64_t bytes = 0;
  Duration busy{};
  const auto run = [&](int periods, uint64_t speed, bool counts) {
    for (int period = 0; period < periods; ++period) meter.add(bytes += speed, busy += std::chrono::seconds(1), counts);
    return meter.speed();
  };
  ck_assert_uint_eq(run(7, 1000, true), 0);
  ck_assert_uint_eq(run(9, 1000, true), 1000);
  ck_assert_uint_eq(run(50, 10, false), 1000);
  ck_assert_uint_eq(run(11, 250, true), 1000);
  ck_assert_uint_eq(run(1, 250, true), 250);
  ck_assert_uint_eq(run(12, 0, true), 0);
}

TEST(full_queue_drops_new_events_and_counts_them) {
  TraceQueue queue;
  for (uint32_t i = 0; i < TraceQueue::kCapacity + 3; ++i) queue.push({.bytes = i});
  ck_assert(queue.dropped() == 3 && queue.front().size() == TraceQueue::kCapacity && queue.front()[0].bytes == 0);
  queue.pop(TraceQueue::kCapacity - 1);
  queue.push({.bytes = 7});
  ck_assert(queue.front().size() == 1 && queue.front()[0].bytes == TraceQueue::kCapacity - 1);
  queue.pop(1);
  ck_assert(queue.front().size() == 1 && queue.front()[0].bytes == 7);
}

// The thread is held up where it says that the folder has gone, as a dead file system would hold it.
TEST(writer_that_is_stuck_is_left_behind) {
  static std::atomic<int> lines = 0;
  log::set_sink([](log::Level /*level*/, const char* line) {
    ++lines;
    while (std::string_view(line).starts_with("cannot write")) ::pause();
  });
  std::optional<TraceWriter> writer(std::in_place, TracePlace{"/dev/null/gone", 4096}, Origin());
  while (lines == 0) std::this_thread::yield();
  writer.reset();
  ck_assert_int_eq(lines, 2);
}

// All at one time, so that only the ring tells their order.
TEST(trace_keeps_its_latest_events_in_order) {
  constexpr uint32_t kKept = (4096 - sizeof(TraceHeader)) / sizeof(TraceEvent);
  for (const uint32_t count : {0U, 1U, kKept, kKept + 1, 10 * kKept + 3}) {
    const Scratch scratch;
    {
      TraceWriter writer({scratch.root(), 4096}, {.who = {Name::of("../a/b"), {}, ::getpid()}, .nic_count = 1});
      for (uint32_t i = 0; i < count; ++i) {
        writer.queue().push({.at_ns = 1, .bytes = i, .kind = TraceEvent::Kind::send});
        if (i % 97 == 0) writer.flush();
      }
    }
    std::ifstream file(std::filesystem::directory_iterator(scratch.root())->path(), std::ios::binary);
    const TraceBody body = read_trace_body(file, read_trace_header(file));
    ck_assert(body.events.size() == std::min(count, kKept) && body.overwritten == count - body.events.size());
    for (size_t i = 0; i < body.events.size(); ++i) ck_assert_uint_eq(body.events[i].bytes, body.overwritten + i);
  }
}

}  // namespace
}  // namespace braid::test
