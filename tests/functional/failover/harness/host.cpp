#include "functional/failover/harness/host.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include "cli/driver/outcome.h"
#include "functional/failover/harness/trials.h"

namespace braid::test {
namespace {

/// NCCL would spin, but many hosts share this machine.
constexpr Duration kNap = std::chrono::milliseconds(2);
constexpr Duration kStarvationPeriod = std::chrono::milliseconds(500);

size_t count_entries(pid_t pid, const char* folder) {
  DIR* entries = opendir(formatted("/proc/{}/{}", pid, folder).c_str());
  if (entries == nullptr) fail_test(formatted("cannot list a host's {}", folder));
  size_t count = 0;
  while (const dirent* entry = readdir(entries)) count += entry->d_name[0] != '.' ? 1 : 0;
  closedir(entries);
  return count;
}

}  // namespace

Host::Host(Side host, const char* nics, const Wiring& wiring, const cli::Channel& peer) : side(host) {
  int ends[2];
  cli::require_system(pipe2(ends, O_CLOEXEC) == 0, "make a pipe");
  output_ = Descriptor(ends[0]);
  const Descriptor input(ends[1]);
  fcntl(output_.get(), F_SETFL, O_NONBLOCK);
  pid_ = fork();
  cli::require_system(pid_ >= 0, "start a process");
  if (pid_ > 0) return;

  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(input.get(), STDERR_FILENO);
  cli::set_reporter([](const cli::Outcome& outcome) { std::fprintf(stderr, "%s\n", outcome.detail.c_str()); });
  wiring.space(side).settle();
  serve(nics, peer);
  std::exit(0);
}

void Host::serve(const char* nics, const cli::Channel& peer) {
  Job job(side, nics, peer, desk_->gauges);
  while (!desk_->dismissed) {
    const auto call = desk_->call.load();
    if (call != nullptr) call(desk_->action, job);
    // Before the order counts as done, so that the gauges show its effect.
    job.step();
    if (call != nullptr) desk_->call = nullptr;
    const Time due = read_clock() + kNap;
    std::this_thread::sleep_until(due);
    const Duration delay = read_clock() - due;
    if (!desk_->signalled) desk_->longest_delay = std::max(desk_->longest_delay.load(), delay);
  }
}

void Host::watch() {
  int status = 0;
  if (running() && waitpid(pid_, &status, WNOHANG) == pid_) pid_ = 0;
  read_output();
  note_delay(desk_->longest_delay);
  measure_starvation();
  expect(status == 0, "the {} {}", name_of(side),
         WIFSIGNALED(status) ? formatted("crashed ({})", strsignal(WTERMSIG(status))) : "failed");
}

// A kernel without these statistics gives no excuse.
void Host::measure_starvation() {
  const Duration period = read_clock() - waits_read_at_;
  if (!running() || period < kStarvationPeriod) return;
  waits_read_at_ += period;
  std::error_code error;
  for (std::filesystem::directory_iterator task(formatted("/proc/{}/task", pid_), error), end; !error && task != end;
       task.increment(error)) {
    int64_t ran_ns = 0;
    int64_t waited_ns = 0;
    if (!(std::ifstream(task->path() / "schedstat") >> ran_ns >> waited_ns)) continue;
    const Duration waited = std::chrono::nanoseconds(waited_ns);
    note_starvation(seconds(waited - std::exchange(waits_[task->path()], waited)) / seconds(period));
  }
}

void Host::read_output() {
  constexpr std::string_view kWarning = "plugin warning: ";
  char buffer[4096];
  for (ssize_t count = 0; (count = read(output_.get(), buffer, sizeof buffer)) > 0;)
    unfinished_line_.append(buffer, count);
  for (size_t end = 0; (end = unfinished_line_.find('\n')) != std::string::npos; unfinished_line_.erase(0, end + 1)) {
    const std::string line = unfinished_line_.substr(0, end);
    note(formatted("{}: {}", name_of(side), line));
    if (line.starts_with(kWarning)) warnings_.push_back(line.substr(kWarning.size()));
  }
}

void Host::kill() {
  signal(SIGKILL);
  waitpid(std::exchange(pid_, 0), nullptr, 0);
}

void Host::signal(int number) const {
  desk_->signalled = true;
  expect(running() && ::kill(pid_, number) == 0, "cannot signal the {}", name_of(side));
  note(formatted("the {} gets SIG{}", name_of(side), sigabbrev_np(number)));
}

Footprint Host::footprint() const { return {count_entries(pid_, "fd"), count_entries(pid_, "task")}; }

std::vector<std::string> Host::warnings_with(std::string_view words) const {
  std::vector<std::string> found = warnings_;
  std::erase_if(found, [&](const std::string& line) { return line.find(words) == std::string::npos; });
  return found;
}

}  // namespace braid::test
