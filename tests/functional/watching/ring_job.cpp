// Usage: ring-job FOLDER RANKS ROUNDS
//
// One rank, named by RANK, of a job whose ranks meet in FOLDER. A round is a large collective in one communicator and a
// small one in another. Between rounds the rank obeys FOLDER/hang.RANK or FOLDER/skip.RANK. After an error it stays,
// as NCCL does until it is aborted. It sleeps between polls, so that many ranks fit a small machine.
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/environment.h"
#include "cli/driver/outcome.h"
#include "cli/driver/plugin_log.h"
#include "functional/harness/rank.h"
#include "functional/harness/stream.h"

namespace braid::test {
namespace {

namespace fs = std::filesystem;

void nap() { std::this_thread::sleep_for(std::chrono::milliseconds(8)); }

struct Meeting {
  fs::path file(std::string_view topic, int of) const { return folder / formatted("{}.{}", topic, of); }
  bool told(std::string_view order) const { return fs::exists(file(order, rank)); }

  void publish(std::string_view topic, const cli::Handle& handle = {}) const {
    std::ofstream(file("draft", rank)).write(reinterpret_cast<const char*>(handle.data()), sizeof handle);
    fs::rename(file("draft", rank), file(topic, rank));
  }

  cli::Handle of_next(std::string_view topic) const {
    const fs::path path = file(topic, (rank + 1) % ranks);
    while (!fs::exists(path)) nap();
    cli::Handle handle;
    std::ifstream(path).read(reinterpret_cast<char*>(handle.data()), sizeof handle);
    return handle;
  }

  fs::path folder;
  int rank;
  int ranks;
};

class Ring {
 public:
  Ring(cli::Context& context, const Meeting& meeting, const char* name, size_t bytes) : steps_(meeting.ranks - 1) {
    cli::Listener listener(context, 0);
    meeting.publish(name, listener.handle);
    cli::Dialer dialer(context, 0, meeting.of_next(name));
    End out{nullptr, true};
    End in;
    for (; !out.comm || !in.comm; nap()) {
      if (!out.comm) out.comm = dialer.try_connect();
      if (!in.comm) in.comm = listener.try_accept();
    }
    for (Stream* stream : {&out_.emplace(out, bytes), &in_.emplace(in, bytes)}) {
      stream->limit = 0;
      stream->may_fail = true;
    }
  }

  /// As in an all-gather, each step passes on what the last one brought.
  void collective() {
    for (int step = 0; step < steps_; ++step) {
      ++out_->limit;
      ++in_->limit;
      while (out_->done() < out_->limit || in_->done() < in_->limit) {
        nap();
        if (out_->error() != 0 || in_->error() != 0) continue;
        out_->step();
        in_->step();
      }
    }
  }

 private:
  int steps_;
  std::optional<Stream> out_;
  std::optional<Stream> in_;
};

void run_rank(const Meeting& meeting, int rounds) {
  Rank rank("rail0+rail1");
  cli::Context second(*rank.net);
  // The driver gives every communicator the same id.
  cli::require_success(rank.net->finalize(second.raw), "finalize");
  cli::require_success(rank.net->init(&second.raw, cli::kCommId + 1, &second.config, cli::plugin_log), "init");
  Ring large(rank.context, meeting, "large", 128 << 10);
  Ring small(second, meeting, "small", 64);
  for (int round = 0; round < rounds; ++round) {
    if (meeting.told("hang") || meeting.told("skip")) meeting.publish("obeyed");
    while (meeting.told("hang") && meeting.told("obeyed")) nap();
    if (!meeting.told("skip") || !meeting.told("obeyed")) large.collective();
    small.collective();
    meeting.publish("running");
  }
}

}  // namespace
}  // namespace braid::test

int main(int argc, char** argv) {
  using namespace braid;
  if (argc != 4) return cli::kExitBadInput;
  test::run_rank({argv[1], std::stoi(std::string(variable("RANK"))), std::stoi(argv[2])}, std::stoi(argv[3]));
}
