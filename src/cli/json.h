// The --json form of each report. Scripts depend on these keys.
#pragma once

#include <string>

namespace braid::cli {

struct BenchResults;

std::string to_json(const BenchResults& results);

}  // namespace braid::cli
