#pragma once

#include "base/fixed_name.h"

namespace braid::cli {

/// A FixedName that any text converts to.
template <size_t Size>
struct Text : FixedName<Size> {
  Text() = default;
  Text(std::string_view given) : FixedName<Size>(FixedName<Size>::of(given)) {}
};

}  // namespace braid::cli
