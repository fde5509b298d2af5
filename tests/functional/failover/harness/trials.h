// Runs the variants of a test side by side, because each mostly waits.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/clock.h"
#include "functional/harness/rank.h"

namespace braid::test {

/// Each trial has a process of its own, and a log that is shown if it fails. TEST_TRIAL=text runs only those with that
/// text in their names, and shows their logs. In a brief run only a sample runs.
class Trials {
 public:
  void add(int mode, const std::string& name, std::function<void()> body);
  void add_in_each_mode(const std::string& name, const std::function<void()>& body);
  /// For long lists. Whether there are workers varies from call to call.
  void add_with_each_mover(const std::string& name, const std::function<void()>& body);
  /// Fails the test unless all pass.
  void run(size_t at_once);

  bool may_sample = true;

 private:
  struct Trial {
    int mode = 0;
    std::string name;
    std::function<void()> body;
  };

  void choose();
  /// Returns how many failed.
  static size_t run_batch(std::span<const Trial> batch);

  std::vector<Trial> queue_;
};

/// Whether BRAID_BACKEND runs the tests on a provider of libfabric, with only the tagged mover and no workers.
bool on_libfabric();

/// The whole number in a variable, if that is set. Anything else there fails the test.
std::optional<uint64_t> chosen_number(const char* name);

/// Adds a line to this trial's log.
void note(const std::string& event);

/// Sleeps, and notes whether the machine let this process wake on time.
void nap(Duration time);
/// Notes that another process of the trial woke so late.
void note_delay(Duration delay);
/// Notes that a thread of the trial has waited for a CPU for this share of some time.
void note_starvation(double share);
void forget_starvation();

/// Fails the trial. But if the machine is known to have held it up, which can cause this, the trial is skipped.
[[noreturn]] void fail_unless_held_up(const std::string& why);

/// Reports the figure, and fails in that way if it is over the bound. The trial is also skipped if waiting for a CPU
/// accounts for the excess. Under a sanitizer only a hang fails.
void expect_within(Duration bound, Duration took, const std::string& what);

}  // namespace braid::test
