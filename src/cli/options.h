// What the subcommands' options share. Only main.cpp includes CLI11, which is slow to compile.
#pragma once

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <string>

namespace braid::cli {

/// CLI::Range lets "nan" through, and prints its bounds with six decimals.
inline CLI::Validator between(double low, double high) {
  const std::string range = fmt::format("from {:.10g} to {:.10g}", low, high);
  return {[=](const std::string& text) {
            const double value = std::strtod(text.c_str(), nullptr);
            return value >= low && value <= high ? "" : fmt::format("{} is not a number {}", text, range);
          },
          ""};
}

}  // namespace braid::cli
