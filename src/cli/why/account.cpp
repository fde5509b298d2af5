#include "cli/why/account.h"

#include <algorithm>
#include <cmath>

#include "cli/json_text.h"
#include "cli/say.h"

namespace braid::cli::why {
namespace {

constexpr size_t kNamed = 4;
constexpr size_t kShownLines = 10;

void count(const Evidence& evidence, double patience, Account& account) {
  std::set<std::string> hosts;
  std::set<std::string> silent;
  for (const Process& process : evidence.processes) {
    if (!process.reported && !evidence.answered.contains(process.host)) silent.insert(process.host);
    if (!process.reported) continue;
    hosts.insert(process.host);
    ++account.ranks;
    if (!process.current() || process.peers.empty()) continue;
    const double wait = std::ranges::max_element(process.peers, {}, &Peer::wait)->wait;
    account.waiting_ranks += wait >= patience / 2 ? 1 : 0;
    account.longest_wait = std::max(account.longest_wait, wait);
  }
  account.hosts = hosts.size();
  account.silent_hosts.assign(silent.begin(), silent.end());
}

/// A job is healthy only if it is seen to move.
void doubt_health(const Evidence& evidence, double patience, Account& account) {
  std::map<std::string, double> idle;
  for (const Process& process : evidence.processes) {
    if (!process.reported) continue;
    double& least = idle.try_emplace(process.job, HUGE_VAL).first->second;
    least = std::min(least, process.idle.value_or(HUGE_VAL));
  }
  if (account.ranks == 0)
    account.doubts.emplace_back(
        "No report shows a rank. The job may still be in NCCL's bootstrap, may not use braid, or may be another "
        "user's. Run `braid stats` as that user or as root.");
  else if (account.waiting_ranks > 0)
    account.doubts.push_back(
        formatted("No rank has been waited for as long as {:g} s yet. Ask again in a few seconds.", patience));
  if (!account.doubts.empty()) return;
  for (const auto& [job, time] : idle)
    if (time >= patience)
      account.doubts.push_back(
          formatted("No rank{} waits on the network, and none has used it {}. The ranks compute, or wait where braid "
                    "cannot see: over NVLink, in NCCL's bootstrap or in their own code. Look at their stacks.",
                    idle.size() > 1 && !job.empty() ? " of job " + job : "",
                    std::isinf(time) ? "yet" : formatted("for {:.0f} s", time)));
}

const char* verdict_of(const Account& account) {
  if (!account.faults.empty()) return "fault";
  return account.doubts.empty() ? "healthy" : "cannot tell";
}

std::string summary_of(const Account& account) {
  const std::string job = formatted("{} on {}", counted(account.ranks, "rank"), counted(account.hosts, "host"));
  if (account.waiting_ranks == 0) return formatted("Of {}, none is kept waiting.", job);
  return formatted("Of {}, {} kept waiting, for up to {:.1f} s.", job,
                   account.waiting_ranks == 1 ? "1 is" : formatted("{} are", account.waiting_ranks),
                   account.longest_wait);
}

}  // namespace

std::string some_of(const std::vector<std::string>& names) {
  if (names.size() <= 1) return names.empty() ? "" : names.front();
  const size_t first = names.size() <= kNamed ? names.size() - 1 : kNamed - 1;
  return formatted("{} and {}", fmt::join(std::span(names).first(first), ", "),
                   names.size() <= kNamed ? names.back() : formatted("{} more", names.size() - first));
}

Account account_of(const Evidence& evidence, double patience) {
  Account account{.notes = evidence.notes};
  count(evidence, patience, account);
  judge_network(evidence, account);
  judge_ranks(evidence, patience, account);
  if (account.faults.empty() && account.doubts.empty()) doubt_health(evidence, patience, account);
  // What stops a job comes before what only slows it.
  std::ranges::stable_sort(account.faults, {}, [](const Finding& fault) {
    return std::pair(fault.scope != "rank" && fault.scope != "host", fault.kind == "slow");
  });
  return account;
}

std::string text_of(const Account& account) {
  std::string text;
  const auto add = [&](const std::string& line) { text += printable(line) + '\n'; };
  const auto add_some = [&](const auto& items, const char* heading, auto line_of) {
    for (size_t i = 0; i < std::min(items.size(), kShownLines); ++i) add(heading + std::invoke(line_of, items[i]));
    if (items.size() > kShownLines)
      add(formatted("{}{} more; --json lists them.", heading, items.size() - kShownLines));
  };
  add_some(account.faults, "Fault: ", &Finding::message);
  add_some(account.doubts, account.faults.empty() ? "Cannot tell: " : "Also: ", std::identity());
  if (account.faults.empty() && account.doubts.empty()) add("Healthy: messages move, and no rail is down or slow.");
  if (account.ranks > 0) add(summary_of(account));
  if (!account.silent_hosts.empty()) add(formatted("There is nothing from {}.", some_of(account.silent_hosts)));
  add_some(account.notes, "Note: ", std::identity());
  return text;
}

std::string json_of(const Account& account) {
  Json faults = Json::array();
  for (const Finding& fault : account.faults)
    faults.push_back({{"kind", fault.kind},
                      {"scope", fault.scope},
                      {"rank", fault.rank != stats::kNoRank ? Json(fault.rank) : Json()},
                      {"pid", fault.pid != 0 ? Json(fault.pid) : Json()},
                      {"host", text_or_null(fault.place.host)},
                      {"nic", text_or_null(fault.place.nic)},
                      {"peer_host", text_or_null(fault.far_end.host)},
                      {"peer_nic", text_or_null(fault.far_end.nic)},
                      {"message", fault.message}});
  return dump({{"version", PACKAGE_VERSION},
               {"verdict", verdict_of(account)},
               {"faults", std::move(faults)},
               {"doubts", account.doubts},
               {"notes", account.notes},
               {"ranks", account.ranks},
               {"hosts", account.hosts},
               {"waiting_ranks", account.waiting_ranks},
               {"longest_wait_seconds", account.longest_wait},
               {"silent_hosts", account.silent_hosts}});
}

}  // namespace braid::cli::why
