#include "base/number.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace braid {
namespace {

constexpr std::string_view kUnits = "kmgt";

}  // namespace

std::optional<uint64_t> parse_whole(std::string_view text) {
  if (text.ends_with(".0")) text.remove_suffix(2);
  return parse_all<uint64_t>(text);
}

std::optional<double> parse_real(std::string_view text) {
  const auto number = parse_all<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::optional<uint64_t> parse_size(std::string_view text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  const std::string unit = lower_case(trimmed(text.substr(digits.size())));
  if (unit.empty() || unit == "b") return parse_whole(digits);

  const size_t power = kUnits.find(unit[0]);
  const std::string_view ending = std::string_view(unit).substr(1);
  const auto number = parse_real(digits);
  if (power == std::string_view::npos || !(ending.empty() || ending == "b" || ending == "ib") || !number) return {};
  const double bytes = std::round(std::ldexp(*number, 10 * static_cast<int>(power + 1)));
  return bytes < 0x1p63 ? std::optional(static_cast<uint64_t>(bytes)) : std::nullopt;
}

std::string size_text(uint64_t bytes) {
  size_t power = 0;
  for (; bytes != 0 && bytes % 1024 == 0 && power < kUnits.size(); bytes /= 1024) ++power;
  return std::to_string(bytes) + (power == 0 ? "" : std::string(1, "KMGT"[power - 1]));
}

}  // namespace braid
