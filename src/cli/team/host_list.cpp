#include "cli/team/host_list.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <fstream>
#include <set>

#include "base/error.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/driver/outcome.h"

namespace braid::cli {
namespace {

constexpr size_t kLongestName = 253;
constexpr std::array kTitles{"host", "hosts", "hostname", "hostnames", "name", "nodelist"};
constexpr size_t kLargestFile = size_t{16} << 20U;

class HostList {
 public:
  /// A word such as `slots=8` or `8` is about the host before it, and so is the rest of a line of Grid Engine's.
  void add(std::string_view text, const std::string& source) {
    source_ = source;
    bool after_name = false;
    bool after_count = false;
    for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
      bool in_brackets = false;
      for (end = start; end < text.size() && (in_brackets || !separates(text[end])); ++end)
        in_brackets = text[end] == '[' || (in_brackets && text[end] != ']');
      word_ = text.substr(start, end - start);
      if (word_.empty()) continue;
      if (after_count && (word_.ends_with(".q") || word_.find('@') != std::string::npos)) {
        end = std::min(text.find('\n', start), text.size());
        continue;
      }
      after_count = after_name && parse_whole(word_);
      if (after_count || (after_name && word_.find('=') != std::string::npos)) continue;
      if (names_.empty() && std::ranges::count(kTitles, lower_case(word_)) > 0)
        refuse("is a column's title; remove that line");
      expand("", bare(word_));
      after_name = true;
    }
  }

  std::vector<std::string> take(const std::string& source) {
    if (names_.empty()) throw BadInput(formatted("{} names no host; write it like gpu[01-16],login1", source));
    return std::move(names_);
  }

 private:
  static bool separates(unsigned char c) {
    return std::isspace(c) != 0 || c == ',' || c == ';' || c == '"' || c == '\'';
  }

  /// Without the user and the slots of `user@host:8`. An IPv6 address has more colons.
  static std::string_view bare(std::string_view word) {
    word.remove_prefix(word.find('@') + 1);
    return std::ranges::count(word, ':') == 1 ? word.substr(0, word.find(':')) : word;
  }

  [[noreturn]] void refuse(const char* why) const {
    throw BadInput(printable(formatted("{}: \"{:.80}\" {}", source_, word_, why)));
  }

  // NOLINTNEXTLINE(misc-no-recursion): once for each pair of brackets, and a name's length is limited.
  void expand(const std::string& done, std::string_view rest) {
    if (done.size() > kLongestName) refuse("is too long for a host's name");
    const size_t open = rest.find('[');
    const size_t close = rest.find(']');
    if (open == std::string::npos || close == std::string::npos || close < open) return keep(done + std::string(rest));
    for (const std::string& range : split(rest.substr(open + 1, close - open - 1), ',')) {
      const std::vector<std::string> ends = split(range, '-');
      const auto low = ends.empty() ? std::nullopt : parse_all<uint32_t>(ends.front());
      const auto high = ends.empty() ? std::nullopt : parse_all<uint32_t>(ends.back());
      if (ends.size() > 2 || !low || !high || *low > *high) refuse("has a bad range; write it like gpu[01-16,20]");
      for (uint64_t number = *low; number <= *high; ++number)
        expand(formatted("{}{}{:0{}}", done, rest.substr(0, open), number, ends.front().size()),
               rest.substr(close + 1));
    }
  }

  void keep(const std::string& name) {
    const auto fits = [](unsigned char c) {
      return std::isalnum(c) != 0 || std::string_view("-_.:%").find(static_cast<char>(c)) != std::string::npos;
    };
    if (name.empty() || name.size() > kLongestName || !std::ranges::all_of(name, fits))
      refuse("is not a host's name or address");
    if (seen_.insert(lower_case(name)).second) names_.push_back(name);
    // A scheduler's file repeats a host for each of its CPUs.
    if (names_.size() > kMostRanks || ++mentions_ > 16 * kMostRanks) refuse("makes more than 65,536 hosts; take fewer");
  }

  std::string source_;
  std::string_view word_;
  std::vector<std::string> names_;
  std::set<std::string> seen_;
  size_t mentions_ = 0;
};

}  // namespace

std::vector<std::string> expand_hosts(std::string_view list, const std::string& source) {
  HostList hosts;
  hosts.add(list, source);
  return hosts.take(source);
}

std::vector<std::string> read_host_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kLargestFile + 1, '\0');
  file.read(text.data(), std::ssize(text));
  if (file.fail() && !file.eof()) throw BadInput(formatted("cannot read {}: {}", path, describe_errno(errno)));
  text.resize(file.gcount());
  if (text.size() > kLargestFile) throw BadInput(formatted("{} is over 16 MiB, and so no list of hosts", path));
  if (text.find('\0') != std::string::npos) throw BadInput(formatted("{} is UTF-16 or binary; save it as UTF-8", path));
  if (constexpr std::string_view kMark = "\xEF\xBB\xBF"; text.starts_with(kMark)) text.erase(0, kMark.size());
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  HostList hosts;
  size_t number = 0;
  for (const std::string& line : split(text, '\n'))
    hosts.add(std::string_view(line).substr(0, line.find('#')), formatted("{}:{}", path, ++number));
  return hosts.take(path);
}

}  // namespace braid::cli
