#include "cli/survey/verdict.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "cli/say.h"

namespace braid::cli::survey {
namespace {

class Judge {
 public:
  Judge(Survey& survey, const Evidence& evidence) : survey_(survey), evidence_(evidence) {
    const auto listed = std::ranges::count_if(survey.hosts, [](const Host& host) { return !host.nics.empty(); });
    for (const Rail& rail : survey.rails)
      usual_.push_back(2 * std::ranges::count_if(rail.nics, [](const auto& nic) { return nic.has_value(); }) >= listed);
  }

  void judge_host(uint32_t host) {
    if (!survey_.hosts[host].live()) {
      survey_.findings.push_back({.scope = Scope::host, .host = host, .cause = survey_.hosts[host].error});
      return;
    }
    std::vector<Finding> found;
    size_t expected = 0;
    for (uint32_t rail = 0; rail < survey_.rails.size(); ++rail) {
      const bool present = survey_.rails[rail].nics[host].has_value();
      if (present) judge_nic(rail, host, found);
      if (!present && usual_[rail]) found.push_back({.kind = Kind::missing, .rail = rail, .host = host});
      expected += present || usual_[rail];
    }
    if (expected > 1 && found.size() == expected) fold_into_host(found);
    survey_.findings.insert(survey_.findings.end(), found.begin(), found.end());
  }

  void judge_rail(uint32_t rail) {
    if (evidence_.wholly_bad(rail)) {
      Record all;
      for (const Transfer& transfer : survey_.transfers)
        if (transfer.link.rail == rail && !survey_.good(rail, transfer.rate)) all.add(transfer);
      survey_.findings.push_back(graded({.scope = Scope::rail, .rail = rail}, all));
      return;
    }
    std::map<Link, Finding> found;
    for (const Link& link : evidence_.unexplained(rail)) {
      const Record& record = evidence_.links().at(link);
      unsettled_ += !record.settled();
      if (!record.settled()) continue;
      const Finding finding = graded(about(link), record);
      const auto reverse = found.find(link.reversed());
      if (reverse == found.end() || !join_directions(reverse->second, finding)) found.emplace(link, finding);
    }
    for (const auto& [link, finding] : found) survey_.findings.push_back(finding);
  }

  /// No retest makes up for a wrong byte.
  void judge_data() {
    std::set<Link> named;
    for (const Transfer& transfer : survey_.transfers) {
      if (!transfer.corrupt || !named.insert(transfer.link).second) continue;
      Finding& finding = survey_.findings.emplace_back(about(transfer.link));
      finding.kind = Kind::corrupt;
      finding.cause = transfer.error;
    }
  }

  /// Its NICs may be sound, but a job would be slow there.
  void warn_of_host_memory() const {
    if (std::ranges::none_of(survey_.hosts, [](const Host& host) {
          return std::ranges::any_of(host.nics, [](const Nic& nic) { return nic.gpu.has_value(); });
        }))
      return;
    for (const Host& host : survey_.hosts)
      for (const Nic& nic : host.nics)
        if (!nic.why_host.empty())
          survey_.warnings.push_back(formatted("{}/{} reaches no GPU, unlike others: {}; run `braid doctor` there",
                                               host.name, nic.name, nic.why_host));
  }

  void warn() const {
    warn_of_host_memory();
    for (uint32_t rail = 0; rail < survey_.rails.size(); ++rail) {
      const std::vector<uint32_t> members = survey_.members(rail);
      if (members.size() != 1) continue;
      survey_.warnings.push_back(formatted("{}/{} is not judged, as no other host has a NIC to pair it with",
                                           survey_.hosts[members[0]].name, survey_.nic_name(rail, members[0])));
    }
    if (survey_.hosts.size() == 2 && survey_.rails.size() == 1 && survey_.plan.expected == 0)
      survey_.warnings.emplace_back("one pair of NICs has nothing to be compared with; give --expect");
    const auto forgiven = std::ranges::count_if(survey_.transfers, [&](const Transfer& transfer) {
      const uint32_t rail = transfer.link.rail;
      return !survey_.good(rail, transfer.rate) && survey_.good(rail, evidence_.links().at(transfer.link).best);
    });
    if (forgiven > 0) {
      survey_.warnings.push_back(formatted("{} fell short on links that were fine at another try; nobody is blamed",
                                           counted(forgiven, "transfer")));
    }
    if (unsettled_ > 0) {
      survey_.warnings.push_back(formatted("the retests ran out with {} left; mend the faults and survey again",
                                           counted(unsettled_, "suspect")));
    }
  }

 private:
  static Finding about(const Link& link) {
    return {.scope = Scope::link, .direction = Direction::send, .rail = link.rail, .host = link.from, .peer = link.to};
  }

  Finding graded(Finding finding, const Record& record) const {
    finding.kind = record.best > 0 ? Kind::slow : Kind::dead;
    finding.share = survey_.share(*finding.rail, record.best);
    if (finding.kind == Kind::dead) finding.cause = record.error;
    return finding;
  }

  static bool join_directions(Finding& one, const Finding& other) {
    if (one.kind != other.kind) return false;
    one.direction = Direction::both;
    one.share = std::max(one.share, other.share);
    return true;
  }

  void judge_nic(uint32_t rail, uint32_t host, std::vector<Finding>& found) {
    for (const Direction direction : kDirections) {
      const Side side{rail, host, direction};
      const Standing standing = evidence_.standing(side);
      unsettled_ += standing == Standing::suspected;
      if (standing != Standing::blamed) continue;
      const Finding finding =
          graded({.direction = direction, .rail = rail, .host = host}, evidence_.fair_retests(side));
      if (found.empty() || found.back().rail != rail || !join_directions(found.back(), finding))
        found.push_back(finding);
    }
  }

  /// Only if every NIC fails in the same way. Two findings for one NIC never do, as their directions differ.
  static void fold_into_host(std::vector<Finding>& found) {
    Finding whole{.scope = Scope::host, .direction = found[0].direction, .host = found[0].host};
    whole.kind = found[0].kind == Kind::slow ? Kind::slow : Kind::dead;
    for (const Finding& part : found) {
      if ((part.kind == Kind::slow) != (whole.kind == Kind::slow) || part.direction != whole.direction) return;
      whole.share = std::max(whole.share, part.share);
      if (whole.cause.empty()) whole.cause = part.cause;
    }
    found = {whole};
  }

  Survey& survey_;
  const Evidence& evidence_;
  std::vector<bool> usual_;  ///< By rail: whether at least half of the hosts have it.
  size_t unsettled_ = 0;
};

}  // namespace

void give_verdict(Survey& survey, const Evidence& evidence) {
  Judge judge(survey, evidence);
  for (uint32_t host = 0; host < survey.hosts.size(); ++host) judge.judge_host(host);
  for (uint32_t rail = 0; rail < survey.rails.size(); ++rail) judge.judge_rail(rail);
  judge.judge_data();
  judge.warn();
  std::stable_sort(survey.findings.begin(), survey.findings.end(), [](const Finding& a, const Finding& b) {
    return std::tie(a.scope, a.kind) < std::tie(b.scope, b.kind);
  });
}

}  // namespace braid::cli::survey
