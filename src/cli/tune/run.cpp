#include "cli/tune/run.h"

#include <algorithm>

#include "base/error.h"
#include "base/table_text.h"
#include "base/text.h"
#include "cli/median.h"

namespace braid::cli {
namespace {

// A launcher's tag may start with a bracket or a brace too.
bool is_json(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  text = trimmed(text);
  if (text.starts_with('[')) text = trimmed(text.substr(1));
  if (!text.starts_with('{')) return false;
  text = trimmed(text.substr(1));
  return text.empty() || text.starts_with('"') || text.starts_with('}');
}

}  // namespace

const char* Run::why_unfinished() const {
  return mixed ? "mixes several jobs, as rank 0 or the table's end appears twice; build nccl-tests with MPI=1, or give "
                 "each job its own log"
               : "did not finish, or has lost rows; run it again, or give its whole log";
}

std::map<uint64_t, Timing> Run::curve() const {
  std::map<uint64_t, std::vector<Timing>> by_size;
  for (const Row& row : rows)
    if (row.bytes > 0 && row.timing().time_us > 0) by_size[row.bytes].push_back(row.timing());
  std::map<uint64_t, Timing> medians;
  for (const auto& [bytes, timings] : by_size) {
    for (const auto field : {&Timing::time_us, &Timing::algbw, &Timing::busbw}) {
      std::vector<double> values;
      for (const Timing& timing : timings) values.push_back(timing.*field);
      medians[bytes].*field = median_of(std::move(values));
    }
  }
  return medians;
}

std::string collective_in(std::string_view program) {
  std::string name = squeezed(program.substr(program.rfind('/') + 1));
  name.resize(std::min(name.size(), name.find("perf")));
  const bool plain = name.size() <= 32 && std::ranges::all_of(name, [](char c) { return c >= 'a' && c <= 'z'; });
  return plain ? name : "";
}

std::vector<Run> read_runs(const std::string& file, std::string_view text) {
  std::vector<Run> runs = is_json(text) ? read_json_runs(file, text) : read_csv_runs(file, text);
  if (runs.empty() && !is_json(text)) runs = read_printed_runs(text);
  if (runs.empty())
    throw Error(Fault::usage,
                "{}: it has no results of nccl-tests or rccl-tests; give their output with its `#  size  count ...` "
                "header, or their JSON or CSV",
                file);
  for (size_t i = 0; i < runs.size(); ++i)
    runs[i].name = runs.size() == 1 ? file : formatted("{} (run {})", file, i + 1);
  return runs;
}

}  // namespace braid::cli
