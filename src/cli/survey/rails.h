// Which NICs are tested against each other, and what they should reach.
#pragma once

#include "cli/survey/survey.h"

namespace braid::cli::survey {

/// The host with the most NICs gives the rails. Another's NICs join them by subnet, else by name, else in order.
/// A host whose back end is not the commonest could talk to few others, so it gets an error instead.
void match_rails(Survey& survey);

/// From the transfers so far, or the plan's expectation.
void set_references(Survey& survey);

}  // namespace braid::cli::survey
