#include "cli/driver/children.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include "base/format.h"

namespace braid::cli {
namespace {

using Clock = std::chrono::steady_clock;
using Job = std::function<void()>;

constexpr std::chrono::seconds kDyingTime{5};

/// What a child tells its parent.
struct Report {
  Trail trail;
  std::atomic<bool> finished{false};
  std::atomic<Clock::rep> concluded_at{0};
  Status status = Status::pass;
  char detail[1024]{};
};

Report* own_report = nullptr;

void report_to_parent(const Outcome& outcome) {
  own_report->status = outcome.status;
  outcome.detail.copy(own_report->detail, sizeof own_report->detail - 1);
  own_report->concluded_at = Clock::now().time_since_epoch().count();
}

/// Keeps SIGCHLD pending, so that the parent can sleep until a child ends.
class ChildSignal {
 public:
  ChildSignal() {
    std::signal(SIGCHLD, SIG_DFL);  // If it were inherited as ignored, exit statuses would be lost.
    sigemptyset(&set_);
    sigaddset(&set_, SIGCHLD);
    sigprocmask(SIG_BLOCK, &set_, &before_);
  }
  ~ChildSignal() { restore(); }
  ChildSignal(const ChildSignal&) = delete;
  ChildSignal& operator=(const ChildSignal&) = delete;

  void restore() const { sigprocmask(SIG_SETMASK, &before_, nullptr); }
  void await_briefly() const {
    const timespec limit{.tv_nsec = 100'000'000};
    sigtimedwait(&set_, nullptr, &limit);
  }

 private:
  sigset_t set_{};
  sigset_t before_{};
};

class Child {
 public:
  Child(const Job& job, const ChildSignal& signal) {
    std::fflush(nullptr);
    pid_ = fork();
    require_system(pid_ >= 0, "start a process");
    if (pid_ > 0) return;
    signal.restore();
    run(job);
  }
  ~Child() { stop(); }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  bool ended() {
    if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
    return status_.has_value();
  }
  bool ended_well() { return ended() && *status_ == 0 && report->finished; }

  void stop() {
    if (ended()) return;
    stopped_ = true;
    kill(pid_, SIGKILL);
    // A process that is stuck in a driver outlives SIGKILL.
    for (const auto deadline = Clock::now() + kDyingTime; !ended() && Clock::now() < deadline;)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    if (!status_) status_ = W_EXITCODE(0, SIGKILL);
  }

  /// Whether it has been inside one call to the plugin since this was last asked.
  bool blocked() { return std::exchange(calls_, report->trail.calls) == report->trail.calls && report->trail.call; }

  /// How it died, if nobody meant it to.
  std::optional<std::string> accident() {
    if (ended_well() || report->concluded_at) return std::nullopt;
    if (!WIFSIGNALED(*status_)) return formatted("exited with status {} {}", WEXITSTATUS(*status_), place());
    if (stopped_ && WTERMSIG(*status_) == SIGKILL) return std::nullopt;
    return formatted("crashed ({}) {}", strsignal(WTERMSIG(*status_)), place());
  }

  std::string place() const {
    const char* call = report->trail.call;
    return call ? formatted("in {}", call) : formatted("while {}", report->trail.step.load());
  }

  Shared<Report> report;

 private:
  [[noreturn]] void run(const Job& job) const {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(STDERR_FILENO, STDOUT_FILENO);  // What a plugin prints must not mix with our report.
    own_report = &*report;
    trail = &report->trail;
    set_reporter(report_to_parent);
    try {
      job();
    } catch (const BadInput& error) {
      conclude({Status::bad_input, error.what()});
    } catch (const std::exception& error) {
      fail("threw the exception \"{}\"", error.what());
    } catch (...) {
      fail("threw an exception");
    }
    note_step("exiting");
    report->finished = true;
    std::exit(0);  // Runs the plugin's destructors, which may crash or hang too.
  }

  pid_t pid_ = 0;
  std::optional<int> status_;
  bool stopped_ = false;
  uint64_t calls_ = 0;
};

/// Waits until all have ended well or one has ended otherwise. Describes the hang if neither happens.
std::optional<std::string> watch(std::deque<Child>& children, const ChildSignal& signal, Seconds timeout) {
  uint64_t last_advances = 0;
  for (Clock::time_point advanced = Clock::now();; signal.await_briefly()) {
    uint64_t advances = 0;
    std::set<std::string> blocked;
    std::set<std::string> waiting;
    for (Child& child : children) {
      advances += child.report->trail.advances;
      if (child.ended()) {
        if (!child.ended_well()) return std::nullopt;
      } else {
        if (child.blocked()) blocked.insert(child.place());
        waiting.insert(child.report->trail.step.load());
      }
    }
    if (waiting.empty()) return std::nullopt;
    if (std::exchange(last_advances, advances) != advances) advanced = Clock::now();
    if (Clock::now() - advanced < timeout) continue;
    if (!blocked.empty()) return formatted("hung for {:g} s {}", timeout.count(), *blocked.begin());
    return formatted("made no progress for {:g} s while {}", timeout.count(), fmt::join(waiting, " and "));
  }
}

/// One child's end makes the other fail as well, so a crash counts first, and then the earliest conclusion.
Outcome supervise(std::deque<Child>& children, const ChildSignal& signal, Seconds timeout) {
  const std::optional<std::string> hang = watch(children, signal, timeout);
  if (hang) return {Status::fail, *hang};
  for (Child& child : children) child.stop();
  const Report* first = nullptr;
  for (Child& child : children) {
    if (const std::optional<std::string> accident = child.accident()) return {Status::fail, *accident};
    const Report& report = *child.report;
    if (report.concluded_at && (!first || report.concluded_at < first->concluded_at)) first = &report;
  }
  return first ? Outcome{first->status, first->detail} : Outcome{};
}

}  // namespace

Outcome run_child(Seconds timeout, const Job& job) {
  const ChildSignal signal;
  std::deque<Child> children;
  children.emplace_back(job, signal);
  return supervise(children, signal, timeout);
}

Outcome run_children(Seconds timeout, const std::function<void(const Channel& peer, bool leads)>& job) {
  const ChildSignal signal;
  std::deque<Child> children;
  {
    std::pair<Channel, Channel> ends = Channel::pair();
    for (const bool leads : {true, false}) {
      const Job one_side = [&] {
        (leads ? ends.second : ends.first).close();
        job(leads ? ends.first : ends.second, leads);
      };
      children.emplace_back(one_side, signal);
    }
  }
  return supervise(children, signal, timeout);
}

std::vector<Outcome> run_side_by_side(size_t count, const std::function<Outcome(size_t index)>& job) {
  const ChildSignal signal;
  std::deque<Child> children;
  for (size_t index = 0; index < count; ++index) children.emplace_back([&] { conclude(job(index)); }, signal);
  std::vector<Outcome> outcomes;
  for (Child& child : children) {
    while (!child.ended()) signal.await_briefly();
    const std::optional<std::string> accident = child.accident();
    outcomes.push_back(accident ? Outcome{Status::fail, *accident}
                                : Outcome{child.report->status, child.report->detail});
  }
  return outcomes;
}

struct Servant::Process : Child {
  using Child::Child;
};

Servant::Servant(const std::function<void(const Channel& parent)>& job) {
  const Job serve = [&] {
    ends_.first.close();
    job(ends_.second);
  };
  process_ = std::make_unique<Process>(serve, ChildSignal());
  ends_.second.close();
}

Servant::~Servant() = default;

bool Servant::stirs_by(Clock::time_point deadline) const {
  pollfd watched{.fd = channel().socket(), .events = POLLIN};
  for (;;) {
    const int64_t left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    if (poll(&watched, 1, static_cast<int>(std::clamp<int64_t>(left, 0, 1000))) > 0) return true;
    if (left <= 0) return false;
  }
}

std::string Servant::stop() {
  process_->stop();
  if (process_->report->concluded_at) return process_->report->detail;
  return process_->accident().value_or("timed out " + process_->place());
}

void vanish() {
  own_report->finished = true;
  std::_Exit(0);
}

}  // namespace braid::cli
