#pragma once

#include "rdm/offer.h"

namespace braid::rdm {

/// Finds a provider's NICs, and tries what they can do. Throws the reason if they cannot be used.
Offer discover(const Profile& profile, const BackendOptions& options);

}  // namespace braid::rdm
