// Which cell of a line holds which column of a rule.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace braid::tuner {

constexpr size_t kColumnCount = 11;

/// In the vendors' order, with `*` for a column that is left out.
using RuleCells = std::array<std::string_view, kColumnCount>;

/// The columns of the lines below a header, or the vendors' where there is none. It takes a line with its `cells_of`,
/// and throws usage errors.
class Header {
 public:
  Header() = default;
  Header(std::string_view line, std::span<const std::string_view> cells);

  static bool is_one(std::span<const std::string_view> cells);
  /// Whether the line is a comment that lists the vendors' columns, as their files and those of `learn` begin.
  static bool is_vendors_comment(std::string_view line);

  RuleCells arrange(std::string_view line, std::span<const std::string_view> cells) const;
  /// What its author should know, or nothing.
  const std::string& warning() const { return warning_; }

 private:
  RuleCells by_position(std::string_view line, std::span<const std::string_view> cells) const;
  RuleCells by_name(std::string_view line, std::span<const std::string_view> cells) const;

  std::vector<std::optional<size_t>> columns_;  ///< Of each cell in a line. Empty for the vendors' order.
  size_t indent_ = 0;                           ///< The empty cells before the first heading.
  size_t widest_ = kColumnCount;                ///< The most cells that a line may have.
  std::string warning_;
};

}  // namespace braid::tuner
