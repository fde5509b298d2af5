#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <string>

namespace braid {

std::string format_list(fmt::string_view pattern, fmt::format_args arguments);
void print_list(std::FILE* stream, fmt::string_view pattern, fmt::format_args arguments);

/// fmt::format, with its body compiled once. {fmt} is used as headers only, which would compile it in every file.
template <class... Args>
std::string formatted(fmt::format_string<Args...> pattern, Args&&... arguments) {
  return format_list(pattern, fmt::make_format_args(arguments...));
}

/// The same for fmt::print.
template <class... Args>
void print_to(std::FILE* stream, fmt::format_string<Args...> pattern, Args&&... arguments) {
  print_list(stream, pattern, fmt::make_format_args(arguments...));
}

}  // namespace braid
