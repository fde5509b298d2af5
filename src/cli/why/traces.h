#pragma once

#include "cli/why/account.h"
#include "cli/why/why.h"

namespace braid::cli::why {

/// The account of the moment before a job began to fail, or if it never did, of its traces' end.
Account account_of_traces(const WhyOptions& options);

}  // namespace braid::cli::why
