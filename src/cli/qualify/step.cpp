#include "cli/qualify/step.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <sstream>
#include <thread>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "cli/driver/outcome.h"
#include "cli/say.h"

namespace braid::cli::qualify {
namespace {

constexpr size_t kKeptLines = 40;
constexpr int kSignalled = 128;
/// A process that is stuck in a driver outlives SIGKILL.
constexpr std::chrono::seconds kTimeToDie{5};

class Capture {
 public:
  void take_over(int stream) const { dup2(file_.get(), stream); }
  std::string text() const {
    std::ostringstream all;
    all << std::ifstream(formatted("/proc/self/fd/{}", file_.get())).rdbuf();
    return all.str();
  }

 private:
  Descriptor file_{checked(memfd_create("output", MFD_CLOEXEC), "keep a subcommand's output")};
};

[[noreturn]] void become(std::vector<std::string> words, const Environment& settings) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const auto& [name, value] : settings) setenv(name.c_str(), value.c_str(), 1);
  unsetenv("BRAID_TRACE");
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  execv("/proc/self/exe", arguments.data());
  fail("cannot start {}: {}", words[1], describe_errno(errno));
}

int await(pid_t child, const std::function<bool()>& is_in_vain) {
  int status = 0;
  std::optional<Time> killed;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (!killed && is_in_vain && is_in_vain() && kill(child, SIGKILL) == 0) killed = read_clock();
    if (killed && read_clock() > *killed + kTimeToDie) return kSignalled + SIGKILL;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : kSignalled + WTERMSIG(status);
}

std::vector<std::string> last_lines(const std::string& text) {
  std::vector<std::string> lines = split(trimmed(text), '\n');
  std::erase_if(lines, [](const std::string& line) { return line.starts_with("PASS ") || line.starts_with("SKIP "); });
  lines.erase(lines.begin(), lines.end() - static_cast<ptrdiff_t>(std::min(lines.size(), kKeptLines)));
  return lines;
}

}  // namespace

Json run_step(std::vector<std::string> words, const Environment& settings, const std::function<bool()>& is_in_vain) {
  words.insert(words.begin(), "braid");
  words.emplace_back("--json");
  const Capture output;
  const Capture errors;
  const Time start = read_clock();
  std::signal(SIGCHLD, SIG_DFL);
  std::fflush(nullptr);
  const pid_t child = checked(fork(), "start a process");
  if (child == 0) {
    output.take_over(STDOUT_FILENO);
    errors.take_over(STDERR_FILENO);
    become(words, settings);
  }
  const int status = await(child, is_in_vain);
  const Json report = Json::parse(output.text(), nullptr, false);
  return {{"command", words},
          {"status", status},
          {"seconds", seconds(read_clock() - start)},
          {"report", report.is_object() ? report : Json()},
          {"stderr", status == kExitFine ? Json::array() : Json(last_lines(errors.text()))}};
}

std::string failure_of(const Json& step) {
  constexpr std::string_view kOwn = "braid: ";
  const auto status = step.at("status").get<int>();
  std::string cause = status == kSignalled + SIGKILL
                          ? "it did not end, and was killed; look for a driver that hangs in `dmesg`"
                          : formatted("it ended with status {}", status);
  for (const Json& each : step.at("stderr"))
    if (const auto line = each.get<std::string>(); line.starts_with(kOwn)) cause = line.substr(kOwn.size());
  return cause;
}

}  // namespace braid::cli::qualify
