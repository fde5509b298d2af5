#include "cli/bench/failovers.h"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/clock.h"
#include "cli/say.h"
#include "stats/board_reader.h"

namespace braid::cli {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestWait = 2s;

RailReport report_of(const std::vector<stats::StationView>& stations) {
  RailReport report{.known = !stations.empty()};
  for (const stats::StationView& station : stations) {
    for (const stats::PeerView& peer : station.peers) {
      for (const stats::RailView& rail : peer.rails) {
        const bool down = rail.state == stats::RailState::down || rail.state == stats::RailState::connecting;
        if ((!down && rail.failovers == 0) || report.count == report.rails.size()) continue;
        report.rails[report.count++] = {
            {formatted("{}/{}", station.origin.who.host.text(), station.origin.nics[rail.nic].text())},
            {formatted("{}/{}", peer.who.host.text(), rail.remote_nic.text())},
            rail.failovers,
            down};
      }
    }
  }
  return report;
}

/// The counters are posted a few times a second. A rail that is still connecting gets longer, as it may only be slow.
RailReport await_report(int pid) {
  const Time asked = read_clock();
  for (;; std::this_thread::sleep_for(10ms)) {
    const stats::Boards boards = stats::read_boards({pid});
    const bool settled = std::ranges::all_of(boards.stations, [&](const stats::StationView& station) {
      return Time(Duration(station.taken_ns)) >= asked &&
             std::ranges::none_of(station.peers, [](const stats::PeerView& peer) {
               return std::ranges::count(peer.rails, stats::RailState::connecting, &stats::RailView::state) > 0;
             });
    });
    if (settled || read_clock() - asked > kLongestWait) return report_of(boards.stations);
  }
}

}  // namespace

std::string TroubledRail::description() const {
  const std::string moved = failovers > 0 ? formatted(", after {}", counted(failovers, "failover")) : "";
  return formatted("rail {} -> {} {}{}", from.text(), to.text(), down ? "was down" : "came back", moved);
}

void Failovers::add(const RailReport& report) {
  for (const TroubledRail& rail : std::span(report.rails).first(std::min<size_t>(report.count, report.rails.size()))) {
    const auto known = std::ranges::find_if(rails, [&](const TroubledRail& other) {
      return other.from.text() == rail.from.text() && other.to.text() == rail.to.text();
    });
    TroubledRail& sum = known != rails.end() ? *known : rails.emplace_back(TroubledRail{rail.from, rail.to});
    sum.failovers += rail.failovers;
    sum.down |= rail.down;
  }
}

uint64_t Failovers::total() const {
  uint64_t sum = 0;
  for (const TroubledRail& rail : rails) sum += rail.failovers;
  return sum;
}

RailReader::RailReader()
    : reader_([](const Channel& parent) {
        parent.receive<char>();
        parent.send(await_report(getppid()));
        vanish();
      }) {}

RailReport RailReader::read() const {
  reader_.channel().send('.');
  while (!reader_.stirs_by(read_clock() + 50ms)) note_step("reading the counters of the rails");
  return reader_.channel().receive<RailReport>();
}

}  // namespace braid::cli
