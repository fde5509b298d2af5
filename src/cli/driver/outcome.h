// How a piece of work ends.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "base/format.h"

namespace braid::cli {

constexpr int kExitFine = 0;
constexpr int kExitFault = 1;
constexpr int kExitBadInput = 2;

/// The user asked for something that cannot be done.
class BadInput : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

enum class Status { pass, fail, skip, bad_input };

struct Outcome {
  Status status = Status::pass;
  std::string detail;
};

/// Ends this process at once. Nothing is unwound: closing a broken plugin's comms could crash or hang, and so hide
/// the cause. The outcome goes to the reporter, or to stderr if there is none.
[[noreturn]] void conclude(const Outcome& outcome);
void set_reporter(void (*reporter)(const Outcome&));
/// Later failures begin with this literal.
void set_topic(const char* topic);

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  conclude({Status::fail, formatted(format, std::forward<Args>(args)...)});
}

template <typename... Args>
void require(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) fail(format, std::forward<Args>(args)...);
}

/// Fails with the text of errno if a system call did not work.
void require_system(bool worked, const char* action);

}  // namespace braid::cli
