// Runs the variants of a test side by side, because each mostly waits.
#pragma once

#include <functional>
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
    int tries = 0;
  };

  void choose();
  /// Returns how many failed. Those that are to be tried again join the queue.
  size_t run_batch(std::vector<Trial> batch);

  std::vector<Trial> queue_;
};

/// The whole number in a variable, if that is set. Anything else there fails the test.
std::optional<uint64_t> chosen_number(const char* name);

/// Adds a line to this trial's log.
void note(const std::string& event);

/// Ends a try that a busy machine may have spoilt. The trial fails if that happens every time.
[[noreturn]] void try_again(const std::string& why);

/// Reports the figure, or tries again if it is over the bound.
void expect_within(Duration bound, Duration took, const std::string& what);

}  // namespace braid::test
