#include "tuner/header.h"

#include <algorithm>

#include "base/error.h"
#include "base/number.h"
#include "base/table_text.h"
#include "base/text.h"

namespace braid::tuner {
namespace {

using Cells = std::span<const std::string_view>;

struct Column {
  std::string_view name;
  std::string_view hint;                  ///< What any heading for it has in it.
  std::array<std::string_view, 4> stems;  ///< What a heading is, without its filler.
};

constexpr Column kColumns[kColumnCount] = {{"collective", "coll", {"collective", "coll"}},
                                           {"min_bytes", "min", {"min", "minimum"}},
                                           {"max_bytes", "max", {"max", "maximum"}},
                                           {"algorithm", "alg", {"algorithm", "algo", "alg"}},
                                           {"protocol", "proto", {"protocol", "proto"}},
                                           {"channels", "chan", {"channel", "chan"}},
                                           {"nNodes", "node", {"node"}},
                                           {"nRanks", "rank", {"rank"}},
                                           {"numPipeOps", "pipe", {"pipeop", "pipe", "pipelineop"}},
                                           {"regBuff", "reg", {"regbuff", "regbuf", "reg", "registered"}},
                                           {"chunk_bytes", "chunk", {"chunk"}}};
constexpr std::string_view kFillers[] = {"n",    "num",  "number", "of",     "no", "count", "s", "type",
                                         "name", "size", "byte",   "buffer", "b",  "msg",   "in"};
constexpr size_t kFewestColumns = 8;
constexpr size_t kLongestHeading = 40;

bool hints_at(std::string_view heading, const Column& column) {
  return squeezed(heading).find(column.hint) != std::string::npos;
}

/// In the vendors' order a hint is enough, as the place says the rest.
bool is_in_order(Cells headings) {
  return headings.size() >= kFewestColumns &&
         std::ranges::mismatch(headings, kColumns, hints_at).in1 ==
             headings.begin() + static_cast<ptrdiff_t>(std::min(headings.size(), kColumnCount));
}

bool is_filler(std::string_view text) {
  std::vector<bool> reached(text.size() + 1);
  reached[0] = true;
  for (size_t at = 0; at < text.size(); ++at)
    for (const std::string_view filler : kFillers)
      if (reached[at] && text.substr(at).starts_with(filler)) reached[at + filler.size()] = true;
  return reached.back();
}

/// Elsewhere it is not: `Min size (B)` and `numRanks` name columns, but `algbw` and `ranks_per_node` do not.
std::optional<size_t> column_named(std::string_view heading) {
  std::string name = lower_case(heading.substr(0, kLongestHeading));
  std::erase_if(name, [](unsigned char c) { return std::isalnum(c) == 0; });
  for (size_t column = 0; column < kColumnCount; ++column)
    for (const std::string_view stem : kColumns[column].stems)
      if (const size_t at = name.find(stem); !stem.empty() && at != std::string::npos &&
                                             is_filler(name.substr(0, at)) && is_filler(name.substr(at + stem.size())))
        return column;
  return {};
}

/// The empty cells at the start of a line, which `cells_of` leaves out.
size_t indent_of(std::string_view line, Cells cells) {
  const size_t start = cells[0].data() - line.data();
  const size_t next = line.find_first_not_of("\" ", start + cells[0].size());
  // Tabs may only line the cells up.
  const size_t mark = line.find_first_not_of(" \t", next);
  const bool has_separator = mark != std::string_view::npos && (line[mark] == ',' || line[mark] == ';');
  return std::ranges::count(line.substr(0, start), has_separator ? line[mark] : '\t');
}

std::string warning_of(const std::vector<std::string_view>& ignored) {
  std::string names;
  for (const std::string_view heading : ignored)
    names += formatted("{}{:?}", names.empty() ? "braid ignores " : ", ", heading.substr(0, kLongestHeading));
  return names + (names.empty() ? "" : ", and ") +
         "the vendors' tuners go by position, so they would misread these columns; give this file only to braid";
}

}  // namespace

bool Header::is_one(Cells cells) {
  const auto names_a_column = [](std::string_view cell) { return column_named(cell).has_value(); };
  const auto is_number = [](std::string_view cell) { return cell == "*" || parse_real(cell); };
  return is_in_order(cells) ||
         (std::ranges::none_of(cells, is_number) && std::ranges::count_if(cells, names_a_column) >= 3);
}

bool Header::is_vendors_comment(std::string_view line) {
  const size_t mark = line.find('#');
  return mark != std::string_view::npos && is_in_order(cells_of(line.substr(mark + 1)));
}

Header::Header(std::string_view line, Cells cells) : indent_(indent_of(line, cells)) {
  if (is_in_order(cells)) {
    widest_ = std::max(cells.size(), kColumnCount);
    if (widest_ > kColumnCount) warning_ = warning_of({cells.begin() + kColumnCount, cells.end()});
    return;
  }
  columns_.resize(indent_);
  std::vector<std::string_view> ignored;
  for (const std::string_view heading : cells) {
    const std::optional<size_t> column = column_named(heading);
    if (column && std::ranges::count(columns_, column) > 0)
      throw Error(Fault::usage, "the header has two columns for {}; rename or delete one", kColumns[*column].name);
    if (!column) ignored.push_back(heading);
    columns_.push_back(column);
  }
  for (size_t column = 0; column < kFewestColumns; ++column)
    if (std::ranges::count(columns_, column) == 0)
      throw Error(Fault::usage, "the header has no column {}; add it, or give it that name", kColumns[column].name);
  widest_ = columns_.size();
  while (!columns_.back()) columns_.pop_back();
  warning_ = warning_of(ignored);
}

RuleCells Header::arrange(std::string_view line, Cells cells) const {
  return columns_.empty() ? by_position(line, cells) : by_name(line, cells);
}

RuleCells Header::by_position(std::string_view line, Cells cells) const {
  // pandas numbers the rows in a column with no heading.
  if (indent_ == indent_of(line, cells) + 1 && parse_whole(cells[0])) cells = cells.subspan(1);
  if (cells.size() < kFewestColumns || cells.size() > widest_)
    throw Error(Fault::usage,
                "the line has {} column{}, but a rule has {} to {}, between commas, semicolons or tabs; start a title "
                "or comment with #",
                cells.size(), cells.size() == 1 ? "" : "s", kFewestColumns, widest_);
  RuleCells rule;
  for (size_t column = 0; column < kColumnCount; ++column)
    rule.at(column) = column < cells.size() ? cells[column] : "*";
  return rule;
}

RuleCells Header::by_name(std::string_view line, Cells cells) const {
  const size_t first = indent_of(line, cells);
  const size_t end = first + cells.size();
  if (end > widest_)
    throw Error(Fault::usage,
                "the line has {} columns and its header {}; name each, and quote text that has a separator", end,
                widest_);
  if (end < columns_.size() && !(columns_[end - 1] && columns_[end]) && line.find('#') != std::string_view::npos)
    throw Error(Fault::usage, "a # starts a comment before the line's last column; take it out, or fill each column");
  RuleCells rule;
  for (size_t place = first; place < std::min(end, columns_.size()); ++place)
    if (const std::optional<size_t> column = columns_[place]) rule.at(*column) = cells[place - first];
  std::replace(rule.begin() + kFewestColumns, rule.end(), std::string_view(), std::string_view("*"));
  return rule;
}

}  // namespace braid::tuner
