// Reads what nccl-tests and rccl-tests print.
#include <algorithm>
#include <set>
#include <span>

#include "base/number.h"
#include "base/table_text.h"
#include "base/text.h"
#include "cli/tune/pieces.h"
#include "cli/tune/run.h"

namespace braid::cli {
namespace {

using Words = std::span<const std::string_view>;

bool is_name(std::string_view word) { return std::isalpha(static_cast<unsigned char>(word[0])) != 0; }

bool starts_row(Words words) {
  return words.size() >= 3 && parse_whole(words[0]) && parse_whole(words[1]) && is_name(words[2]);
}

/// The word after this one in a comment.
std::string_view after(Words words, std::string_view key) {
  const auto found = std::ranges::find_if(words, [&](std::string_view word) { return lower_case(word) == key; });
  return words.end() - found >= 2 ? found[1] : "";
}

/// What one process wrote.
class Transcript {
 public:
  void read(std::vector<std::string_view> words) {
    cut_library_log(words);
    const auto mark = std::ranges::find_if(words, [](std::string_view word) { return word.starts_with('#'); });
    if (mark == words.end()) return read_cells(Words(words).subspan(std::min(margin_, words.size())));
    const size_t margin = mark - words.begin();
    mark->remove_prefix(1);
    const Words comment = Words(words).subspan(margin + (mark->empty() ? 1 : 0));
    if (!comment.empty()) read_comment(comment, margin);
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
    std::set<std::string, std::less<>> hosts;
    std::set<std::string> groups;
    std::vector<std::string> columns;  ///< Up to the last check.
    bool in_place_only = false;
    bool lost_a_row = false;
    std::vector<std::string_view> cells;  ///< Of a row that is not yet whole.
  };

  void close() {
    Run& run = now_.run;
    run.nodes = now_.hosts.size();
    run.split = now_.groups.size() > 1;
    run.finished = run.finished && !run.rows.empty() && !now_.lost_a_row && now_.cells.empty();
    if (now_.announced || !now_.columns.empty()) runs_.push_back(std::move(run));
    now_ = {};
  }

  /// `HOST:PID:TID [GPU] NCCL INFO ...` may follow a row's last cell with nothing between.
  void cut_library_log(std::vector<std::string_view>& words) const {
    const auto level = std::ranges::adjacent_find(words, [](std::string_view first, std::string_view second) {
      return first == "NCCL" && (second == "INFO" || second == "WARN" || second == "TRACE");
    });
    if (level == words.end()) return;
    const auto first = std::min(words.begin() + static_cast<ptrdiff_t>(std::min(margin_, words.size())), level);
    const auto origin = std::find_if(first, level, [](auto word) { return word.find(':') != word.npos; });
    const std::string_view glued = origin->substr(0, std::min<size_t>(origin->find_first_of(":["), 256));
    const bool follows_cells = origin != first;
    const bool stamped = follows_cells && origin[-1].find('[') != std::string_view::npos;
    words.erase(origin, words.end());
    if (stamped) words.back() = words.back().substr(0, words.back().find('['));
    if (follows_cells && !stamped) words.push_back(cell_before_host(glued));
    std::erase(words, "");
  }

  std::string_view cell_before_host(std::string_view glued) const {
    for (size_t length = 0; length < glued.size(); ++length)
      if (now_.hosts.contains(glued.substr(length))) return glued.substr(0, length);
    return glued.substr(0, glued.starts_with("N/A") ? 3 : glued.find_first_not_of("-0123456789"));
  }

  void read_comment(Words words, size_t margin) {
    const std::string first = lower_case(words[0]);
    const std::string_view program = first == "collective" ? after(words, "starting:") : "";
    const bool opens = first == "nthread" || !program.empty();
    const bool is_rank = first == "rank" && !after(words, "on").empty();
    const bool is_header = first == "size" && !after(words, "algbw").empty();
    if ((opens && now_.announced) || ((opens || is_rank || is_header) && !now_.columns.empty())) close();

    Run& run = now_.run;
    if (!program.empty()) run.collective = collective_in(program);
    if (first == "nthread") {
      now_.announced = true;
      const auto agg = std::ranges::find(words, "agg");
      run.aggregated = parse_whole(after({agg, words.end()}, "iters:")) > 1U;
    }
    if (is_rank) {
      ++run.ranks;
      now_.hosts.emplace(after(words, "on"));
      now_.groups.emplace(after(words, "group"));
    }
    if (first == "in-place" || first == "out-of-place") now_.in_place_only = first == "in-place";
    if (is_header) read_header(words, margin);
    if (first == "out" && !after(words, "bounds").empty()) {
      run.finished = true;
      run.wrong = run.wrong || parse_whole(after(words, ":")) > 0U || words.back() == "FAILED";
    }
  }

  void read_header(Words words, size_t margin) {
    margin_ = margin;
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
  void read_cells(Words words) {
    const std::vector<std::string>& columns = now_.columns;
    std::vector<std::string_view>& cells = now_.cells;
    if (columns.empty() || now_.run.finished) return;
    if (starts_row(words)) {
      now_.lost_a_row = now_.lost_a_row || !cells.empty();
      cells.clear();
    } else if (cells.empty()) {
      return;
    }
    for (const std::string_view word : words) {
      if (cells.size() + 1 < columns.size() && columns[cells.size()] == "redop" && parse_real(word))
        cells.emplace_back();
      if (!suits(columns[cells.size()], word)) return;
      cells.push_back(word);
      if (cells.size() == columns.size()) return finish_row();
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
  size_t margin_ = 0;  ///< Words that something unknown, such as a time stamp, puts before each line.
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
  const std::string text = plain(printed);
  std::map<std::string_view, size_t> places;
  std::vector<Transcript> transcripts;
  Lines lines(text);
  for (std::string_view line; lines.next(line);) {
    for (Piece& piece : pieces_of(line)) {
      const bool has_comment = std::ranges::any_of(piece.words, [](auto word) { return word.starts_with('#'); });
      if (has_comment && places.try_emplace(piece.writer, transcripts.size()).second) transcripts.emplace_back();
      if (const auto place = places.find(piece.writer); place != places.end())
        transcripts[place->second].read(std::move(piece.words));
    }
  }
  std::vector<Run> runs;
  for (Transcript& transcript : transcripts)
    for (Run& run : transcript.finish()) runs.push_back(std::move(run));
  return runs;
}

}  // namespace braid::cli
