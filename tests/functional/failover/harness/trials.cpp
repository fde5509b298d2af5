#include "functional/failover/harness/trials.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "base/descriptor.h"
#include "base/environment.h"
#include "cli/driver/children.h"
#include "functional/failover/harness/wiring.h"
#include "suite.h"

namespace braid::test {
namespace {

const bool kPermitted = skip_unless(
    Wiring::possible(), "it needs `unshare`, `ip`, `tc`, the right to make namespaces, and veth, tbf and cls_bpf");

/// Less than this is no excuse.
constexpr Duration kHeldUp = std::chrono::milliseconds(100);
/// The most by which a nap has ended late. Each trial has its own.
Duration longest_delay{};
/// Many short waits for a CPU add up, though no nap ends very late. Less than this share excuses only a time limit.
constexpr double kStarved = 0.5;
double worst_starvation = 0;

[[noreturn]] void skip_as_starved(const std::string& why) {
  cli::conclude({cli::Status::skip,
                 formatted("a thread waited for a CPU for {:.0f}% of its time, and {}", 100 * worst_starvation, why)});
}

const char* wanted_trial() { return std::getenv("TEST_TRIAL"); }

void show_log(const Descriptor& log, const std::string& trial, bool whole) {
  constexpr std::string_view kFigure = "figure: ";
  std::ifstream lines(formatted("/proc/self/fd/{}", log.get()));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(kFigure)) {
      report(trial + ": " + line.substr(kFigure.size()));
    } else if (whole) {
      std::fprintf(stderr, "  %s\n", line.c_str());
    }
  }
}

}  // namespace

void Trials::add(int mode, const std::string& name, std::function<void()> body) {
  queue_.push_back({mode, use_mode(mode) + (name.empty() ? "" : ", ") + name, std::move(body)});
}

void Trials::add_in_each_mode(const std::string& name, const std::function<void()>& body) {
  for (int mode = 0; mode < kModes; ++mode) add(mode, name, body);
}

void Trials::add_with_each_mover(const std::string& name, const std::function<void()>& body) {
  // Plain alternation would keep in step with the caller's loops.
  const int first_mode = std::popcount(queue_.size()) % 2 * 2;
  for (const int mode : {first_mode, first_mode + 1}) add(mode, name, body);
}

void Trials::choose() {
  if (on_libfabric()) std::erase_if(queue_, [](const Trial& trial) { return trial.mode % 2 == 0; });
  if (const char* wanted = wanted_trial()) {
    std::erase_if(queue_, [&](const Trial& trial) { return trial.name.find(wanted) == std::string::npos; });
  } else if (may_sample && brief() && queue_.size() > 2) {
    // Where there are two movers they alternate, so this is one of each.
    queue_ = {queue_[1], queue_[queue_.size() - 2]};
  }
}

void Trials::run(size_t at_once) {
  choose();
  size_t failures = 0;
  std::span<const Trial> left = queue_;
  while (!left.empty() && failures == 0) {
    const size_t count = std::min(left.size(), at_once);
    failures = run_batch(std::exchange(left, left.subspan(count)).first(count));
  }
  ck_assert_msg(failures == 0, "%zu trials failed, and %zu were left untried", failures, left.size());
}

size_t Trials::run_batch(std::span<const Trial> batch) {
  std::vector<Descriptor> logs(batch.size());
  for (Descriptor& log : logs) log = Descriptor(memfd_create("log", MFD_CLOEXEC));
  const std::vector<cli::Outcome> outcomes = cli::run_side_by_side(batch.size(), [&](size_t index) {
    dup2(logs[index].get(), STDERR_FILENO);
    use_mode(batch[index].mode);
    note("the trial starts");
    batch[index].body();
    return cli::Outcome{};
  });

  size_t failures = 0;
  for (size_t index = 0; index < batch.size(); ++index) {
    const Trial& trial = batch[index];
    const auto& [status, detail] = outcomes[index];
    const bool failed = status != cli::Status::pass && status != cli::Status::skip;
    if (status == cli::Status::skip) skip_part(trial.name + ": " + detail);
    if (failed) std::fprintf(stderr, "FAILED: %s: %s\n", trial.name.c_str(), detail.c_str());
    show_log(logs[index], trial.name, failed || wanted_trial() != nullptr);
    failures += failed ? 1 : 0;
  }
  return failures;
}

bool on_libfabric() { return variable("BRAID_BACKEND") == "ofi"; }

std::optional<uint64_t> chosen_number(const char* name) {
  const std::string_view text = variable(name);
  if (text.empty()) return std::nullopt;
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  ck_assert_msg(error == std::errc() && end == text.end(), "%s is not a whole number", name);
  return number;
}

void note(const std::string& event) {
  static const Time start = read_clock();
  std::fprintf(stderr, "%7.3f %s\n", seconds(read_clock() - start), event.c_str());
}

void nap(Duration time) {
  const Time due = read_clock() + time;
  std::this_thread::sleep_until(due);
  note_delay(read_clock() - due);
}

void note_delay(Duration delay) { longest_delay = std::max(longest_delay, delay); }

void note_starvation(double share) { worst_starvation = std::clamp(share, worst_starvation, 1.0); }

void forget_starvation() { worst_starvation = 0; }

void fail_unless_held_up(const std::string& why) {
  if (worst_starvation >= kStarved) skip_as_starved(why);
  if (longest_delay < kHeldUp) fail_test(why);
  cli::conclude(
      {cli::Status::skip, formatted("the machine held it up for {:.2f} s, and {}", seconds(longest_delay), why)});
}

void expect_within(Duration bound, Duration took, const std::string& what) {
  const std::string figure = formatted("{} took {:.2f} s", what, seconds(took));
  if (took > bound && !sanitized()) {
    const std::string why = formatted("{}, which is over {:g} s", figure, seconds(bound));
    if (seconds(took) * (1 - worst_starvation) <= seconds(bound)) skip_as_starved(why);
    fail_unless_held_up(why);
  }
  report(formatted("{}, with waits for a CPU of up to {:.0f}%", figure, 100 * worst_starvation));
}

}  // namespace braid::test
