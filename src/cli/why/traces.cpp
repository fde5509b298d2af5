#include "cli/why/traces.h"

#include <fmt/chrono.h>

#include <algorithm>

#include "base/error.h"
#include "cli/stats/report.h"
#include "cli/trace/files.h"

namespace braid::cli::why {
namespace {

using stats::Cause;
using stats::TraceEvent;
using Kind = TraceEvent::Kind;

/// Requests that fail within this time of the first fail for the same cause. Later ones may be its consequence.
constexpr int64_t kWaveNs = 1'500'000'000;
/// A station that waits says so twice a second, so one with no event for this long did not run or did not wait.
constexpr double kSilentSeconds = 2;
constexpr uint32_t kFirstFormat = 2;

double seconds_of(int64_t ns) { return seconds(Duration(ns)); }

/// Times here are since 1970, by each host's own clock.
struct Station {
  std::filesystem::path path;
  stats::Origin origin;
  int64_t end = 0;
};

struct Failure {
  size_t station;
  TraceEvent event;
};

class Traces {
 public:
  explicit Traces(const WhyOptions& options) {
    for (const std::filesystem::path& path : find_traces(options.paths)) {
      const TraceFile file = read_trace(path);
      const stats::Origin& origin = file.header.origin;
      if (!options.job.empty() && origin.job.text() != options.job) continue;
      if (file.header.version < kFirstFormat)
        throw Error(Fault::usage, "{} has format {}, which records no waits; open it with `braid trace`", path.string(),
                    file.header.version);
      warn_of_losses(path, file);
      by_alias_[{origin.alias, origin.who.rank}] = stations_.size();
      Station& station = stations_.emplace_back(Station{path, origin});
      for (TraceEvent event : file.body.events) {
        station.end = event.at_ns += file.header.epoch_ns;
        if (event.kind >= Kind::request_failed) failures_.push_back({stations_.size() - 1, event});
      }
      end_ = std::max(end_, station.end);
    }
    if (stations_.empty()) throw Error(Fault::usage, "no trace is of job {}; check --job", options.job);
    std::ranges::stable_sort(failures_, {}, [](const Failure& failure) { return failure.event.at_ns; });
  }

  Account account(double patience) const {
    if (failures_.empty()) return dated(account_of(evidence_at(end_), patience), end_, "the end of the traces");
    const int64_t first = failures_.front().event.at_ns;
    if (const Account before = account_of(evidence_at(first - 1), patience); before.stuck)
      return dated(before, first, "just before the first request failed or was aborted");

    // Nothing was stuck, so the failures are the cause. Other faults may take a few more seconds to show.
    const auto later =
        std::ranges::partition_point(failures_, [&](const Failure& one) { return one.event.at_ns - first < kWaveNs; });
    Evidence evidence = evidence_at(later != failures_.end() ? later->event.at_ns - 1 : end_);
    add_failures(evidence, {failures_.begin(), later});
    Account account = account_of(evidence, patience);
    if (!account.stuck)
      account.doubts = {formatted("The first to abort was {}, and no rank had been kept waiting. See its log.",
                                  evidence.processes[find(evidence, failures_.front().station)].name())};
    return dated(account, first, "when the first request failed or was aborted");
  }

 private:
  static Account dated(Account account, int64_t time, const char* which) {
    account.notes.insert(account.notes.begin(),
                         formatted("This is the job at {:%F %T} UTC, {}.", fmt::gmtime(time / 1'000'000'000), which));
    return account;
  }

  size_t find(Evidence& evidence, size_t station) const {
    const stats::Who& who = stations_[station].origin.who;
    return evidence.find(who.host.text(), who.pid, who.rank);
  }

  std::optional<size_t> station_of_peer(const TraceEvent& event) const {
    const auto found = by_alias_.find({event.peer, event.peer_rank});
    return found != by_alias_.end() ? std::optional(found->second) : std::nullopt;
  }

  size_t find_peer(Evidence& evidence, const TraceEvent& event) const {
    if (const auto station = station_of_peer(event)) return find(evidence, *station);
    const bool ranked = event.peer_rank != stats::kNoRank;
    const std::string host = ranked ? formatted("<host of rank {}>", event.peer_rank) : "<unknown host>";
    if (!ranked) evidence.vague.insert(host);
    return evidence.find(host, 0, event.peer_rank);
  }

  Rail rail_of(const stats::Origin& origin, const TraceEvent& event, int64_t moment) const {
    const auto peer = station_of_peer(event);
    return {origin.nics.at(event.nic).text(),
            peer ? stations_[*peer].origin.nics.at(event.remote_nic).text() : formatted("NIC {}", event.remote_nic),
            static_cast<stats::RailState>(event.state),
            event.began_ns != 0 ? std::optional(seconds_of(moment - event.began_ns)) : std::nullopt,
            event.bytes * 1e3,
            static_cast<double>(event.tag)};
  }

  void replay(Evidence& evidence, size_t index, int64_t moment) const {
    struct Latest {
      TraceEvent any;
      TraceEvent state;
      std::map<std::pair<uint8_t, uint8_t>, TraceEvent> rails;
      int64_t post = 0;
    };
    const TraceFile file = read_trace(stations_[index].path);
    const stats::Origin& origin = file.header.origin;
    const int64_t now = moment - file.header.epoch_ns;
    std::map<uint32_t, Latest> peers;
    int64_t last = 0;
    for (const TraceEvent& event : file.body.events) {
      if (event.at_ns > now) break;
      last = event.at_ns;
      Latest& latest = peers[event.peer];
      latest.any = event;
      // A wait ends when its connection fails, a moment before the rank's next call traces that failure.
      const bool may_be_failure =
          !failures_.empty() && event.began_ns == 0 && latest.state.began_ns != 0 && now - event.at_ns < kWaveNs;
      if (event.kind == Kind::peer_state && !may_be_failure) latest.state = event;
      // The job may have ended before the end of a wait was traced.
      if (event.kind <= Kind::receive && event.began_ns == latest.state.began_ns) latest.state.began_ns = 0;
      if (event.kind == Kind::rail_state) latest.rails[{event.nic, event.remote_nic}] = event;
      if (event.kind <= Kind::receive || event.kind == Kind::peer_state)
        latest.post = std::max(latest.post, event.began_ns);
    }

    Process& process = evidence.processes[find(evidence, index)];
    const std::string communicator = communicator_name(origin.communicator);
    process.reported = true;
    process.job = origin.job.text();
    process.communicators.insert(communicator);
    if (seconds_of(moment - stations_[index].end) < kSilentSeconds) evidence.answered.insert(process.host);
    const bool runs = seconds_of(now - last) < kSilentSeconds;
    for (const auto& [alias, latest] : peers) {
      Peer peer{find_peer(evidence, latest.any), communicator};
      if (latest.post != 0) process.note_post(seconds_of(moment), peer.idle.emplace(seconds_of(now - latest.post)));
      if (runs && latest.state.began_ns != 0) peer.wait = seconds_of(last - latest.state.began_ns);
      process.cut_short |= !runs && latest.state.began_ns != 0;
      peer.cause = static_cast<Cause>(latest.state.state);
      for (const auto& [nics, event] : latest.rails) {
        Rail& rail = peer.rails.emplace_back(rail_of(origin, event, now));
        // The rails of a peer that is waited for are probed, and would be down if they did not answer.
        if (peer.wait > 0 && !peer.troubled() && rail.state == stats::RailState::up) rail.silence = 0;
      }
      process.peers.push_back(std::move(peer));
    }
  }

  Evidence evidence_at(int64_t moment) const {
    Evidence evidence;
    for (size_t station = 0; station < stations_.size(); ++station) replay(evidence, station, moment);
    return evidence;
  }

  /// A peer is the cause of a failure only if none of its own requests had failed before, and for `gone`, if it had
  /// really ended before the first. A launcher soon kills the others too.
  void add_failures(Evidence& evidence, std::span<const Failure> wave) const {
    std::map<size_t, int64_t> ends;
    for (size_t station = 0; station < stations_.size(); ++station) {
      int64_t& end = ends[find(evidence, station)];
      end = std::max(end, stations_[station].end);
    }
    std::set<size_t> victims;
    for (const auto& [station, event] : wave) {
      if (event.kind != Kind::request_failed) continue;
      const size_t witness = find(evidence, station);
      const size_t other = find_peer(evidence, event);
      auto cause = static_cast<Cause>(event.state);
      if (victims.contains(other) || (cause == Cause::gone && ends[other] >= wave.front().event.at_ns))
        cause = Cause::none;
      victims.insert(witness);
      evidence.processes[witness].peers.push_back(
          {other, communicator_name(stations_[station].origin.communicator), cause, true});
      if (cause != Cause::gone) continue;
      evidence.processes[other].reported = false;
      evidence.answered.insert(evidence.processes[other].host);
    }
  }

  std::vector<Station> stations_;
  std::map<std::pair<uint32_t, int32_t>, size_t> by_alias_;  ///< With the rank, as aliases of a large job collide.
  std::vector<Failure> failures_;
  int64_t end_ = 0;
};

}  // namespace

Account account_of_traces(const WhyOptions& options) { return Traces(options).account(options.patience_seconds); }

}  // namespace braid::cli::why
