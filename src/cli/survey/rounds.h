// Who meets whom. A round is a list of pairs, each given as one of its two links, and no NIC is in two of them.
#pragma once

#include "cli/survey/evidence.h"
#include "cli/survey/survey.h"

namespace braid::cli::survey {

/// For a rail of this many NICs.
uint32_t round_count(size_t members, bool all_pairs);

/// Adds the rail's pairs for a round, counted from 0.
void add_round(std::vector<Link>& pairs, uint32_t rail, const std::vector<uint32_t>& members, uint32_t round,
               bool all_pairs);

/// The pairs that would settle the most doubts. None if there is no doubt left.
std::vector<Link> plan_retest(const Survey& survey, const Evidence& evidence);

}  // namespace braid::cli::survey
