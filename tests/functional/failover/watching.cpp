// What `braid stats` and `braid trace` show of real rails, and of a failover.
#include <algorithm>

#include "functional/failover/harness/testbed.h"
#include "functional/host/helpers.h"
#include "stats/board_reader.h"

namespace braid::test {
namespace {

stats::StationView view_of(Testbed& bed, Side side) {
  stats::Boards boards = stats::read_boards({bed.host(side).pid()});
  expect(boards.stations.size() == 1, "the {} shows {} stations", name_of(side), boards.stations.size());
  return std::move(boards.stations.front());
}

const stats::RailView& rail_of(const stats::StationView& station, size_t nic) {
  const std::vector<stats::RailView>& rails = station.peers.at(0).rails;
  return rails.at(std::ranges::find(rails, nic, &stats::RailView::nic) - rails.begin());
}

TEST(bytes_of_each_nic_are_those_that_crossed_its_wire) {
  Trials trials;
  trials.add_with_each_mover("uneven rails", [] {
    Testbed bed({});
    bed.wiring.shape(1, 40);
    bed.start({.westward = false});
    bed.pass_time(1s);
    bed.await("chunks on the slower rail", [&] { return bed.wiring.bytes_received(kEast, 1) > 2 * kLarge; });
    bed.drain();
    // What a failover sends again is counted only once.
    bed.expect_no_failover();
    const int64_t drained = read_clock().time_since_epoch().count();
    bed.await("fresh counters", [&] {
      return std::ranges::all_of(kSides, [&](Side side) { return view_of(bed, side).taken_ns > drained; });
    });
    const stats::StationView east = view_of(bed, kEast);
    const stats::StationView west = view_of(bed, kWest);
    uint64_t sum = 0;
    for (const int rail : {0, 1}) {
      const uint64_t counted = east.nics.at(rail).received_bytes;
      const uint64_t wire = bed.wiring.bytes_received(kEast, rail);
      report(formatted("rail{}: {} bytes counted, {} on the wire", rail, counted, wire));
      expect(counted == west.nics.at(rail).sent_bytes, "the west sent {}", west.nics.at(rail).sent_bytes);
      // The wire also has headers, probes, and what TCP repeats when its timer runs out.
      expect(counted > 0 && counted < wire, "that is not what the wire carried");
      if (counted <= wire / 4 * 3) fail_unless_held_up("the wire carried far more");
      sum += counted;
    }
    expect(sum == east.peers.at(0).traffic.received_bytes, "the NICs and the peer disagree");
    bed.finish();
  });
  trials.run(2);
}

TEST(failover_shows_in_the_counters_and_on_the_timeline) {
  Trials trials;
  trials.add_with_each_mover("rail1 loses all", [] {
    const Scratch traces;
    setenv("BRAID_TRACE", traces.root().c_str(), 1);
    Testbed bed({});
    bed.start({});
    bed.await_share({}, 1, 0.3);
    bed.wiring.cut(1, Cut::loses_all);
    bed.await("the rail to show as down",
              [&] { return rail_of(view_of(bed, kEast), 1).state == stats::RailState::down; });
    const stats::StationView east = view_of(bed, kEast);
    if (east.nics[0].failovers > 0) fail_unless_held_up("the other rail fell too");
    expect(east.nics[1].failovers == 1 && rail_of(east, 1).failovers == 1, "the failover was not counted once");
    bed.await_traffic();
    bed.wiring.repair(1, Cut::loses_all);
    bed.await("the rail to show as up", [&] { return rail_of(view_of(bed, kEast), 1).state == stats::RailState::up; });
    bed.finish();

    // NOLINTNEXTLINE(bugprone-command-processor): a fixed command.
    const int status = std::system(R"("$TEST_PREFIX/bin/braid" trace "$BRAID_TRACE" | jq -e '.traceEvents
        | any(.args.outcome == "back" and .args.noticed_after_ms >= 1000 and (.name | test("^down: rail1 -> rail1 of ")))
          and any(.args.outcome == "given up" and (.name | test("^rail1 -> rail1 of ")))')");
    expect(status == 0, "the timeline lacks the outage, or the chunks that it cost");
  });
  trials.run(2);
}

}  // namespace
}  // namespace braid::test
