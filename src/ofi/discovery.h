#pragma once

#include "ofi/provider.h"

namespace braid::ofi {

/// Finds a provider's NICs, and tries what they can do. Throws the reason if they cannot be used.
Offer best_offer(const Provider& provider, const BackendOptions& options);

}  // namespace braid::ofi
