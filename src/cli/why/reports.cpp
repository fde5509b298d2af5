#include "cli/why/reports.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/fixed_name.h"
#include "base/table_text.h"
#include "cli/stats/report.h"
#include "cli/why/unweave.h"

namespace braid::cli::why {
namespace {

using Json = nlohmann::json;

constexpr size_t kLargestFile = size_t{2} << 30;
constexpr size_t kLongestExcuse = 160;
/// A process whose counters are younger than this runs, whatever its peers saw a moment earlier.
constexpr double kRunningSeconds = 1;
/// Containers with one host name report at about the same time. An older report is of an earlier look.
constexpr double kSameLookSeconds = 3;
/// A report that is so much older than a peer's complaint is from before the trouble.
constexpr double kStaleSeconds = 10;

/// Nothing for null, and for a key that an earlier release did not write.
template <class Value>
std::optional<Value> get(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? std::nullopt : std::optional(found->get<Value>());
}

std::string text(const Json& object, const char* key) { return get<std::string>(object, key).value_or(""); }

/// A name of a later release counts as the first.
template <class Enum>
Enum named(const auto& names, const std::string& name) {
  return static_cast<Enum>((std::ranges::find(names, name) - names.begin()) % names.size());
}

struct Id {
  explicit Id(const Json& json)
      : host(json.at("host")),
        pid(get<int32_t>(json, "own_pid").value_or(get<int32_t>(json, "pid").value_or(0))),
        rank(get<int32_t>(json, "rank").value_or(stats::kNoRank)) {}
  auto operator<=>(const Id&) const = default;

  std::string host;
  int32_t pid;
  int32_t rank;
};

struct Station {
  Id id;
  int32_t pid = 0;
  std::string job;
  std::string communicator;
  double age = 0;
  std::optional<double> idle;
  std::vector<std::string> linkless;
  std::vector<std::pair<Id, Peer>> peers;
};

struct Report {
  std::string host;
  double time = 0;
  std::vector<Station> stations;
};

Peer peer_of(const Json& json, const std::string& communicator) {
  Peer peer{.communicator = communicator,
            .cause = named<stats::Cause>(kCauses, text(json, "cause")),
            .failed = get<int>(json, "failed_connections") > 0,
            .wait = get<double>(json.at("oldest_request"), "seconds").value_or(0),
            .idle = get<double>(json, "idle_seconds")};
  for (const Json& rail : json.at("rails"))
    peer.rails.push_back({rail.at("nic"), rail.at("peer_nic"), named<stats::RailState>(kRailStates, rail.at("state")),
                          get<double>(rail, "silent_seconds"), get<double>(rail, "speed_bytes_per_second").value_or(0),
                          get<double>(rail, "megabits").value_or(0)});
  return peer;
}

Report report_of(const Json& json, const std::string& job) {
  Report report{text(json, "host"), get<double>(json, "time").value_or(0)};
  for (const Json& entry : json.at("stations")) {
    Station station{Id(entry),
                    get<int32_t>(entry, "pid").value_or(0),
                    text(entry, "job"),
                    text(entry, "communicator"),
                    entry.at("age_seconds"),
                    get<double>(entry, "idle_seconds")};
    if (!job.empty() && station.job != job) continue;
    for (const Json& nic : entry.at("nics"))
      if (get<bool>(nic, "link") == false) station.linkless.push_back(nic.at("name"));
    for (const Json& peer : entry.at("peers"))
      station.peers.emplace_back(Id(peer), peer_of(peer, station.communicator));
    report.stations.push_back(std::move(station));
  }
  return report;
}

/// Until it has answered, a peer is known only by the start of its host's name.
std::string full_name(Evidence& evidence, const std::set<std::string>& hosts, const Id& id,
                      const std::string& witness) {
  if (id.pid != 0 || id.host.size() != sizeof(ShortName)) return id.host;
  const auto fits = [&](auto host) { return host != hosts.end() && host->starts_with(id.host); };
  const auto first = hosts.lower_bound(id.host);
  if (fits(first) && !fits(std::next(first)) && *first != witness) return *first;
  return *evidence.vague.insert(id.host + "...").first;
}

void add(Evidence& evidence, const std::set<std::string>& hosts, Station& station, double time) {
  const auto find = [&](const Id& id) {
    return evidence.find(full_name(evidence, hosts, id, station.id.host), id.pid, id.rank);
  };
  Process& process = evidence.processes[find(station.id)];
  process.age = std::exchange(process.reported, true) ? std::min(process.age, station.age) : station.age;
  process.seen_running = process.age < kRunningSeconds;
  process.pid = station.pid;
  process.job = station.job;
  process.communicators.insert(station.communicator);
  if (station.idle) process.note_post(time, station.age + *station.idle);
  for (auto& [id, peer] : station.peers) {
    peer.process = find(id);
    if (Process& other = evidence.processes[peer.process]; !other.reported) other.job = station.job;
    process.peers.push_back(std::move(peer));
  }
  evidence.answered.insert(process.host);
  for (const std::string& nic : station.linkless) evidence.linkless.emplace(process.host, nic);
}

/// A launcher may ask a host once for each rank, and `--watch` repeats itself. The latest report counts.
Evidence evidence_of(std::vector<Report>& reports) {
  Evidence evidence;
  std::ranges::stable_sort(reports, std::greater(), &Report::time);
  std::set<std::string> hosts;
  for (const Report& report : reports) hosts.insert(report.host);
  std::set<Id> seen;
  std::map<std::string, double> latest;
  std::map<std::string, double> complaints;
  for (Report& report : reports) {
    const auto [newest, is_first] = latest.try_emplace(report.host, report.time);
    if (newest->second - report.time > kSameLookSeconds) continue;
    if (const auto last = complaints.find(report.host);
        last != complaints.end() && last->second - report.time > kStaleSeconds) {
      if (is_first)
        evidence.notes.push_back(formatted("The report of {} is {:.0f} s older than its peers', and is left out.",
                                           report.host, last->second - report.time));
      continue;
    }
    evidence.answered.insert(report.host);
    if (std::ranges::any_of(report.stations, [&](const Station& station) { return seen.contains(station.id); }))
      continue;
    for (Station& station : report.stations) {
      seen.insert(station.id);
      for (const auto& [id, peer] : station.peers)
        if (peer.troubled()) complaints.try_emplace(id.host, report.time);
      add(evidence, hosts, station, report.time);
    }
  }
  return evidence;
}

/// Keeps the first line that names each host that has not answered.
void find_excuses(Evidence& evidence, const std::vector<std::string>& lines) {
  std::set<std::string_view> silent;
  for (const Process& process : evidence.processes)
    if (!evidence.answered.contains(process.host)) silent.insert(process.host);
  const auto in_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; };
  constexpr std::array kNoErrors{"braid stats", "command not found", "Permanently added"};
  for (const std::string& line : lines) {
    if (std::ranges::any_of(kNoErrors, [&](const char* words) { return line.find(words) != std::string::npos; }))
      continue;
    for (auto at = line.begin(); at != line.end() && !silent.empty(); at = std::find_if(at, line.end(), in_name)) {
      const auto first = std::exchange(at, std::find_if_not(at, line.end(), in_name));
      if (silent.erase({first, at}) > 0) evidence.excuses[{first, at}] = line.substr(0, kLongestExcuse);
    }
  }
}

}  // namespace

Evidence read_reports(const std::vector<std::string>& files, const std::string& job) {
  std::vector<Report> reports;
  std::vector<std::string> other_lines;
  std::vector<std::string> notes;
  for (const std::string& file : files) {
    const std::string contents = read_text(file, kLargestFile, Pipes::allowed);
    const size_t before = reports.size();
    const auto take = [&](std::string_view report, size_t line) {
      try {
        reports.push_back(report_of(Json::parse(report), job));
      } catch (const Json::exception&) {
        notes.push_back(
            formatted("{}, line {}: this is damaged or no report of `braid stats`, and is left out.", file, line));
      }
    };
    try {
      const Leftovers leftovers = unweave(contents, take);
      other_lines.insert(other_lines.end(), leftovers.lines.begin(), leftovers.lines.end());
      for (const size_t line : leftovers.cut_off)
        notes.push_back(formatted("{}, line {}: this report is cut off, and is left out.", file, line));
    } catch (const Error& error) {
      throw Error(Fault::usage, "{}, {}", file, error.what());
    }
    if (reports.size() == before) other_lines.push_back(file + " holds no report");
  }
  if (reports.empty())
    throw Error(Fault::usage, "there is no whole report of `braid stats --json` in the input ({:.200}){}",
                notes.empty() ? other_lines.front() : notes.front(),
                notes.size() > 1 ? "; if its lines have numbers or elapsed times before them, remove those" : "");
  Evidence evidence = evidence_of(reports);
  find_excuses(evidence, other_lines);
  evidence.notes.insert(evidence.notes.end(), notes.begin(), notes.end());
  return evidence;
}

}  // namespace braid::cli::why
