#pragma once

#include "ib/queues.h"

namespace braid::mrc {

/// MRC through a vendor's library. Throws if that has a version of the interface that braid does not know.
ib::Dialect native_dialect(const ib::Library& library, const ib::Verbs& verbs);

/// The immediates that a path may have in flight on this device, for a shim that runs on this library.
uint16_t immediates_under_shim(const std::string& library, ibv_context* device, const Settings& settings);

}  // namespace braid::mrc
