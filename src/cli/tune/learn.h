#pragma once

#include "cli/tune/measurement.h"

namespace braid::cli {

/// Writes the rules as a file that the vendors' tuners can read too, and says on stderr what came of it.
void write_rules(std::span<const Measurement> measurements, const LearnOptions& options);

}  // namespace braid::cli
