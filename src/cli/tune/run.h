// One run of nccl-tests or rccl-tests, whatever form it was saved in.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tuner/rule.h"

namespace braid::cli {

constexpr size_t kMaxLogBytes = 256 << 20;

/// Either overrides a lower NCCL_MAX_NCHANNELS.
constexpr const char* kLeastChannels[] = {"NCCL_MIN_NCHANNELS", "NCCL_MIN_CTAS"};

struct Timing {
  double time_us = 0;
  double algbw = 0;  ///< In GB/s, like busbw.
  double busbw = 0;
};

/// It has at least one of its timings.
struct Row {
  uint64_t bytes = 0;
  std::string type;
  std::string redop;
  std::optional<Timing> out_of_place;
  std::optional<Timing> in_place;

  const Timing& timing() const { return out_of_place ? *out_of_place : *in_place; }
};

struct Run {
  std::string name;        ///< Its file, and its number there if that holds several.
  std::string collective;  ///< As `allreduce` or `alltoall`. Empty if it does not say.
  std::string columns;     ///< Those before the times. In old logs they differ by collective.
  size_t nodes = 0;        ///< 0 if its log does not prove it, like `ranks`.
  size_t ranks = 0;
  std::string_view doubt;   ///< Why either is 0.
  bool mixed = false;       ///< Several jobs wrote it at once, so it is not finished either.
  bool split = false;       ///< Its ranks formed several communicators.
  bool aggregated = false;  ///< Its calls were grouped.
  bool cpu_time = false;
  bool finished = false;
  bool checked = false;
  bool wrong = false;
  /// What its environment forced, where that is known. A choice of nothing is the library's own.
  std::optional<tuner::Choice> forced;
  std::vector<Row> rows;

  /// Why it is not finished, to follow its name.
  const char* why_unfinished() const;
  /// For each size above 0, the medians of its rows.
  std::map<uint64_t, Timing> curve() const;
};

/// From a program's path or a collective's name. Anything but letters gives nothing.
std::string collective_in(std::string_view program);

// Their errors never quote the input, which may hold a job's environment.
std::vector<Run> read_printed_runs(std::string_view printed);
std::vector<Run> read_json_runs(const std::string& file, std::string_view text);
/// Nothing if the text is not rccl-tests' CSV.
std::vector<Run> read_csv_runs(const std::string& file, std::string_view text);

/// In any of those forms. Throws if there is none.
std::vector<Run> read_runs(const std::string& file, std::string_view text);

}  // namespace braid::cli
