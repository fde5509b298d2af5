// Usage: stalling-job FOLDER [PEERS]
//
// Ranks 4 and 7 move a known load. Then rank 4 forks a child, and waits for a message that rank 7 never sends. Each
// writes its pid to FOLDER/NAME, and goes on while FOLDER/run exists. With PEERS, rank 4 first gets so many idle peers.
#include <unistd.h>

#include <deque>
#include <filesystem>
#include <fstream>
#include <thread>

#include "cli/driver/children.h"
#include "functional/harness/rank.h"
#include "functional/harness/stream.h"

namespace braid::test {
namespace {

void stay(const std::filesystem::path& folder, const char* name, const std::function<void()>& meanwhile) {
  std::ofstream(folder / name) << ::getpid() << '\n';
  while (std::filesystem::exists(folder / "run")) {
    meanwhile();
    cli::note_progress();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

void run_rank(const std::filesystem::path& folder, int idle_peers, const cli::Channel& peer, bool leads) {
  setenv("RANK", leads ? "4" : "7", 1);
  Rank rank;
  std::deque<cli::Context> others;
  std::deque<cli::CommPair> idle;
  while (leads && std::ssize(others) < idle_peers) {
    cli::Listener listener(rank.context, 0);
    cli::Dialer dialer(others.emplace_back(*rank.net), 0, listener.handle);
    idle.push_back(cli::establish(dialer, listener));
  }
  const End out = connect(rank.context, peer, leads);
  const End back = connect(rank.context, peer, !leads);
  finish(Stream(out, 1000, 30));
  finish(Stream(out, 3'000'001, 5));
  finish(Stream(back, 70'000, 2));
  peer.meet();
  if (!leads) return stay(folder, "late", [] {});

  if (::fork() == 0) {
    stay(folder, "child", [] {});
    std::_Exit(0);
  }
  const cli::Buffer buffer(*back.comm, 4096);
  const cli::Part part = buffer.registration.part(buffer.bytes(), 7);
  void* request = nullptr;
  cli::poll_until("irecv", [&] { return (request = back.comm->irecv({&part, 1})) != nullptr; });
  stay(folder, "waiting", [&] {
    int done = 0;
    back.comm->net.test(request, &done, nullptr);
  });
}

}  // namespace
}  // namespace braid::test

int main(int argc, char** argv) {
  using namespace braid;
  if (argc < 2) return cli::kExitBadInput;
  const int idle_peers = argc > 2 ? std::stoi(argv[2]) : 0;
  const auto run = [&](const cli::Channel& peer, bool leads) { test::run_rank(argv[1], idle_peers, peer, leads); };
  if (const cli::Outcome outcome = cli::run_children(cli::Seconds(60), run); outcome.status != cli::Status::pass)
    cli::conclude(outcome);
}
