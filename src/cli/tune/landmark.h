// Finds what nccl-tests wrote in a line by its look, so that any prefix may stand before it.
#pragma once

#include <compare>
#include <optional>
#include <string_view>
#include <vector>

namespace braid::cli {

/// The kinds of line. Those up to `verdict` are the landmarks, in the order in which a run prints them.
enum class LineKind {
  program,    ///< `# Collective test starting: ...`
  settings,   ///< `# nThread ...`
  rank,       ///< `#  Rank 0 ...`
  placement,  ///< `#  out-of-place  in-place`
  header,     ///< `#  size  count ...`
  row,        ///< The first cells of one.
  verdict,    ///< `# Out of bounds values ...`
  omission,   ///< `...`, where somebody cut a list of ranks short.
  other,      ///< The rest of a row, or other output.
};

/// The runs of letters and digits.
std::vector<std::string_view> fields_of(std::string_view prefix);

/// The extent of a prefix, in terms that stay the same while its time stamps, counters and padding change.
struct Margin {
  size_t fields = 0;
  size_t marks = 0;  ///< The characters after the last field, without blanks.

  static Margin of(std::string_view prefix);
  /// Where a prefix of this extent ends, if the line has one.
  std::optional<size_t> end_in(std::string_view line) const;
  auto operator<=>(const Margin&) const = default;
};

struct Landmark {
  LineKind kind = LineKind::other;
  size_t start = 0;  ///< All before it is prefix.
};

/// Give it the lines in order.
class LandmarkFinder {
 public:
  Landmark find(std::string_view line);

 private:
  Margin header_;  ///< Of the last header.
};

bool is_name(std::string_view word);
/// Whether it is a word such as `...` or `<snip>`.
bool marks_omission(std::string_view word);

}  // namespace braid::cli
