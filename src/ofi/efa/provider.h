#pragma once

#include "ofi/provider.h"

namespace braid::ofi::efa {

constexpr std::string_view kName = "efa";

/// AWS's Elastic Fabric Adapter. This sets its variables, so it must precede the start of libfabric.
std::unique_ptr<Provider> make_provider(const Settings& settings);

}  // namespace braid::ofi::efa
