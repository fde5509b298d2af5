#pragma once

#include "ofi/offer.h"

namespace braid::ofi {

/// Finds a provider's NICs, and tries what they can do. Throws the reason if they cannot be used.
Offer discover(const Profile& profile, const BackendOptions& options);

}  // namespace braid::ofi
