#pragma once

#include <string>

namespace braid {

/// Libraries seldom say that the process has run out of something: they report a missing file or NIC, or retry for
/// ever. This says what it is short of, and the limit to raise. Empty if it can have `descriptors` more, up to 32, and
/// some memory.
std::string shortage(size_t descriptors);

}  // namespace braid
