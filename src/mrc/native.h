#pragma once

#include "ib/transport.h"

namespace braid::mrc {

/// MRC through a vendor's library. Throws if that has a version of the interface that braid does not know.
ib::Dialect native_dialect(const ib::Library& library, const ib::Verbs& verbs);

}  // namespace braid::mrc
