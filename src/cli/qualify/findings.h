// What the steps of a qualification add up to.
#pragma once

#include <string>

#include "cli/json_text.h"

namespace braid::cli::qualify {

/// Adds `faults` and `findings` to a report that has `hosts` and `benchmarks`.
void judge(Json& report);
/// Of a report that has been judged.
std::string summary_of(const Json& report);

}  // namespace braid::cli::qualify
