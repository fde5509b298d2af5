// Variables of the environment, read as libfabric reads them.
#pragma once

#include <cstdlib>
#include <optional>

#include "base/environment.h"
#include "base/text.h"

namespace braid::ofi {

/// A value as libfabric reads a switch. Nothing if it is empty or is another word.
inline std::optional<bool> parse_switch(std::string_view value) {
  const std::string word = lower_case(value);
  if (word == "1" || word == "true" || word == "yes" || word == "on") return true;
  if (word == "0" || word == "false" || word == "no" || word == "off") return false;
  return {};
}

inline std::optional<bool> read_switch(const char* name) { return parse_switch(variable(name)); }

/// A variable as libfabric reads a number. 0 if it is unset or is none.
inline int read_number(const char* name) {
  return static_cast<int>(std::strtol(std::string(variable(name)).c_str(), nullptr, 0));
}

inline bool is_set(const char* name) { return std::getenv(name) != nullptr; }

}  // namespace braid::ofi
