// No launcher's prefix is known here. In the JSON of `braid stats` a line starts with a key or is a bracket alone, and
// whatever stands before that names the line's source.
#include "cli/why/unweave.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/table_text.h"
#include "base/text.h"

namespace braid::cli::why {
namespace {

constexpr auto kNowhere = std::string_view::npos;

/// Where the JSON starts in a trimmed line, if it has any.
size_t start_of_json(std::string_view line) {
  if (const size_t quote = line.find('"'); quote != kNowhere) {
    const size_t end = line.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_", quote + 1);
    if (end == kNowhere || !line.substr(end).starts_with("\":")) return kNowhere;
    return quote > 0 && line[quote - 1] == '{' ? quote - 1 : quote;
  }
  if (line.ends_with(',')) line.remove_suffix(1);
  return !line.empty() && std::string_view("{}]").find(line.back()) != kNowhere ? line.size() - 1 : kNowhere;
}

/// A time of day changes from line to line, so a word with one is left out.
void name_source(std::string_view prefix, std::string& name) {
  name = trimmed(prefix);
  for (size_t at = name.find(':'); at != kNowhere; at = name.find(':', at + 1)) {
    const auto digit = [&](size_t place) { return place < name.size() && name[place] >= '0' && name[place] <= '9'; };
    if (at < 2 || !digit(at - 1) || !digit(at + 2) || !digit(at + 4) || name[at + 3] != ':') continue;
    const size_t first = name.find_last_not_of("0123456789-T", at - 1) + 1;
    name.erase(first, name.find_first_not_of("0123456789:.,+-Z", at) - first);
    return;
  }
}

struct Source {
  std::string report;
  size_t first_line = 0;
  int depth = 0;
  bool has_had_report = false;
  bool has_had_strays = false;
};

}  // namespace

Leftovers unweave(std::string_view text, const std::function<void(std::string_view report, size_t line)>& take) {
  Leftovers leftovers;
  std::unordered_map<std::string, Source> sources;
  std::string name;
  Lines lines(text);
  for (std::string_view line; lines.next(line);) {
    line = trimmed(line);
    const size_t start = start_of_json(line);
    if (start == kNowhere) {
      if (!line.empty()) leftovers.lines.push_back(line);
      continue;
    }
    std::string_view json = line.substr(start);
    if (json.starts_with("{\"")) {
      take(json, lines.number());
      continue;
    }
    name_source(line.substr(0, start), name);
    Source& source = sources[name];
    if (source.depth > 1 && json.starts_with("\"version\"")) {
      leftovers.cut_off.push_back(source.first_line);
      source = {"{", lines.number() - 1, 1, source.has_had_report};
    }
    if (source.depth == 0 && json != "{") {
      if (!json.starts_with('"'))
        leftovers.lines.push_back(line);
      else if (source.has_had_report)
        throw Error(Fault::usage,
                    "line {}: the lines of several hosts are mixed, with no prefix to tell them apart; use `srun -l`",
                    lines.number());
      else if (!std::exchange(source.has_had_strays, true))
        leftovers.cut_off.push_back(lines.number());
      continue;
    }
    if (source.depth == 0) source.first_line = lines.number();
    if (json.ends_with('{') || json.ends_with('['))
      ++source.depth;
    else if (!json.starts_with('"'))
      --source.depth;
    source.report += source.depth == 0 ? json.substr(0, 1) : json;
    if (source.depth > 0) continue;
    // What a paste has left of a report's middle is no report.
    if (source.report.find("\"stations\"") != kNowhere) {
      take(source.report, source.first_line);
      source.has_had_report = true;
    }
    source.report = std::string();
  }
  for (const auto& [prefix, source] : sources)
    if (source.depth > 0) leftovers.cut_off.push_back(source.first_line);
  std::ranges::sort(leftovers.cut_off);
  return leftovers;
}

}  // namespace braid::cli::why
