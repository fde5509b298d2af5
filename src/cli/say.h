#pragma once

#include <cstdio>

#include "base/format.h"
#include "base/text.h"

namespace braid::cli {

/// Prints one line, in which the user's text can neither start another nor steer a terminal.
template <class... Args>
void say(std::FILE* stream, fmt::format_string<Args...> pattern, Args&&... arguments) {
  std::fprintf(stream, "%s\n", printable(formatted(pattern, std::forward<Args>(arguments)...)).c_str());
}

inline std::string counted(size_t count, const char* thing) {
  return formatted("{} {}{}", count, thing, count == 1 ? "" : "s");
}

}  // namespace braid::cli
