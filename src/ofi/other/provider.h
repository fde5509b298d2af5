#pragma once

#include "ofi/provider.h"

namespace braid::ofi::other {

/// Whichever provider FI_PROVIDER names, but for those in `taken`, which have back ends of their own.
std::unique_ptr<Provider> make_provider(const Settings& settings, std::vector<std::string_view> taken);

}  // namespace braid::ofi::other
