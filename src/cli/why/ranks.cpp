// Finds the ranks that are dead, stopped or late, or have left a collective.
#include <algorithm>

#include "cli/say.h"
#include "cli/why/account.h"
#include "cli/why/wait_graph.h"

namespace braid::cli::why {
namespace {

using stats::Cause;
using Wait = WaitGraph::Wait;

std::string capitalised(std::string text) {
  if (text.starts_with("rank ")) text[0] = 'R';
  return text;
}

class RankJudge {
 public:
  RankJudge(const Evidence& evidence, double patience, Account& account)
      : processes_(evidence.processes), patience_(patience), account_(account), graph_(evidence, patience) {
    for (const Process& process : processes_) {
      by_host_[process.host].push_back(&process);
      known_ranks_.insert(process.rank);
    }
  }

  void judge() {
    if (account_.stuck) stuck_jobs_.emplace();
    judge_by_witnesses();
    const std::vector<std::vector<size_t>> circles = judge_circles();
    judge_the_awaited();
    // A rank also closes its communicator when it gives up on another's fault.
    std::erase_if(closers_, [&](const auto& closer) { return is_explained(closer.second->job); });
    for (const auto& [index, witness] : closers_)
      blame("left", index,
            formatted("has left the collective: it closed its communicator while {} still used it. See its log.",
                      witness->name()));
    // With a NIC for each GPU, any fault leaves the rings of the other NICs waiting in circles.
    for (const std::vector<size_t>& circle : circles)
      if (!is_explained(processes_[circle.front()].job)) doubt_circle(circle);
    for (const auto& [job, failure] : failures_)
      if (!is_explained(job)) account_.doubts.push_back(failure);
    account_.stuck |= !stuck_jobs_.empty() || !circles.empty() || !failures_.empty();
  }

 private:
  bool is_explained(const std::string& job) const { return stuck_jobs_.contains(job) || stuck_jobs_.contains(""); }

  void blame(std::string_view kind, size_t index, const std::string& what) {
    if (!blamed_.insert(index).second) return;
    const Process& process = processes_[index];
    account_.faults.push_back(
        {kind, "rank", capitalised(process.name()) + " " + what, {process.host}, {}, process.rank, process.pid});
    stuck_jobs_.insert(process.job);
    faulty_hosts_.insert(process.host);
  }

  static bool in_trouble(const Process& process) { return std::ranges::any_of(process.peers, &Peer::troubled); }

  static bool waits_in(const Process& process, const std::string& communicator) {
    return std::ranges::any_of(process.peers,
                               [&](const Peer& peer) { return peer.wait > 0 && peer.communicator == communicator; });
  }

  const Wait& longest_wait_for(size_t index) const {
    return *std::ranges::max_element(graph_.waits_for(index), {}, [](const Wait& wait) { return wait.peer->wait; });
  }

  std::string has_waited(const Wait& wait) const {
    return formatted("{} has waited {:.1f} s", processes_[wait.waiter].name(), wait.peer->wait);
  }

  void judge_by_witnesses() {
    constexpr const char* kStoppedAdvice = "Look for a debugger, a checkpoint, a frozen cgroup or too few CPUs.";
    for (size_t i = 0; i < processes_.size(); ++i)
      if (processes_[i].reported && !processes_[i].current())
        blame("stopped", i,
              formatted("is stopped: it has not run for {:.0f} s. {}", processes_[i].age, kStoppedAdvice));
    for (const Process& witness : processes_) {
      if (!witness.current()) continue;
      for (const Peer& peer : witness.peers) {
        if (peer.cause == Cause::stopped && !processes_[peer.process].seen_running)
          blame("stopped", peer.process,
                formatted("is stopped: its host answers {}, and it does not. {}", witness.name(), kStoppedAdvice));
        if (peer.failed && peer.cause != Cause::unreachable && peer.cause != Cause::blocked)
          judge_failure(witness, peer);
      }
    }
  }

  void judge_failure(const Process& witness, const Peer& peer) {
    const Process& other = processes_[peer.process];
    const bool remains = other.communicators.contains(peer.communicator);
    if (peer.cause == Cause::gone && !other.reported)
      blame(
          "dead", peer.process,
          formatted("is dead: it ended without closing its connections, and {} has lost a request to it. See its log, "
                    "and the kernel's on {}.",
                    witness.name(), other.host));
    else if (peer.cause == Cause::closed ? !in_trouble(other) : peer.cause == Cause::gone && !remains)
      closers_.emplace(peer.process, &witness);
    else
      failures_.emplace(
          witness.job,
          formatted("A request of {} to {} has failed, and neither is known to be dead. Their logs have the cause.",
                    witness.name(), other.name()));
  }

  /// For each communicator, how many of its ranks wait only in others.
  std::map<std::string, size_t> count_absentees() const {
    std::map<std::string, size_t> absent;
    for (const Process& process : processes_) {
      std::set<std::string_view> waited_in;
      for (const Peer& peer : process.peers)
        if (peer.wait > 0) waited_in.insert(peer.communicator);
      if (!process.current() || waited_in.empty()) continue;
      for (const std::string& communicator : process.communicators)
        absent[communicator] += waited_in.contains(communicator) ? 0 : 1;
    }
    return absent;
  }

  /// Where two communicators each lack ranks that wait in the other, the fewer are taken to be wrong. Returns the
  /// circles that wait for nobody else.
  std::vector<std::vector<size_t>> judge_circles() {
    std::map<std::string, size_t> absent = count_absentees();
    std::vector<std::vector<size_t>> closed_circles;
    for (const std::vector<size_t>& circle : graph_.circles()) {
      const std::set<size_t> members(circle.begin(), circle.end());
      const bool closed = std::ranges::all_of(circle, [&](size_t member) {
        const auto inside = [&](const Wait& wait) { return members.contains(wait.peer->process); };
        return !in_trouble(processes_[member]) && std::ranges::all_of(graph_.waits_of(member), inside);
      });
      if (closed) closed_circles.push_back(circle);
      for (const size_t member : circle) {
        // If the circle also waits for someone else, a rank that shares its host may only be held up over NVLink.
        if (!closed && by_host_[processes_[member].host].size() > 1) continue;
        const std::string& here = graph_.waits_of(member).front().peer->communicator;
        for (const Wait& wait : graph_.waits_for(member)) {
          const std::string& missed = wait.peer->communicator;
          if (absent[missed] >= absent[here] || !members.contains(wait.waiter) || waits_in(processes_[member], missed))
            continue;
          blame("left", member,
                formatted("has left the collective: it waits in communicator {}, while {} for it in {}. Look for a "
                          "collective that it skips, or calls in another order.",
                          here, has_waited(wait), missed));
        }
      }
    }
    return closed_circles;
  }

  void doubt_circle(const std::vector<size_t>& circle) {
    std::vector<std::string> names;
    names.reserve(circle.size());
    std::set<std::string> communicators;
    for (const size_t member : circle) {
      names.push_back(processes_[member].name());
      for (const Wait& wait : graph_.waits_of(member)) communicators.insert(wait.peer->communicator);
    }
    account_.doubts.push_back(formatted(
        "{} wait for each other, in {}, and the network works. They may be in different collectives, or one may wait "
        "for its GPU or for a rank over NVLink. Compare their stacks.",
        capitalised(some_of(names)), counted(communicators.size(), "communicator")));
  }

  void judge_the_awaited() {
    std::map<std::pair<std::string, std::string>, std::vector<size_t>> idle;
    for (size_t i = 0; i < processes_.size(); ++i) {
      const Process& process = processes_[i];
      if (graph_.waits_for(i).empty() || !graph_.waits_of(i).empty() || blamed_.contains(i) || closers_.contains(i) ||
          in_trouble(process))
        continue;
      const auto doubt = [&](const char* which) {
        account_.doubts.push_back(
            formatted("{} for {}, {}", capitalised(has_waited(longest_wait_for(i))), process.name(), which));
      };
      if (!process.reported)
        doubt("which answers, but is in no report. Add its host's, taken as the job's user or as root.");
      else if (process.cut_short)
        doubt("whose trace ends earlier, while it waits too. Copy all traces at once, or after the job has ended.");
      else if (process.idle.value_or(patience_) < patience_ / 2)
        doubt("which is at work with other ranks. That is normal in a pipeline. Ask again, or raise --patience.");
      else
        idle[{process.job, process.host}].push_back(i);
    }

    // Ranks of one host wait for each other over NVLink, unseen. So an idle rank beside one that waits, or beside a
    // faulty one, is named only for want of anyone else. Of those, the cause is the first to have stopped posting.
    const auto last_post = [&](size_t index) { return processes_[index].last_post; };
    std::map<std::string, std::vector<size_t>> last_resorts;
    for (auto& [key, group] : idle) {
      std::ranges::sort(group, {}, last_post);
      if (faulty_hosts_.contains(key.second)) continue;
      if (!neighbour_waits(group.front())) {
        blame_late(group);
      } else if (auto& first = last_resorts[key.first]; first.empty() || last_post(group[0]) < last_post(first[0])) {
        first = group;
      }
    }
    for (const auto& [job, group] : last_resorts)
      if (!is_explained(job)) blame_late(group);
  }

  bool neighbour_waits(size_t index) {
    const std::string& communicator = longest_wait_for(index).peer->communicator;
    return std::ranges::any_of(by_host_[processes_[index].host], [&](const Process* other) {
      return other->communicators.contains(communicator) && (waits_in(*other, communicator) || in_trouble(*other));
    });
  }

  /// Whether a rank whose number lies between those of the host is nowhere to be seen.
  bool hides_rank(const std::string& host) {
    const Process* low = std::ranges::min(by_host_[host], {}, &Process::rank);
    const Process* high = std::ranges::max(by_host_[host], {}, &Process::rank);
    const auto known = std::distance(known_ranks_.lower_bound(low->rank), known_ranks_.upper_bound(high->rank));
    return low->rank != stats::kNoRank && low->job == high->job && known <= int64_t{high->rank} - low->rank;
  }

  /// The idle ranks of one host, in the order of their last posts.
  void blame_late(const std::vector<size_t>& group) {
    const Process& first = processes_[group.front()];
    const std::string waited = has_waited(longest_wait_for(group.front()));
    if (hides_rank(first.host)) {
      stuck_jobs_.insert(first.job);
      account_.faults.push_back(
          {"late",
           "host",
           formatted(
               "A rank on {} is late: {} for that host, which posts nothing for it. braid cannot say which, as some "
               "have no connection of their own. Look at their stacks and GPUs.",
               first.host, waited),
           {first.host}});
      return;
    }
    std::string beside;
    if (group.size() > 1)
      beside = formatted(" {} on its host stopped posting after it, perhaps waiting over NVLink.",
                         counted(group.size() - 1, "other rank"));
    else if (neighbour_waits(group.front()))
      beside = " Ranks on its host wait too, so it may in turn wait for one of those over NVLink.";
    blame("late", group.front(),
          formatted("is late: it runs, but has posted nothing {}, and {} for it.{} Look at its stack and its GPU.",
                    first.idle ? formatted("for {:.1f} s", *first.idle) : "yet", waited, beside));
  }

  const std::deque<Process>& processes_;
  double patience_;
  Account& account_;
  WaitGraph graph_;
  std::map<std::string, std::vector<const Process*>> by_host_;
  std::set<int32_t> known_ranks_;
  std::set<size_t> blamed_;
  std::set<std::string> faulty_hosts_;
  std::map<size_t, const Process*> closers_;                ///< With a witness for each.
  std::set<std::pair<std::string, std::string>> failures_;  ///< Of each job, those whose cause only a log can tell.
  std::set<std::string> stuck_jobs_;                        ///< Those with a known cause. An empty name stands for all.
};

}  // namespace

void judge_ranks(const Evidence& evidence, double patience, Account& account) {
  RankJudge(evidence, patience, account).judge();
}

}  // namespace braid::cli::why
