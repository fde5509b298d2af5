// Runs a test's ranks, each in a process of its own with the installed plugin loaded.
#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/format.h"
#include "cli/driver/channel.h"
#include "cli/driver/plugin.h"

namespace braid::test {

/// Each mover, with and without workers.
constexpr int kModes = 4;
/// Sets up the ranks that start afterwards, and returns the mode's name.
std::string use_mode(int mode);

bool sanitized() noexcept;
/// Whether this repeats a whole run in other surroundings, so that a sample will do: under a sanitizer, or
/// TEST_BRIEF=1.
bool brief();
/// Ends the whole program as skipped unless `able`. Call it from the initialiser of a global.
bool skip_unless(bool able, const char* why) noexcept;

/// Says that a part of the test does not run.
void skip_part(const std::string& why);

/// Ends this rank, and fails the test.
[[noreturn]] void fail_test(const std::string& why);

template <class... Args>
void expect(bool holds, fmt::format_string<Args...> pattern, Args&&... arguments) {
  if (!holds) fail_test(formatted(pattern, std::forward<Args>(arguments)...));
}

/// Prints a measurement in the test's log.
void report(const std::string& figure);

/// The installed plugin, with one communicator.
class Rank {
 public:
  explicit Rank(const char* nics = "lo");

  cli::Plugin plugin;
  std::unique_ptr<cli::Net> net;
  cli::Context context;
};

/// Fails the test if a job fails, crashes or hangs.
void run_alone(const std::function<void()>& job);
void run_pair(const std::function<void(const cli::Channel& peer, bool leads)>& job);

/// Each of these forgets the warnings that it has seen.
void expect_no_warning();
/// There must have been exactly one, of one line, with all of `words` in it.
void expect_one_warning(std::initializer_list<std::string_view> words);
/// This many of them must have had all of `words`; with no number, at least one.
void expect_warnings_with(std::initializer_list<std::string_view> words, std::optional<size_t> count = {});

/// Forgets the warnings so far that have these words.
void forget_warnings(std::string_view words);

size_t count_warnings(std::string_view words);
size_t count_info_lines(std::string_view words);

}  // namespace braid::test
