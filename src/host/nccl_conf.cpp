#include "host/nccl_conf.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/error.h"
#include "base/text.h"

namespace braid::host {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLargestFile = 64 << 10;
constexpr size_t kLongestValue = 1023;  ///< NCCL's buffer.
constexpr size_t kMostWarnings = 20;    ///< For one file.
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// Why the text before `=` is not the name that it looks like, or nothing. NCCL takes it byte for byte.
std::string_view flaw_in_name(std::string_view name) {
  if (name.starts_with(kByteOrderMark))
    return "takes the byte-order mark as part of the name; save the file without it";
  if (trimmed(name).starts_with("export ")) return "takes `export` as part of the name; remove it";
  if (trimmed(name) != name) return "takes the blanks around the name as part of it; remove them";
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (name.empty() || !std::ranges::all_of(name, plain))
    return "takes all before `=` as the name; leave only letters, digits and `_` there";
  return {};
}

/// Why the text after `=` is not the value that it looks like, or nothing.
std::string_view flaw_in_value(std::string_view name, std::string_view value) {
  if (value.size() > kLongestValue) return "keeps only the first 1023 bytes of the value; shorten it";
  if (value.find(" #") != std::string_view::npos || value.find("\t#") != std::string_view::npos)
    return "takes the comment as part of the value; give it a line of its own";
  if (name.starts_with("BRAID_")) return {};  // braid drops blanks and quotes itself.
  if (trimmed(value) != value) return "takes the blanks around the value as part of it; remove them";
  if (value.starts_with('"') || value.starts_with('\'')) return "takes the quotes as part of the value; remove them";
  return {};
}

bool says_nothing(std::string_view line) {
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  line = trimmed(line);
  return line.empty() || line.starts_with('#');
}

/// Follows setEnvFile in NCCL's src/misc/param.cc.
class FileReader {
 public:
  FileReader(NcclConf& conf, std::string file) : conf_(conf), file_(std::move(file)) {}

  void read(const std::string& text) {
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
      ++line_number_;
      read_line(line);
    }
    if (warnings_ > kMostWarnings)
      conf_.warnings.push_back(formatted("{}: {} more warnings are not shown", file_, warnings_ - kMostWarnings));
  }

 private:
  void read_line(std::string_view line) {
    if (const size_t zero = line.find('\0'); zero != std::string_view::npos) {
      if (!std::exchange(saw_zero_, true))
        warn("NCCL stops reading a line at a zero byte, which UTF-16 text is full of; save the file as UTF-8");
      if (line = line.substr(0, zero); line.find('=') == std::string_view::npos) return;
    }
    const bool crlf = line.ends_with('\r');
    if (crlf) line.remove_suffix(1);
    if (trimmed(line).find('\r') != std::string_view::npos)
      warn("NCCL does not end a line at a carriage return; save the file with Unix line ends");
    if (says_nothing(line)) return;

    const size_t equals = line.find('=');
    if (equals == std::string_view::npos)
      return warn(formatted("{:?} has no effect, as it has no `=`; write NAME=value, or start a comment with `#`",
                            line.substr(0, 80)));
    const std::string name(line.substr(0, equals));
    const std::string_view value = line.substr(equals + 1);
    if (const auto flaw = flaw_in_name(name); !flaw.empty())
      return warn(formatted("{:?} has no effect, as NCCL {}", name.substr(0, 80), flaw));
    if (const auto flaw = flaw_in_value(name, value); !flaw.empty()) warn(formatted("{:.80}: NCCL {}", name, flaw));
    if (crlf && !name.starts_with("BRAID_") && !std::exchange(saw_crlf_, true))
      warn("NCCL before 2.30 takes the carriage return as part of the value; save the file with Unix line ends");
    define(name, value.substr(0, kLongestValue));
  }

  void define(const std::string& name, std::string_view value) {
    if (conf_.environment.emplace(name, value).second) conf_.origins.emplace(name, place());
    const auto [first, is_first] = firsts_.emplace(name, std::pair(line_number_, value));
    if (!is_first && first->second.second != value)
      warn(formatted("{:.80} has no effect here, as NCCL keeps the value of line {}; remove one of the two", name,
                     first->second.first));
  }

  std::string place() const { return formatted("{}:{}", file_, line_number_); }

  void warn(const std::string& text) {
    if (++warnings_ <= kMostWarnings) conf_.warnings.push_back(place() + ": " + text);
  }

  NcclConf& conf_;
  std::string file_;
  std::map<std::string, std::pair<size_t, std::string>> firsts_;  ///< The first line and value of each name.
  size_t line_number_ = 0;
  size_t warnings_ = 0;
  bool saw_zero_ = false;
  bool saw_crlf_ = false;
};

/// `named` is whether the user pointed at this file, which makes its absence worth a warning.
void read_file(NcclConf& conf, const std::string& file, bool named) {
  if (file == "/dev/null") return;  // The usual way to turn ~/.nccl.conf off.
  std::error_code ignored;
  const fs::file_status status = fs::status(file, ignored);
  if (!fs::exists(status) && !named) return;
  // Opening a pipe would wait for a writer.
  if (fs::exists(status) && !fs::is_regular_file(status))
    return conf.errors.push_back(formatted("{} is not a regular file; make it a text file of NAME=value lines", file));

  std::ifstream stream(file, std::ios::binary);
  std::string text(kLargestFile + 1, '\0');
  if (!stream || stream.read(text.data(), kLargestFile + 1).bad())
    return conf.warnings.push_back(formatted("cannot read {}: {}; NCCL skips it silently, so check {}", file,
                                             describe_errno(errno), named ? "NCCL_CONF_FILE" : "its permissions"));
  text.resize(stream.gcount());
  if (text.size() > kLargestFile)
    return conf.errors.push_back(formatted(
        "{} is over {} KiB, too large for an nccl.conf; check that it is the right file", file, kLargestFile >> 10));
  conf.files.push_back(file);
  FileReader(conf, file).read(text);
}

}  // namespace

std::string NcclConf::located(std::string_view variable, const std::string& message) const {
  const auto origin = origins.find(variable);
  return origin == origins.end() ? message : origin->second + ": " + message;
}

void NcclConf::apply() const {
  for (const auto& [name, origin] : origins)
    checked(::setenv(name.c_str(), environment.at(name).c_str(), 0), "set a variable from nccl.conf");
}

void NcclConf::withdraw() const {
  for (const auto& [name, origin] : origins) ::unsetenv(name.c_str());
}

NcclConf read_nccl_conf(Environment environment, const std::string& system_file, const std::string& home_file) {
  NcclConf conf{.environment = std::move(environment)};
  const auto named = conf.environment.find("NCCL_CONF_FILE");
  const auto home = conf.environment.find("HOME");
  const bool is_named = named != conf.environment.end() && !named->second.empty();
  std::string user_file;
  if (is_named)
    user_file = named->second;
  else if (home != conf.environment.end())
    user_file = home->second + "/" + home_file;
  if (!user_file.empty()) read_file(conf, user_file, is_named);
  if (user_file != system_file) read_file(conf, system_file, false);
  return conf;
}

}  // namespace braid::host
