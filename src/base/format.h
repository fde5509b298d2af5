#pragma once

#include <fmt/format.h>

#include <string>

namespace braid {

std::string format_list(fmt::string_view pattern, fmt::format_args arguments);

/// fmt::format, with its body compiled once. {fmt} is used as headers only, which would compile it in every file.
template <class... Args>
std::string formatted(fmt::format_string<Args...> pattern, Args&&... arguments) {
  return format_list(pattern, fmt::make_format_args(arguments...));
}

}  // namespace braid
