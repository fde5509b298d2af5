// The plugin is called after the end of its context, and after the destructors of its library have run.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>

#include "base/environment.h"
#include "functional/harness/link.h"
#include "suite.h"

namespace braid::test {
namespace {

bool control_thread_runs() {
  return std::ranges::any_of(std::filesystem::directory_iterator("/proc/self/task"), [](const auto& task) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    return name == "braid-control";
  });
}

// NCCL 2.28.3 gives the child of a shared split a context of its own, but its traffic stays in the parent's.
TEST_EACH(child_of_a_shared_split_outlives_its_parent, 2) {
  const bool release_known = _i == 0;
  run_alone_with({{"STANDIN_NCCL", release_known ? "22803" : "0"}}, [&] {
    Rank parent;
    void* child = nullptr;
    cli::require_success(parent.net->init(&child, 1, nullptr, logger_of_nccl()), "init");
    {
      const Link before(parent.context, 0, 0);
      cli::require_success(parent.net->finalize(parent.context.raw), "finalize");
      expect(control_thread_runs(), "the engine has ended under its connection");
      before.move(100, 20);
      before.move(1 << 20, 4);
    }
    Link(parent.context, 0, 0).move(1 << 20, 4);
    cli::require_success(parent.net->finalize(child), "finalize");
    // A thread that has been joined stays listed for an instant.
    wait_for("the thread to end with the last communicator", [] { return !control_thread_runs(); });
    expect_no_warning();
  });
}

[[noreturn]] void connect_during_exit() {
  static Rank* first = nullptr;
  // Registered before the plugin is loaded, so it runs after the plugin's own handlers.
  std::atexit([] {
    cli::Context late(*first->net);
    Link(late, 0, 0).move(100, 20);
    std::_Exit(0);
  });
  first = new Rank;
  cli::require_success(first->net->finalize(first->context.raw), "finalize");
  std::exit(1);
}

void expect_clean_exit(void (*job)()) {
  run_alone([job] {
    const pid_t child = ::fork();
    if (child == 0) {
      std::signal(SIGALRM, SIG_DFL);
      ::alarm(20);
      job();
    }
    int status = -1;
    ::waitpid(child, &status, 0);
    expect(status == 0, "the process ended with the status {:#x}", status);
  });
}

// NCCL makes communicators on threads of its own, which run on while the process exits.
TEST(communicator_is_made_while_the_process_exits) {
  ::setenv("NCCL_TUNER_CONFIG_FILE", "/dev/null", 1);
  expect_clean_exit(connect_during_exit);
}

// Some builds of libfabric bring signal handlers that call exit, on whichever thread meets the signal.
TEST(process_exits_in_the_middle_of_a_call) {
  if (variable("TEST_SANITIZER").find("thread") != std::string_view::npos) {
    std::fputs("SKIP: TSan forbids an exit from a signal handler\n", stderr);
    return;
  }
  expect_clean_exit([] {
    std::atexit([] { std::_Exit(0); });
    Rank rank;
    const Link link(rank.context, 0, 0);
    link.move(64, 20);
    cli::Pages memory(4096);
    const cli::Registration registration(*link.out.comm, memory.bytes());
    memory.revoke();
    std::signal(SIGSEGV, [](int) { std::exit(1); });
    cli::poll_until("the fault",
                    [&] { return link.out.comm->isend(registration.part(memory.bytes().first(64))), false; });
  });
}

}  // namespace
}  // namespace braid::test
