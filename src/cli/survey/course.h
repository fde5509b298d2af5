// The course of a survey, from the list of hosts to the verdict. It does no I/O.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/survey/survey.h"

namespace braid::cli::survey {

/// Runs a transfer on each of the links, all at once. If it loses a host, it gives that an error and leaves its
/// transfers out.
using Measure = std::function<std::vector<Transfer>(const std::vector<Link>& links)>;
using Progress = std::function<void(const std::string& line)>;

/// Fills in a survey that has its plan and at least one host. Throws BadInput if it would be too large.
void conduct(Survey& survey, const Measure& measure, const Progress& progress);

}  // namespace braid::cli::survey
