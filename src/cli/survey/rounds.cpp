#include "cli/survey/rounds.h"

#include <algorithm>
#include <bit>
#include <deque>

namespace braid::cli::survey {
namespace {

/// So that every NIC has two partners, even one that sits a round out.
constexpr size_t kFewestRounds = 3;

/// The rounds of a full tournament, which is always an odd number.
size_t circle_of(size_t members) { return (members - 1) | 1U; }

/// The pairs of one rail in one retest.
class Retest {
 public:
  Retest(const Survey& survey, const Evidence& evidence, uint32_t rail, std::vector<Link>& pairs)
      : survey_(survey), evidence_(evidence), rail_(rail), pairs_(pairs), busy_(survey.hosts.size()) {}

  /// Gives each suspect a witness: one that it has not met, or at least not the same every time.
  void try_suspects(Direction direction) {
    const std::vector<uint32_t>& all = evidence_.witnesses(rail_, opposite(direction));
    if (all.empty()) return;
    std::deque<uint32_t> free(all.begin(), all.end());
    std::rotate(free.begin(), free.begin() + static_cast<ptrdiff_t>(survey_.retests % free.size()), free.end());
    for (const uint32_t suspect : survey_.members(rail_)) {
      if (busy_[suspect] || evidence_.standing({rail_, suspect, direction}) != Standing::suspected) continue;
      const auto can = [&](uint32_t host) {
        return !busy_[host] && evidence_.may_witness(host, {rail_, suspect, direction});
      };
      auto witness = std::ranges::find_if(free, [&](uint32_t host) {
        return can(host) && !evidence_.links().contains({rail_, suspect, host});
      });
      if (witness == free.end()) witness = std::ranges::find_if(free, can);
      if (witness == free.end()) continue;
      try_pair({rail_, suspect, *witness});
      free.erase(witness);
    }
  }

  void try_pair(const Link& link) {
    if (busy_[link.from] || busy_[link.to]) return;
    busy_[link.from] = busy_[link.to] = true;
    pairs_.push_back(link);
  }

 private:
  const Survey& survey_;
  const Evidence& evidence_;
  uint32_t rail_;
  std::vector<Link>& pairs_;
  std::vector<bool> busy_;
};

}  // namespace

uint32_t round_count(size_t members, bool all_pairs) {
  if (members < 2) return 0;
  const size_t logarithm = std::max<size_t>(std::bit_width(members - 1), kFewestRounds);
  return all_pairs ? circle_of(members) : std::min(circle_of(members), logarithm);
}

// In a round of the tournament, the places of every pair have the same sum around the circle. The one that would meet
// itself meets the member beyond the circle, if there is one. A short survey takes sums 0 and 1, which chain all
// members together, and spreads its other sums evenly.
void add_round(std::vector<Link>& pairs, uint32_t rail, const std::vector<uint32_t>& members, uint32_t round,
               bool all_pairs) {
  const size_t rounds = round_count(members.size(), all_pairs);
  if (round >= rounds) return;
  const size_t circle = circle_of(members.size());
  const size_t sum = rounds == circle || round < 2 ? round : (round - 1) * circle / (rounds - 1);
  for (size_t place = 0; place < circle; ++place) {
    size_t other = (sum + circle - place) % circle;
    if (other == place) other = circle;
    if (place < other && other < members.size()) pairs.push_back({rail, members[place], members[other]});
  }
}

std::vector<Link> plan_retest(const Survey& survey, const Evidence& evidence) {
  std::vector<Link> pairs;
  for (uint32_t rail = 0; rail < survey.rails.size(); ++rail) {
    if (evidence.wholly_bad(rail)) {
      if (survey.retests < kRetests) add_round(pairs, rail, survey.members(rail), survey.retests, false);
      continue;
    }
    Retest retest(survey, evidence, rail, pairs);
    for (const Direction direction : kDirections) retest.try_suspects(direction);
    for (const Link& link : evidence.unexplained(rail))
      if (!evidence.links().at(link).settled()) retest.try_pair(link);
  }
  return pairs;
}

}  // namespace braid::cli::survey
