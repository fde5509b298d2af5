#include "cli/survey/course.h"

#include <algorithm>
#include <utility>

#include "cli/driver/outcome.h"
#include "cli/median.h"
#include "cli/say.h"
#include "cli/survey/rails.h"
#include "cli/survey/rounds.h"
#include "cli/survey/verdict.h"

namespace braid::cli::survey {
namespace {

/// All pairs of 512 hosts with 8 NICs each. Rank 0 holds every transfer.
constexpr size_t kMostTransfers = size_t{1} << 21U;

/// Measures the pairs one way and then the other, and sums the round up.
std::string play(Survey& survey, std::vector<Link> links, uint32_t round, const Measure& measure) {
  std::vector<double> rates;
  size_t failed = 0;
  for (int way = 0; way < 2; ++way) {
    std::erase_if(links, [&](const Link& l) { return !survey.hosts[l.from].live() || !survey.hosts[l.to].live(); });
    for (Transfer& transfer : measure(links)) {
      failed += transfer.rate == 0;
      if (transfer.rate > 0) rates.push_back(transfer.rate);
      transfer.round = round;
      survey.transfers.push_back(std::move(transfer));
    }
    for (Link& link : links) link = link.reversed();
  }
  std::string line = counted(rates.size() + failed, "transfer");
  if (!rates.empty())
    line += formatted(", median {:.3g} GB/s, slowest {:.3g}", median_of(rates), std::ranges::min(rates));
  return failed > 0 ? formatted("{}, {} failed", line, failed) : line;
}

}  // namespace

void conduct(Survey& survey, const Measure& measure, const Progress& progress) {
  match_rails(survey);
  const bool all_pairs = survey.plan.all_pairs;
  std::vector<std::vector<uint32_t>> members;
  size_t transfers = 0;
  for (uint32_t rail = 0; rail < survey.rails.size(); ++rail) {
    const size_t count = members.emplace_back(survey.members(rail)).size();
    survey.rounds = std::max(survey.rounds, round_count(count, all_pairs));
    transfers += count / 2 * 2 * round_count(count, all_pairs);
  }
  if (transfers > kMostTransfers) {
    throw BadInput(formatted("this survey would make {} transfers, and the limit is {}; take fewer hosts{}", transfers,
                             kMostTransfers, all_pairs ? ", or drop --all-pairs" : ""));
  }
  progress(formatted("surveying {} on {}", counted(survey.hosts.size(), "host"), counted(members.size(), "rail")));

  for (uint32_t round = 0; round < survey.rounds; ++round) {
    std::vector<Link> pairs;
    for (uint32_t rail = 0; rail < members.size(); ++rail) add_round(pairs, rail, members[rail], round, all_pairs);
    progress(formatted("round {}/{}: {}", round + 1, survey.rounds, play(survey, pairs, round + 1, measure)));
  }

  set_references(survey);
  Evidence evidence(survey);
  while (survey.retests < kRetests * (survey.rounds + 1)) {
    const std::vector<Link> pairs = plan_retest(survey, evidence);
    if (pairs.empty()) break;
    ++survey.retests;
    progress(formatted("retest {}: {}", survey.retests, play(survey, pairs, survey.rounds + survey.retests, measure)));
    evidence.update();
  }
  give_verdict(survey, evidence);
}

}  // namespace braid::cli::survey
