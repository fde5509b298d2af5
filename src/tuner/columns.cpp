#include "tuner/columns.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/number.h"
#include "base/table_text.h"
#include "base/text.h"

namespace braid::tuner {
namespace {

constexpr size_t kLongestQuote = 40;

[[noreturn]] void refuse(std::string_view column, std::string_view cell, const std::string& wanted) {
  if (cell.empty()) throw Error(Fault::usage, "{} is empty; write {}", column, wanted);
  throw Error(Fault::usage, "{} is {:?}; write {}", column, cell.substr(0, kLongestQuote), wanted);
}

}  // namespace

std::optional<int> find_name(std::span<const std::string_view> names, std::string_view text) {
  const std::string wanted = squeezed(text);
  for (size_t i = 0; i < names.size(); ++i)
    if (squeezed(names[i]) == wanted) return static_cast<int>(i);
  return {};
}

int read_one_name(std::string_view column, std::span<const std::string_view> names, std::string_view cell) {
  if (const auto found = find_name(names, cell)) return *found;
  refuse(column, cell, formatted("one of {}", fmt::join(names, ", ")));
}

int read_name(std::string_view column, std::span<const std::string_view> names, std::string_view cell) {
  return cell == "*" ? kAny : read_one_name(column, names, cell);
}

uint64_t read_size(std::string_view column, std::string_view cell) {
  if (const auto bytes = parse_size(cell)) return *bytes;
  refuse(column, cell, "bytes with all their digits and no separator, or a size such as 64K or 1.5MiB");
}

Range read_count(std::string_view column, std::string_view cell, uint64_t most) {
  if (is_wildcard(cell)) return {};
  if (const auto count = parse_whole(cell); count && *count <= most) return Range::only(*count);
  refuse(column, cell, formatted("a whole number up to {}, or -1 or * for any", most));
}

Range read_counts(std::string_view column, std::string_view cell) {
  if (is_wildcard(cell)) return {};
  const size_t dash = cell.find('-');
  const std::string_view end = dash == std::string_view::npos ? cell : trimmed(cell.substr(dash + 1));
  const auto low = parse_whole(trimmed(cell.substr(0, dash)));
  const auto high = end == "*" ? UINT64_MAX : parse_whole(end);
  if (low && high && *low <= *high) return {*low, *high};
  refuse(column, cell, "a whole number, a rising range such as 2-16 or 2-*, or -1 or * for any");
}

int read_channels(std::string_view cell) { return static_cast<int>(read_count("channels", cell, kMostChannels).low); }

}  // namespace braid::tuner
