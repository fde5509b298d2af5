#pragma once

#include <stdexcept>

namespace braid::sim {

/// A broken invariant. It is no braid::Error, so the core cannot catch it.
struct Violation : std::logic_error {
  using std::logic_error::logic_error;
};

inline void require(bool holds, const char* otherwise) {
  if (!holds) throw Violation(otherwise);
}

}  // namespace braid::sim
