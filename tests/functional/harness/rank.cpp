#include "functional/harness/rank.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "base/environment.h"
#include "cli/driver/children.h"
#include "cli/driver/plugin_log.h"
#include "suite.h"

namespace braid::test {
namespace {

constexpr cli::Seconds kHang{60};
constexpr int kAutomakeSkip = 77;

struct Lines {
  std::mutex mutex;
  std::vector<std::string> warnings;
  std::vector<std::string> info;
};

/// Never destroyed, because the plugin's threads may log while the process exits.
Lines& lines() {
  static auto* const all = new Lines;
  return *all;
}

void record_line(int level, unsigned long flags, const char* file, int line, const char* format, ...) {
  char text[1024];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  cli::plugin_log(level, flags, file, line, "%s", text);
  const std::lock_guard lock(lines().mutex);
  (level == BRAID_NCCL_LOG_WARN ? lines().warnings : lines().info).emplace_back(text);
}

std::vector<std::string> take_warnings() {
  const std::lock_guard lock(lines().mutex);
  return std::exchange(lines().warnings, {});
}

size_t count_lines(const std::vector<std::string>& kept, std::string_view words) {
  const std::lock_guard lock(lines().mutex);
  return std::ranges::count_if(kept, [&](const std::string& line) { return line.find(words) != std::string::npos; });
}

std::string prepare_plugin(const char* nics) {
  const char* prefix = std::getenv("TEST_PREFIX");
  if (prefix == nullptr) fail_test("TEST_PREFIX is not set; run this test through `make check`");
  std::string path = std::string(prefix) + "/lib/libnccl-net-braid.so";
  setenv("BRAID_NICS", nics, 1);
  cli::set_up_plugin_log(path, cli::Shown::warnings, false);
  return path;
}

void assert_passed(const cli::Outcome& outcome) {
  ck_assert_msg(outcome.status == cli::Status::pass, "%s", outcome.detail.c_str());
}

}  // namespace

std::string use_mode(int mode) {
  const char* mover = mode % 2 == 0 ? "write" : "tagged";
  const char* workers = mode / 2 % 2 == 0 ? "0" : "2";
  setenv("BRAID_MOVER", mover, 1);
  setenv("BRAID_WORKERS", workers, 1);
  return formatted("{}, {} workers", mover, workers);
}

bool sanitized() noexcept {
  const char* flags = std::getenv("TEST_SANITIZER");
  return flags != nullptr && *flags != '\0';
}

bool brief() { return sanitized() || variable("TEST_BRIEF") == "1"; }

bool skip_unless(bool able, const char* why) noexcept {
  if (able) return true;
  std::fprintf(stderr, "SKIP: %s\n", why);
  std::_Exit(kAutomakeSkip);
}

void skip_part(const std::string& why) { std::fprintf(stderr, "SKIP: %s\n", why.c_str()); }

void fail_test(const std::string& why) { cli::conclude({cli::Status::fail, why}); }

void report(const std::string& figure) { std::fprintf(stderr, "figure: %s\n", figure.c_str()); }

Rank::Rank(const char* nics) : plugin(prepare_plugin(nics)), net(plugin.net(cli::kNewestAbi)), context(*net) {
  // The driver's logger keeps no lines as they were written. The plugin logs to whichever it was given last.
  void* second = nullptr;
  cli::require_success(net->init(&second, 0, &context.config, record_line), "init");
  cli::require_success(net->finalize(second), "finalize");
}

void run_alone(const std::function<void()>& job) { assert_passed(cli::run_child(kHang, job)); }

void run_pair(const std::function<void(const cli::Channel&, bool)>& job) {
  assert_passed(cli::run_children(kHang, job));
}

void expect_no_warning() {
  for (const std::string& warning : take_warnings()) fail_test("an unexpected warning: " + warning);
}

void expect_one_warning(std::initializer_list<std::string_view> words) {
  const std::vector<std::string> warnings = take_warnings();
  expect(warnings.size() == 1, "not one warning about \"{}\", but {}: {}", *words.begin(), warnings.size(),
         fmt::join(warnings, " | "));
  const std::string& line = warnings.front();
  expect(line.starts_with("braid: ") && line.find('\n') == std::string::npos, "not one line of braid's: {}", line);
  for (const std::string_view word : words)
    expect(line.find(word) != std::string::npos, "\"{}\" is missing from: {}", word, line);
}

void expect_warnings_with(std::initializer_list<std::string_view> words, std::optional<size_t> count) {
  const size_t found = std::ranges::count_if(take_warnings(), [&](const std::string& line) {
    return std::ranges::all_of(words, [&](std::string_view word) { return line.find(word) != std::string::npos; });
  });
  expect(count ? found == *count : found > 0, "there were {} warnings about \"{}\"", found, *words.begin());
}

void forget_warnings(std::string_view words) {
  const std::lock_guard lock(lines().mutex);
  std::erase_if(lines().warnings, [&](const std::string& line) { return line.find(words) != std::string::npos; });
}

size_t count_warnings(std::string_view words) { return count_lines(lines().warnings, words); }

size_t count_info_lines(std::string_view words) { return count_lines(lines().info, words); }

}  // namespace braid::test
