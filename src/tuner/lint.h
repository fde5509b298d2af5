// Finds rules that are valid, but unlikely to do what their author meant.
#pragma once

#include <span>

#include "tuner/rule_file.h"

namespace braid::tuner {

/// The warnings, by line.
std::vector<Finding> lint(std::span<const Rule> rules);

/// Why the library lacks the algorithm on so few nodes, or nothing.
std::string why_too_few(uint64_t nodes, int algorithm);

/// Why no call can ever get this rule, or nothing.
std::string why_impossible(const Rule& rule);

constexpr std::string_view kDecidedAlone =
    "the rule depends on regBuff, which each rank works out alone, so ranks that register different buffers would "
    "choose differently and hang; write -1 unless all ranks register alike";

}  // namespace braid::tuner
