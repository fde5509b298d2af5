// Numbers and sizes as people type them.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace braid {

/// Nothing unless all of the text is one number of this type.
template <class Number>
std::optional<Number> parse_all(std::string_view text) {
  Number number{};
  const char* end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, number);
  return error == std::errc() && rest == end ? std::optional(number) : std::nullopt;
}

/// Decimal digits. A spreadsheet's `.0` may follow.
std::optional<uint64_t> parse_whole(std::string_view text);
/// A finite number, perhaps with an exponent.
std::optional<double> parse_real(std::string_view text);
/// Bytes, or a number with a unit from K to T, in powers of 1,024: `64K`, `1.5 MiB`.
std::optional<uint64_t> parse_size(std::string_view text);
/// The shortest text that parse_size reads as exactly this.
std::string size_text(uint64_t bytes);

}  // namespace braid
