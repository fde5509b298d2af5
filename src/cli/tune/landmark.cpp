#include "cli/tune/landmark.h"

#include <algorithm>
#include <string>

#include "base/number.h"
#include "base/text.h"
#include "cli/tune/pieces.h"

namespace braid::cli {
namespace {

constexpr size_t npos = std::string_view::npos;
/// Holds the first words of any landmark. Looking no further keeps the search linear.
constexpr size_t kWindow = 160;

bool is_blank(char c) { return c == ' ' || c == '\t'; }
bool in_field(char c) { return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool starts_field(std::string_view line, size_t at) {
  return in_field(line[at]) && (at == 0 || !in_field(line[at - 1]));
}

/// Extends the margin over one more character of the line.
void extend(Margin& margin, std::string_view line, size_t at) {
  if (starts_field(line, at)) margin = {margin.fields + 1, 0};
  if (!in_field(line[at]) && !is_blank(line[at])) ++margin.marks;
}

/// Of the text after a `#`.
LineKind kind_of_comment(std::string_view text) {
  const std::string first = lower_case(take_word(text));
  const std::string second = lower_case(take_word(text));
  const std::string third = lower_case(take_word(text));
  if (first == "collective" && third == "starting:") return LineKind::program;
  if (first == "nthread") return LineKind::settings;
  if (first == "rank" && parse_whole(second) && (third == "group" || third == "pid" || third == "on"))
    return LineKind::rank;
  if (first == "out-of-place" || first == "in-place") return LineKind::placement;
  if (first == "size" && second == "count") return LineKind::header;
  if (first == "out" && third == "bounds") return LineKind::verdict;
  return LineKind::other;
}

bool is_known_type(std::string_view word) {
  constexpr std::string_view kStems[] = {"int", "uint", "float", "bfloat", "half", "double", "char", "f", "fp"};
  const std::string stem = lower_case(word.substr(0, word.find_first_of("0123456789")));
  return std::ranges::count(kStems, stem) > 0;
}

/// A prefix may hold two numbers and a name too, as in `10:00:00 2025 gpu1`. So a row starts where the header did, or
/// else has a type that we know.
size_t find_row(std::string_view line, Margin header) {
  Margin margin;
  for (size_t at = 0; at < line.size(); extend(margin, line, at++)) {
    const bool under_header = margin == header;
    const bool may_start = under_header || at == 0 || is_blank(line[at - 1]);
    if (!may_start || !starts_field(line, at)) continue;
    std::string_view rest = line.substr(at, kWindow);
    if (!parse_whole(take_word(rest)) || !parse_whole(take_word(rest))) continue;
    if (const std::string_view type = take_word(rest); under_header ? is_name(type) : is_known_type(type)) return at;
  }
  return npos;
}

}  // namespace

std::vector<std::string_view> fields_of(std::string_view prefix) {
  std::vector<std::string_view> fields;
  for (size_t at = 0; at < prefix.size(); ++at)
    if (starts_field(prefix, at))
      fields.emplace_back(prefix.begin() + at, std::find_if_not(prefix.begin() + at, prefix.end(), in_field));
  return fields;
}

Margin Margin::of(std::string_view prefix) {
  Margin margin;
  for (size_t at = 0; at < prefix.size(); ++at) extend(margin, prefix, at);
  return margin;
}

std::optional<size_t> Margin::end_in(std::string_view line) const {
  Margin margin;
  for (size_t at = 0; at < line.size() && margin.fields <= fields; extend(margin, line, at++))
    if (margin == *this && (!in_field(line[at]) || starts_field(line, at))) return at;
  return {};
}

Landmark LandmarkFinder::find(std::string_view line) {
  for (size_t mark = line.find('#'); mark != npos; mark = line.find('#', mark + 1)) {
    const LineKind kind = kind_of_comment(line.substr(mark + 1, kWindow));
    if (kind == LineKind::header) header_ = Margin::of(line.substr(0, mark));
    if (kind != LineKind::other) return {kind, mark};
  }
  const size_t start = find_row(line, header_);
  return start == npos ? Landmark() : Landmark{LineKind::row, start};
}

bool is_name(std::string_view word) { return !word.empty() && std::isalpha(static_cast<unsigned char>(word[0])) != 0; }

bool marks_omission(std::string_view word) {
  constexpr std::string_view kSigns[] = {"..", "\xe2\x80\xa6", "\xe2\x8b\xae", "snip", "omitted", "truncated"};
  const std::string bare = lower_case(word.substr(std::min(word.find_first_not_of("#[(<-"), word.size())));
  return std::ranges::any_of(kSigns, [&](std::string_view sign) { return bare.starts_with(sign); });
}

}  // namespace braid::cli
