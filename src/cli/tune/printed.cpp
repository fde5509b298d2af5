// Reads what nccl-tests and rccl-tests print.
#include <algorithm>
#include <span>

#include "base/format.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/tune/run.h"
#include "cli/tune/shape.h"
#include "cli/tune/writers.h"

namespace braid::cli {
namespace {

using Words = std::span<const std::string_view>;

/// The word after this one in a comment.
std::string_view after(Words words, std::string_view key) {
  const auto found = std::ranges::find_if(words, [&](std::string_view word) { return lower_case(word) == key; });
  return words.end() - found >= 2 ? found[1] : "";
}

/// `Rank N [Group G] [Pid P] on HOST device D [BUS] MODEL`
ListedRank listed_in(Words words) {
  ListedRank rank{.number = parse_whole(words[1]).value_or(0), .group = std::string(after(words, "group"))};
  const Words place(std::ranges::find(words, "on", lower_case), words.end());
  if (place.size() < 4 || lower_case(place[2]) != "device") return rank;
  rank.host = place[1];
  rank.gpu = formatted("{} {}", place[3], place.size() > 4 ? place[4] : "");
  for (const std::string_view word : place.subspan(4)) rank.model += word;
  return rank;
}

/// What one process wrote.
class Transcript {
 public:
  void read(Line line) {
    if (line.kind == LineKind::other) read_communicator(line.words);
    cut_library_log(line.words);
    if (line.kind == LineKind::row || line.kind == LineKind::other)
      return read_cells(line.words, line.kind == LineKind::row);
    if (starts_next_run(line.kind)) close();
    read_comment(line.kind, line.words);
  }

  std::vector<Run> finish() {
    close();
    return std::move(runs_);
  }

 private:
  /// The run being read.
  struct State {
    Run run;
    bool announced = false;
    ShapeEvidence shape;
    std::vector<std::string> columns;  ///< Up to the last check.
    bool omission = false;             ///< After the last rank.
    bool in_place_only = false;
    bool lost_a_row = false;
    bool row_after_end = false;
    bool ended_twice = false;
    std::vector<std::string> cells;  ///< Of a row that is not yet whole.
  };

  bool starts_next_run(LineKind kind) const {
    const bool opens = kind == LineKind::program || kind == LineKind::settings;
    if (!opens && kind != LineKind::rank && kind != LineKind::header) return false;
    if (now_.shape.repeats_a_rank() && !now_.run.finished && !opens) return false;
    return (opens && now_.announced) || !now_.columns.empty();
  }

  bool is_mixed() const {
    if (now_.shape.repeats_a_rank()) return true;
    // A harness may repeat the last lines as its summary, but another job brings rows too.
    if (!now_.ended_twice) return false;
    const auto sized = std::ranges::count_if(now_.run.rows, [](const Row& row) { return row.bytes > 0; });
    return now_.row_after_end || std::ssize(now_.run.curve()) < sized;
  }

  void close() {
    Run& run = now_.run;
    run.mixed = is_mixed();
    // Only the table shows that the list of ranks has ended.
    if (now_.columns.empty() || now_.omission) now_.shape.mark_cut();
    now_.shape.conclude(run);
    run.finished = run.finished && !run.mixed && !run.rows.empty() && !now_.lost_a_row && now_.cells.empty();
    // The other jobs' first lines looked like runs that died.
    while (run.mixed && !runs_.empty() && runs_.back().rows.empty() && !runs_.back().wrong) runs_.pop_back();
    if (now_.announced || run.mixed || !now_.columns.empty()) runs_.push_back(std::move(run));
    now_ = {};
  }

  /// `... NCCL INFO comm 0x1 rank 0 nRanks 16 nNodes 2 localRanks 8 ...` has the very numbers that a tuner is given.
  void read_communicator(Words words) {
    const Words rest(std::ranges::find(words, "nRanks"), words.end());
    if (rest.size() < 5 || rest[2] != "nNodes" || rest[4] != "localRanks" || now_.run.finished) return;
    const uint64_t ranks = parse_whole(rest[1]).value_or(0);
    const uint64_t nodes = parse_whole(rest[3]).value_or(0);
    if (nodes != 0 && nodes <= ranks) now_.shape.add_communicator(nodes, ranks);
  }

  /// `HOST:PID:TID [GPU] NCCL INFO ...` may follow a row's last cell with nothing between.
  void cut_library_log(std::vector<std::string_view>& words) const {
    const auto level = std::ranges::adjacent_find(words, [](std::string_view first, std::string_view second) {
      return first == "NCCL" && (second == "INFO" || second == "WARN" || second == "TRACE");
    });
    if (level == words.end()) return;
    const auto origin = std::find_if(words.begin(), level, [](auto word) { return word.find(':') != word.npos; });
    const std::string_view glued = origin->substr(0, std::min<size_t>(origin->find_first_of(":["), 256));
    const bool follows_cells = origin != words.begin() && origin != level;
    words.erase(origin, words.end());
    if (follows_cells) words.push_back(cell_before_host(glued));
    std::erase(words, "");
  }

  std::string_view cell_before_host(std::string_view glued) const {
    for (size_t length = 0; length < glued.size(); ++length)
      if (now_.shape.lists(glued.substr(length))) return glued.substr(0, length);
    return glued.substr(0, glued.starts_with("N/A") ? 3 : glued.find_first_not_of("-0123456789"));
  }

  void read_comment(LineKind kind, Words words) {
    Run& run = now_.run;
    if (kind == LineKind::omission) now_.omission = true;
    if (words.empty()) return;
    if (kind == LineKind::program) run.collective = collective_in(after(words, "starting:"));
    if (kind == LineKind::settings) read_settings(words);
    if (kind == LineKind::rank && words.size() > 1) {
      now_.shape.add(listed_in(words));
      now_.omission = false;  // The numbers tell whether it hid a rank.
    }
    if (kind == LineKind::placement) now_.in_place_only = lower_case(words[0]) == "in-place";
    if (kind == LineKind::header && now_.columns.empty() && !after(words, "algbw").empty()) read_header(words);
    if (kind == LineKind::verdict) {
      now_.ended_twice = run.finished;
      run.finished = true;
      run.wrong = run.wrong || parse_whole(after(words, ":")) > 0U || words.back() == "FAILED";
    }
  }

  void read_settings(Words words) {
    const auto count = [&](std::string_view key) { return parse_whole(after(words, key)).value_or(0); };
    now_.announced = true;
    now_.shape.set_entries_per_process(count("nthread") * count("ngpus"));
    const auto agg = std::ranges::find(words, "agg");
    now_.run.aggregated = parse_whole(after({agg, words.end()}, "iters:")) > 1U;
  }

  void read_header(Words words) {
    std::vector<std::string>& columns = now_.columns;
    for (const std::string_view word : words) {
      columns.push_back(lower_case(word));
      now_.run.cpu_time = now_.run.cpu_time || columns.back() == "cputime";
      if (columns.back() == "cputime") columns.back() = "time";
    }
    while (!columns.empty() && !is_check(columns.back()) && columns.back() != "busbw") columns.pop_back();
    for (size_t i = 0; i < columns.size() && columns[i] != "time"; ++i) now_.run.columns += columns[i] + ' ';
  }

  static bool is_check(std::string_view column) { return column == "#wrong" || column == "error"; }

  static bool suits(std::string_view column, std::string_view word) {
    if (column == "type" || column == "redop") return is_name(word);
    if (is_check(column) && (word == "N/A" || word.ends_with('*'))) return true;
    return parse_real(word) || word.ends_with("nan") || word.ends_with("inf");
  }

  /// A row may be spread over several lines, with other output between its parts.
  void read_cells(Words words, bool starts_row) {
    const std::vector<std::string>& columns = now_.columns;
    std::vector<std::string>& cells = now_.cells;
    if (starts_row && now_.run.finished) now_.row_after_end = true;
    if (columns.empty() || now_.run.finished) return;
    if (starts_row) {
      now_.lost_a_row = now_.lost_a_row || !cells.empty();
      cells.clear();
    } else if (cells.empty()) {
      return;
    }
    for (const std::string_view whole : words) {
      // Another rank's tag or NCCL's time stamp may follow a cell with nothing between, and ends our part.
      const std::string_view word = whole.substr(0, whole.find('['));
      if (cells.size() + 1 < columns.size() && columns[cells.size()] == "redop" && parse_real(word))
        cells.emplace_back();
      if (!suits(columns[cells.size()], word)) return;
      cells.emplace_back(word);
      if (cells.size() == columns.size()) return finish_row();
      if (word != whole) return;
    }
  }

  void finish_row() {
    Run& run = now_.run;
    Row row{.bytes = parse_whole(now_.cells[0]).value_or(0)};
    std::optional<Timing>* half = nullptr;
    for (size_t i = 0; i < now_.cells.size(); ++i) {
      const std::string& column = now_.columns[i];
      const std::string_view cell = now_.cells[i];
      const std::optional<double> number = parse_real(cell);
      if (column == "type") row.type = cell;
      if (column == "redop") row.redop = cell;
      if (column == "time") {
        half = half != nullptr || now_.in_place_only ? &row.in_place : &row.out_of_place;
        if (number) *half = Timing{*number};
      }
      if (column == "algbw" && half != nullptr && *half) (*half)->algbw = number.value_or(0);
      if (column == "busbw" && half != nullptr && *half) (*half)->busbw = number.value_or(0);
      if (!is_check(column) || cell == "N/A") continue;
      run.checked = true;
      // An `error` is a rounding error, which a good run has too.
      run.wrong = run.wrong || !number || (column == "#wrong" && *number != 0);
    }
    now_.cells.clear();
    if (row.out_of_place || row.in_place) run.rows.push_back(std::move(row));
  }

  std::vector<Run> runs_;
  State now_;
};

/// Without a terminal's colours, or the no-break spaces of a log that was pasted from a page.
std::string plain(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    if (text.starts_with("\x1b[")) {
      text.remove_prefix(std::min(text.find_first_not_of("0123456789;", 2), text.size() - 1) + 1);
      continue;
    }
    const bool no_break = text.starts_with("\xc2\xa0");
    result += no_break ? ' ' : text[0];
    text.remove_prefix(no_break ? 2 : 1);
  }
  return result;
}

}  // namespace

std::vector<Run> read_printed_runs(std::string_view printed) {
  std::vector<Transcript> transcripts;
  for_each_line(plain(printed), [&](Line line) {
    if (line.writer == transcripts.size()) transcripts.emplace_back();
    Transcript& transcript = transcripts.at(line.writer);
    transcript.read(std::move(line));
  });
  std::vector<Run> runs;
  for (Transcript& transcript : transcripts)
    for (Run& run : transcript.finish()) runs.push_back(std::move(run));
  return runs;
}

}  // namespace braid::cli
