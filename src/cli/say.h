#pragma once

#include <fmt/ranges.h>

#include <cstdio>
#include <functional>
#include <vector>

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

/// What `text_of` makes of each item, with the separator between them.
std::string joined(const auto& items, std::string_view separator, auto text_of) {
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const auto& item : items) texts.push_back(std::invoke(text_of, item));
  return formatted("{}", fmt::join(texts, separator));
}

}  // namespace braid::cli
