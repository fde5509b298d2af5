#pragma once

#include "base/format.h"

namespace braid::cli {

/// "1.25 MB", with powers of 1,000.
inline std::string in_units(double amount, const char* unit) {
  const char* prefix = " kMGTPE";
  for (; amount >= 999.5 && prefix[1] != '\0'; ++prefix) amount /= 1000;
  return *prefix == ' ' ? formatted("{:.0f} {}", amount, unit) : formatted("{:.3g} {}{}", amount, *prefix, unit);
}

}  // namespace braid::cli
