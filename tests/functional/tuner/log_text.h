// Small logs of nccl-tests, and what braid makes of them.
#pragma once

#include <sstream>

#include "cli/tune/measurement.h"
#include "functional/host/helpers.h"

namespace braid::test {

using cli::Run;

inline const std::string kHead =
    "# Collective test starting: all_reduce_perf\n"
    "# nThread 1 nGpus 1 minBytes 8 maxBytes 16 step: 2(factor) warmup iters: 1 iters: 20 agg iters: 1 validation: 1\n"
    "#  Rank  0 Group  0 Pid 11 on      7seas device  0 [0000:01:00] GPU\n"
    "#  Rank  1 Group  0 Pid 12 on      7seas device  1 [0000:02:00] GPU\n"
    "#  Rank  2 Group  0 Pid 13 on       gpu2 device  0 [0000:01:00] GPU\n";
inline const std::string kColumns = "#  size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n";
inline const std::string kRow = "  8  2  float  sum  -1  17.5  0.5  0.75  0  18  0.25  0.5  0\n";
inline const std::string kFoot = "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 1\n";
constexpr const char* kMeaning = "allreduce 3/2 whole checked; 8: 17.5 0.75 / 18";

inline std::string meaning_of(const std::string& text) {
  std::string meaning;
  for (const Run& run : cli::read_runs("log", text)) {
    meaning += formatted("{}{} {}/{} {}{}{}", meaning.empty() ? "" : " | ", run.collective, run.ranks, run.nodes,
                         run.finished ? "whole" : "cut", run.checked ? " checked" : "", run.wrong ? " wrong" : "");
    for (const cli::Row& row : run.rows)
      meaning += formatted("; {}: {} {} / {}", row.bytes, row.out_of_place ? row.out_of_place->time_us : 0,
                           row.timing().busbw, row.in_place ? row.in_place->time_us : 0);
  }
  return meaning;
}

inline std::string log_with(const std::string& table) { return kHead + table + kFoot; }

inline std::string prefixed(const std::string& prefix, const std::string& text, const char* ending = "\n") {
  std::string result;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) result += prefix + line + ending;
  return result;
}

/// Why `learn` would not take the first run, or `none`.
inline std::string refusal(const std::string& text, const cli::LearnOptions& options = {}) {
  try {
    std::vector<cli::Measurement> all;
    cli::add_measurements(cli::read_runs("log", text).at(0), cli::kDefault, options, all);
  } catch (const Error& error) {
    return error.what();
  }
  return "none";
}

}  // namespace braid::test
