#pragma once

#include "cli/survey/evidence.h"
#include "cli/survey/survey.h"

namespace braid::cli::survey {

/// Adds the findings, each for the largest part that is bad as a whole, and warns of what is left in doubt.
void give_verdict(Survey& survey, const Evidence& evidence);

}  // namespace braid::cli::survey
