#include "cli/tune/pieces.h"

#include <algorithm>

namespace braid::cli {
namespace {

constexpr size_t npos = std::string_view::npos;
constexpr size_t kLongestLine = 64 << 10;

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (size_t start = 0; (start = text.find_first_not_of(" \t", start)) != npos; start += words.back().size())
    words.push_back(text.substr(start, text.find_first_of(" \t", start) - start));
  return words;
}

struct Tag {
  size_t start = npos;
  size_t end = npos;
};

/// `[1,0]<stdout>:`
Tag open_mpi_tag(std::string_view line, size_t from) {
  const size_t stream = line.find("]<std", from);
  if (stream == npos || line.substr(std::min(stream + 8, line.size()), 2) != ">:") return {};
  const size_t start = line.rfind('[', stream);
  return start == npos || start < from ? Tag() : Tag{start, stream + 10};
}

/// MPICH's `[0]`, srun's `0:` and pdsh's `host:`.
bool is_tag(std::string_view word) {
  if (word.starts_with('[') && word.find_first_not_of("0123456789", 1) == word.size() - 1) return word.ends_with(']');
  return word.ends_with(':') && !word.starts_with('#');
}

/// MPICH repeats its tag for each part of a line. NCCL's log has such a word too, for its GPU.
void drop_repeats(std::string_view tag, std::vector<std::string_view>& words) {
  for (size_t i = 0; i < words.size(); ++i) {
    const bool names_gpu = i > 0 && std::ranges::count(words[i - 1], ':') == 2;
    if (!names_gpu && words[i].ends_with(tag)) words[i].remove_suffix(tag.size());
  }
  std::erase(words, "");
}

}  // namespace

std::vector<Piece> pieces_of(std::string_view line) {
  line = line.substr(0, kLongestLine);
  std::vector<Piece> pieces;
  Tag tag = open_mpi_tag(line, 0);
  // Each tag has a time stamp before it, or none has.
  for (const size_t stamp = tag.start; tag.start != npos;) {
    const Tag next = open_mpi_tag(line, tag.end);
    const size_t end = next.start == npos ? line.size() : std::max(tag.end, next.start - stamp);
    pieces.push_back({line.substr(tag.start, tag.end - tag.start), words_of(line.substr(tag.end, end - tag.end))});
    tag = next;
  }
  if (!pieces.empty()) return pieces;

  std::vector<std::string_view> words = words_of(line);
  const auto untagged = std::find_if_not(words.begin(), words.end(), is_tag);
  if (untagged == words.begin()) return {{{}, std::move(words)}};
  const std::string_view last = untagged[-1];
  Piece piece{{words[0].data(), last.data() + last.size()}, {untagged, words.end()}};
  if (last.starts_with('[')) drop_repeats(last, piece.words);
  return {std::move(piece)};
}

}  // namespace braid::cli
