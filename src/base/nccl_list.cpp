#include "base/nccl_list.h"

#include <algorithm>
#include <bitset>

#include "base/text.h"

namespace braid {
namespace {

/// Older releases take `;` and `:` as part of a word.
constexpr int kFirstWithCollectives = 22400;

/// As strtok cuts: blanks stay, and empty pieces go.
std::vector<std::string_view> tokens(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const size_t length = std::min(text.find(separator), text.size());
    if (length > 0) pieces.push_back(text.substr(0, length));
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return pieces;
}

bool plain_list_allows(std::string_view list, std::string_view item) {
  const bool exclude = list.starts_with('^');
  return (std::ranges::count(tokens(list.substr(exclude ? 1 : 0), ','), item) > 0) != exclude;
}

}  // namespace

bool nccl_list_allows(std::string_view list, std::string_view item, int nccl_version, std::string_view collective) {
  const std::string text = lower_case(list);
  const std::string word = lower_case(item);
  if (nccl_version != 0 && nccl_version < kFirstWithCollectives) return plain_list_allows(text, word);

  std::bitset<std::size(kCollectives)> allowed;
  allowed.set();
  for (const std::string_view segment : tokens(text, ';')) {
    const std::vector<std::string_view> parts = tokens(segment, ':');
    for (size_t i = 0; i < allowed.size(); ++i) {
      if (parts.size() == 1) allowed[i] = plain_list_allows(parts[0], word);
      if (parts.size() > 1 && parts[0] == kCollectives[i]) allowed[i] = plain_list_allows(parts[1], word);
    }
  }
  const auto* named = std::ranges::find(kCollectives, collective);
  return named == std::end(kCollectives) ? allowed.any() : allowed[named - kCollectives.begin()];
}

}  // namespace braid
