#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace braid {

std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);
/// Replaces control characters with `?`.
std::string printable(std::string text);
/// The pieces between separators, trimmed. Empty pieces are kept.
std::vector<std::string> split(std::string_view text, char separator);
/// The fewest single-character edits that turn one text into the other.
size_t edit_distance(std::string_view from, std::string_view to);

}  // namespace braid
