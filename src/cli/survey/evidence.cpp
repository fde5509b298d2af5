#include "cli/survey/evidence.h"

#include <algorithm>

namespace braid::cli::survey {
namespace {

Side end_of(const Link& link, Direction direction) {
  return {link.rail, direction == Direction::send ? link.from : link.to, direction};
}

}  // namespace

void Record::add(const Transfer& transfer) {
  ++count;
  best = std::max(best, transfer.rate);
  if (!transfer.error.empty()) error = transfer.error;
}

Evidence::Evidence(const Survey& survey) : survey_(survey), sides_(2 * survey.rails.size() * survey.hosts.size()) {
  update();
}

void Evidence::update() {
  for (; seen_ < survey_.transfers.size(); ++seen_) {
    const Transfer& transfer = survey_.transfers[seen_];
    Record& record = links_.try_emplace(transfer.link, Record{.first = seen_}).first->second;
    record.add(transfer);
    for (const Direction direction : kDirections) {
      History& history = sides_[index(end_of(transfer.link, direction))];
      history.best = std::max(history.best, transfer.rate);
      if (survey_.good(transfer.link.rail, transfer.rate)) history.last_good = seen_;
      if (transfer.round > survey_.rounds) history.retests.push_back(seen_);
    }
    if (record.settled() && !survey_.good(transfer.link.rail, record.best) && doubted_.insert(transfer.link).second)
      doubt_ends(transfer.link, record);
  }
  witnesses_.assign(survey_.rails.size(), {});
  for (uint32_t rail = 0; rail < survey_.rails.size(); ++rail) {
    for (const uint32_t host : survey_.members(rail)) {
      for (const Direction direction : kDirections)
        if (cleared({rail, host, direction})) witnesses_[rail][static_cast<size_t>(direction)].push_back(host);
    }
  }
}

void Evidence::doubt_ends(const Link& link, const Record& record) {
  for (const Direction direction : kDirections) {
    const Side side = end_of(link, direction);
    History& history = sides_[index(side)];
    const bool doubted = !history.doubted_with.empty() && !cleared(side);
    if (!doubted && (!cleared(side) || history.last_good > record.first)) continue;
    history.best = record.best;
    history.doubted_with.insert(end_of(link, opposite(direction)).host);
  }
}

Standing Evidence::standing(const Side& side) const {
  if (cleared(side)) return Standing::cleared;
  if (fair_retests(side).count >= kRetests) return Standing::blamed;
  const auto fit = [&](uint32_t host) { return may_witness(host, side); };
  const bool triable = std::ranges::any_of(witnesses(side.rail, opposite(side.direction)), fit);
  return triable ? Standing::suspected : Standing::unknowable;
}

Record Evidence::fair_retests(const Side& side) const {
  Record record;
  for (const size_t retest : sides_[index(side)].retests) {
    const Transfer& transfer = survey_.transfers[retest];
    const Side other = end_of(transfer.link, opposite(side.direction));
    if (cleared(other) && may_witness(other.host, side) && !survey_.good(side.rail, transfer.rate))
      record.add(transfer);
  }
  return record;
}

bool Evidence::met(uint32_t rail, uint32_t host) const {
  return links_.lower_bound({rail, host}) != links_.lower_bound({rail, host + 1});
}

const std::vector<uint32_t>& Evidence::witnesses(uint32_t rail, Direction direction) const {
  return witnesses_[rail][static_cast<size_t>(direction)];
}

std::vector<Link> Evidence::unexplained(uint32_t rail) const {
  std::vector<Link> found;
  for (auto entry = links_.lower_bound({rail}); entry != links_.end() && entry->first.rail == rail; ++entry) {
    const auto explains = [&](Direction direction) {
      const Side side = end_of(entry->first, direction);
      const Standing state = standing(side);
      return !survey_.hosts[side.host].live() || state == Standing::suspected || state == Standing::blamed;
    };
    if (!survey_.good(rail, entry->second.best) && std::ranges::none_of(kDirections, explains))
      found.push_back(entry->first);
  }
  return found;
}

bool Evidence::wholly_bad(uint32_t rail) const {
  const auto unproven = [&](Direction direction) { return witnesses(rail, direction).empty(); };
  return std::ranges::all_of(kDirections, unproven) && survey_.members(rail).size() > 2;
}

size_t Evidence::index(const Side& side) const {
  return 2 * (side.rail * survey_.hosts.size() + side.host) + static_cast<size_t>(side.direction);
}

}  // namespace braid::cli::survey
