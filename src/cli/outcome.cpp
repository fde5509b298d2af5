#include "cli/outcome.h"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace braid::cli {
namespace {

void print(const Outcome& outcome) { fmt::print(stderr, "braid: {}\n", outcome.detail); }

void (*current_reporter)(const Outcome&) = print;

}  // namespace

void set_reporter(void (*reporter)(const Outcome&)) { current_reporter = reporter; }

void conclude(const Outcome& outcome) {
  current_reporter(outcome);
  std::fflush(stdout);
  if (outcome.status == Status::bad_input) std::_Exit(kExitBadInput);
  std::_Exit(outcome.status == Status::fail ? kExitFault : kExitFine);
}

void require_system(bool worked, const char* action) {
  if (!worked) fail("cannot {}: {}", action, std::strerror(errno));
}

}  // namespace braid::cli
