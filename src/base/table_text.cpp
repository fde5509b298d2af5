#include "base/table_text.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/number.h"
#include "base/text.h"

namespace braid {
namespace {

constexpr size_t kMostCells = 64;

/// The first of these characters that is outside quotes, or the end.
size_t find_unquoted(std::string_view text, std::string_view wanted) {
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') quoted = !quoted;
    if (!quoted && wanted.find(text[i]) != std::string_view::npos) return i;
  }
  return text.size();
}

// Tabs may only line the cells up, and a few commas may be inside numbers.
std::string_view separator_of(std::string_view line) {
  const auto commas = std::ranges::count(line, ',');
  const auto semicolons = std::ranges::count(line, ';');
  const auto others = std::max(commas, semicolons);
  if (others < 7 && std::ranges::count(line, '\t') > others) return "\t";
  return semicolons > commas ? ";" : ",";
}

std::string_view unquoted(std::string_view cell) {
  cell = trimmed(cell);
  const bool quoted = cell.size() >= 2 && cell.front() == '"' && cell.back() == '"';
  return quoted ? trimmed(cell.substr(1, cell.size() - 2)) : cell;
}

}  // namespace

std::string read_text(const std::string& path, size_t limit, Pipes pipes) {
  const auto refusal = [&](const std::string& cause) { return Error(Fault::usage, "{}: {}", path, cause); };
  const auto too_large = [&] { return refusal(formatted("the file is beyond the limit of {}", size_text(limit))); };
  // Opening a pipe would wait for its writer.
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | (pipes == Pipes::refused ? O_NONBLOCK : 0)));
  struct stat facts {};
  if (file.get() < 0 || ::fstat(file.get(), &facts) != 0) throw refusal(describe_errno(errno));
  if (pipes == Pipes::refused && S_ISFIFO(facts.st_mode)) throw refusal("it is a pipe; name a file");
  if (static_cast<size_t>(facts.st_size) > limit) throw too_large();

  std::string text;
  for (char block[16384];;) {
    const ssize_t length = ::read(file.get(), block, sizeof block);
    if (length == 0) break;
    if (length < 0 && errno != EINTR) throw refusal(describe_errno(errno));
    if (length > 0) text.append(block, length);
    if (text.size() > limit) throw too_large();
  }
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) throw refusal("it is UTF-16; save it as UTF-8");
  if (std::string_view(text).substr(0, 64).find('\0') != std::string_view::npos)
    throw refusal("it is not plain text; unpack it, or save it as UTF-8 text");
  return text;
}

bool Lines::next(std::string_view& line) {
  if (rest_.empty()) return false;
  const auto* end = std::find_if(rest_.begin(), rest_.end(), [](char c) { return c == '\n' || c == '\r'; });
  line = rest_.substr(0, end - rest_.begin());
  rest_.remove_prefix(line.size());
  rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<size_t>(rest_.size(), 1));
  if (line.starts_with("\xef\xbb\xbf")) line.remove_prefix(3);
  ++number_;
  return true;
}

std::vector<std::string_view> cells_of(std::string_view line) {
  line = trimmed(line.substr(0, find_unquoted(line, "#")));
  const std::string_view separator = separator_of(line);
  std::vector<std::string_view> cells;
  while (!line.empty() && cells.size() < kMostCells) {
    const size_t end = find_unquoted(line, separator);
    const std::string_view cell = unquoted(line.substr(0, end));
    if (cell.starts_with('#')) break;
    if (!cell.empty() || !cells.empty()) cells.push_back(cell);
    line.remove_prefix(std::min(end + 1, line.size()));
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

std::string squeezed(std::string_view name) {
  std::string result = lower_case(name);
  std::erase_if(result, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  return result;
}

}  // namespace braid
