// What the subcommands' options share. Only main.cpp includes CLI11, which is slow to compile.
#pragma once

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <string>

#include "base/format.h"
#include "cli/target.h"

namespace braid::cli {

/// CLI::Range lets "nan" through, and prints its bounds with six decimals.
inline CLI::Validator between(double low, double high) {
  const std::string range = formatted("from {:.10g} to {:.10g}", low, high);
  return {[=](const std::string& text) {
            const double value = std::strtod(text.c_str(), nullptr);
            return value >= low && value <= high ? "" : formatted("{} is not a number {}", text, range);
          },
          ""};
}

constexpr const char* kMemoryHelp = "gpu, host or auto (default: a GPU's, where one is in reach)";

inline CLI::Validator is_memory_kind() {
  return CLI::IsMember({"auto", "gpu", "host"}, CLI::ignore_case).description("");
}

inline void add_memory_option(CLI::App& command, MemoryChoice& memory) {
  using enum MemoryChoice::Kind;
  const auto take = [&memory](const std::string& word) {
    memory.kind = word == "gpu" ? gpu : automatic;
    if (word == "host") memory.kind = host;
  };
  command.add_option_function<std::string>("--memory", take, kMemoryHelp)
      ->transform(is_memory_kind())
      ->type_name("KIND");
}

inline void add_drive_options(CLI::App& command, DriveOptions& options, const char* abi_help) {
  command.add_option("--abi", options.abi, abi_help)->check(between(kOldestAbi, kNewestAbi))->type_name("N");
  command.add_option("--device", options.device, "The plugin's device to use")
      ->check(between(0, 65535))
      ->type_name("N")
      ->capture_default_str();
  add_memory_option(command, options.memory);
  command.add_option("--gpu", options.memory.gpu, "The GPU to use (default: the nearest to the device)")
      ->check(between(0, 65535))
      ->type_name("N");
  command.add_option("--timeout", options.timeout_seconds, "Time without progress that counts as a hang")
      ->check(between(0.1, 86400))
      ->type_name("SECONDS")
      ->capture_default_str();
  command.add_flag("--verbose", options.verbose, "Show the plugin's INFO lines, as NCCL_DEBUG=INFO does");
  command.add_flag("--json", options.json, "Report in JSON");
}

}  // namespace braid::cli
