#pragma once

#include "ofi/provider.h"

namespace braid::ofi::cxi {

constexpr std::string_view kName = "cxi";

/// HPE Slingshot. This sets its variables, so it must precede the start of libfabric.
std::unique_ptr<Provider> make_provider(const Settings& settings);

}  // namespace braid::ofi::cxi
