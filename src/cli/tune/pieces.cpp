#include "cli/tune/pieces.h"

#include <algorithm>
#include <string>

#include "base/table_text.h"
#include "base/text.h"

namespace braid::cli {
namespace {

constexpr size_t npos = std::string_view::npos;
constexpr size_t kLongestLine = 64 << 10;
/// Bounds the copying for a line of many tags.
constexpr size_t kLongestPrefix = 1024;

/// In a pattern, `a` stands for a letter, `0` for a digit and `_` for a digit or a blank.
bool fits(unsigned char pattern, unsigned char c) {
  if (pattern == 'a') return std::isalpha(c) != 0;
  if (pattern == '0' || pattern == '_') return std::isdigit(c) != 0 || (pattern == '_' && c == ' ');
  return c == pattern;
}

/// The length of the time stamp of Open MPI 4 at the end of the text, or 0. Nothing parts it from the cell before it.
size_t stamp_ending(std::string_view text) {
  for (const std::string_view pattern : {"aaa aaa _0 00:00:00 0000", "aaa aaa 0 00:00:00 0000"})
    if (text.size() >= pattern.size() && std::ranges::equal(pattern, text.substr(text.size() - pattern.size()), fits))
      return pattern.size();
  return 0;
}

struct Tag {
  size_t start = npos;
  size_t end = npos;
};

/// The first `<stdout>:` or `<stderr>:` from there on, with any `[1,0]` and time stamp before it.
Tag open_mpi_tag(std::string_view line, size_t from) {
  size_t stream = line.find("<std", from);
  while (stream != npos && line.substr(std::min(stream + 7, line.size()), 2) != ">:")
    stream = line.find("<std", stream + 1);
  if (stream == npos) return {};
  std::string_view before = line.substr(from, stream - from);
  while (before.ends_with(']') && before.rfind('[') != npos) before = before.substr(0, before.rfind('['));
  return {from + before.size() - stamp_ending(before), stream + 9};
}

void split_at_tags(std::string_view line, const std::function<void(std::string_view)>& take) {
  const Tag first = open_mpi_tag(line, 0);
  if (first.end > kLongestPrefix) return take(line);
  const auto text_of = [&](Tag tag) { return line.substr(tag.start, tag.end - tag.start); };
  std::string piece;
  bool in_comment = false;
  for (Tag tag = first; tag.start != npos;) {
    const Tag next = open_mpi_tag(line, tag.end);
    const std::string_view written = line.substr(tag.end, next.start - tag.end);
    if (!in_comment) piece.assign(line.substr(0, first.start)).append(text_of(tag));
    piece += written;
    // A long list of ranks reaches the launcher in blocks, which may end inside a host's name.
    in_comment =
        (in_comment || trimmed(written).starts_with('#')) && next.start != npos && text_of(next) == text_of(tag);
    if (!in_comment) take(piece);
    tag = next;
  }
}

/// The `[0]` that ends the prefix, if there is one.
std::string_view mpich_tag(std::string_view prefix) {
  prefix = trimmed(prefix);
  return prefix.ends_with(']') && prefix.rfind('[') != npos ? prefix.substr(prefix.rfind('[')) : "";
}

}  // namespace

void for_each_piece(std::string_view text, const std::function<void(std::string_view)>& take) {
  Lines lines(text);
  for (std::string_view line; lines.next(line);) split_at_tags(line.substr(0, kLongestLine), take);
}

std::string_view take_word(std::string_view& text) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
  const auto* start = std::find_if_not(text.begin(), text.end(), is_blank);
  const auto* end = std::find_if(start, text.end(), is_blank);
  text = {end, text.end()};
  return {start, end};
}

std::vector<std::string_view> words_of(std::string_view piece, size_t start) {
  const std::string_view tag = mpich_tag(piece.substr(0, start));
  std::vector<std::string_view> words;
  piece.remove_prefix(start);
  for (std::string_view word; !(word = take_word(piece)).empty();) {
    // NCCL's log has such a word too, for its GPU.
    const bool names_gpu = !words.empty() && std::ranges::count(words.back(), ':') == 2;
    if (!names_gpu && word.ends_with(tag)) word.remove_suffix(tag.size());
    if (!word.empty()) words.push_back(word);
  }
  return words;
}

}  // namespace braid::cli
