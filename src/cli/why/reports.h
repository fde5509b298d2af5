#pragma once

#include "cli/why/evidence.h"

namespace braid::cli::why {

/// Reads the output of `braid stats --json`, with any number of reports in each file. With a `job`, only its stations.
Evidence read_reports(const std::vector<std::string>& files, const std::string& job);

}  // namespace braid::cli::why
