#include "cli/driver/outcome.h"

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "base/error.h"
#include "base/format.h"

namespace braid::cli {
namespace {

void print(const Outcome& outcome) { print_to(stderr, "braid: {}\n", outcome.detail); }

void (*current_reporter)(const Outcome&) = print;
const char* current_topic = nullptr;

}  // namespace

void set_reporter(void (*reporter)(const Outcome&)) { current_reporter = reporter; }

void set_topic(const char* topic) { current_topic = topic; }

void conclude(const Outcome& outcome) {
  const bool has_topic = current_topic != nullptr && outcome.status == Status::fail;
  current_reporter(has_topic ? Outcome{Status::fail, formatted("{}: {}", current_topic, outcome.detail)} : outcome);
  std::fflush(stdout);
  if (outcome.status == Status::bad_input) std::_Exit(kExitBadInput);
  std::_Exit(outcome.status == Status::fail ? kExitFault : kExitFine);
}

void require_system(bool worked, const char* action) {
  if (!worked) fail("cannot {}: {}", action, describe_errno(errno));
}

}  // namespace braid::cli
