#include "cli/tune/launch.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "base/number.h"
#include "cli/driver/children.h"
#include "cli/tune/run.h"

namespace braid::cli {
namespace {

/// For a launcher to end its ranks on other hosts.
constexpr Seconds kGrace{10};

volatile std::sig_atomic_t interrupted = 0;

std::string name_of(const std::string& word) { return std::filesystem::path(word).filename(); }

std::vector<std::string> assignments_of(const Environment& settings) {
  std::vector<std::string> words;
  for (const auto& [name, value] : settings) words.push_back(formatted("{}={}", name, value));
  return words;
}

bool is_benchmark(const std::string& word) {
  std::error_code ignored;
  return (word.ends_with("_perf") || word.ends_with("_perf_mpi")) && word.find_first_of("= ") == std::string::npos &&
         !std::filesystem::is_directory(word, ignored);
}

/// Open MPI passes no variable to other hosts unless told, and each mpirun is told differently.
void set_before_programs(std::vector<std::string>& command, const Environment& settings) {
  std::vector<std::string> words;
  bool under_mpi = false;
  for (std::string& word : command) {
    const std::string name = name_of(word);
    if (under_mpi && is_benchmark(word)) {
      words.emplace_back("env");
      for (std::string& assignment : assignments_of(settings)) words.push_back(std::move(assignment));
    }
    under_mpi = under_mpi || name.starts_with("mpirun") || name.starts_with("mpiexec");
    words.push_back(std::move(word));
  }
  command = std::move(words);
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

/// In a process group of its own.
pid_t spawn(std::vector<std::string> command, Environment settings, int output) {
  settings.merge(read_environment());
  std::vector<std::string> environment = assignments_of(settings);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) posix_spawn_file_actions_adddup2(&files, output, stream);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int result = ::posix_spawnp(&child, command[0].c_str(), &files, &attributes, pointers_to(command).data(),
                                    pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  // The first word may be a variable, as a shell would take it.
  if (result != 0)
    throw Error(Fault::usage, "cannot run {}: {}; start the command with a program, or with `env` to set variables",
                command[0].substr(0, command[0].find('=')), describe_errno(result));
  return child;
}

/// Leaves it to be reaped, so that its number still names its group.
bool has_ended(pid_t child) {
  siginfo_t info{};
  return ::waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

/// Returns false if nothing came in a moment.
bool read_some(int pipe, bool echo, std::string& output) {
  pollfd ready{.fd = pipe, .events = POLLIN};
  char block[65536];
  const ssize_t length = ::poll(&ready, 1, 10) > 0 ? ::read(pipe, block, sizeof block) : 0;
  if (length <= 0) return false;
  if (output.size() <= kMaxLogBytes) output.append(block, length);
  if (echo) std::fwrite(block, 1, length, stderr);
  return true;
}

void catch_signals(bool catches) {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    const auto before = std::signal(number, catches ? +[](int) { interrupted = 1; } : SIG_DFL);
    if (before == SIG_IGN) std::signal(number, SIG_IGN);  // As under nohup.
  }
}

}  // namespace

Launched launch(std::vector<std::string> command, const Environment& settings, double timeout_seconds, bool echo) {
  set_before_programs(command, settings);
  int ends[2];
  checked(::pipe2(ends, O_CLOEXEC), "make a pipe");
  // Both stay open, since a process left behind may hold the pipe anyway.
  const Descriptor reading(ends[0]);
  const Descriptor writing(ends[1]);
  catch_signals(true);
  const pid_t child = spawn(std::move(command), settings, writing.get());

  Launched launched;
  for (auto deadline = read_clock() + Seconds(timeout_seconds); !has_ended(child);) {
    read_some(reading.get(), echo, launched.output);
    const bool late = read_clock() > deadline;
    if (!launched.failure.empty() && late) break;
    const bool must_end = late || interrupted != 0 || launched.output.size() > kMaxLogBytes;
    if (!launched.failure.empty() || !must_end) continue;
    launched.failure = late ? formatted("took more than the --timeout of {:g} s", timeout_seconds)
                            : formatted("printed more than {}", size_text(kMaxLogBytes));
    ::kill(-child, SIGTERM);
    deadline = read_clock() + kGrace;
  }
  ::kill(-child, SIGKILL);
  int status = 0;
  ::waitpid(child, &status, 0);
  catch_signals(false);
  if (interrupted != 0) throw Error(Fault::system, "the sweep was stopped; run the same command again to resume it");
  while (launched.output.size() <= kMaxLogBytes && read_some(reading.get(), echo, launched.output)) continue;

  if (launched.failure.empty() && status != 0)
    launched.failure = WIFEXITED(status) ? formatted("exited with {}", WEXITSTATUS(status))
                                         : formatted("was killed: {}", ::strsignal(WTERMSIG(status)));
  return launched;
}

}  // namespace braid::cli
