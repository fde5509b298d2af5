// What NCCL's profiler is told, through a stand-in for NCCL's callback that holds braid to NCCL's rules.
#include <braid/profiler.h>

#include <deque>
#include <thread>

#include "cli/driver/plugin_log.h"
#include "functional/harness/link.h"
#include "suite.h"

namespace braid::test {
namespace {

const Variables::value_type kNamed{"NCCL_PROFILER_PLUGIN", "any"};

struct Event {
  braid_profiler_event data;
  std::string ends;
  void* step;
  bool open = true;
};

struct Profiler {
  std::deque<Event> events;
  bool interested = true;
  bool in_call = false;
  std::thread::id thread = std::this_thread::get_id();
};

Profiler& profiler() {
  static Profiler one;
  return one;
}

int callback(void** handle, int type, void* step, int64_t id, void* data) {
  expect(profiler().thread == std::this_thread::get_id() && profiler().in_call, "an event came outside a call");
  if (type == 1) {
    expect(*handle != nullptr && std::exchange(static_cast<Event*>(*handle)->open, false), "a stop without a start");
    return BRAID_NCCL_SUCCESS;
  }
  expect(type == 0 && id == BRAID_PROFILER_ID && step != nullptr, "a start that NCCL would misread");
  const auto& event = *static_cast<const braid_profiler_event*>(data);
  const std::string ends = formatted("{} {} {} {}", event.nic, event.peer_nic, event.peer_rank, *event.peer_host != 0);
  if (profiler().interested) *handle = &profiler().events.emplace_back(Event{event, ends, step});
  return BRAID_NCCL_SUCCESS;
}

template <class Call>
void as_nccl(Call call) {
  profiler().in_call = true;
  cli::require_success(call(), "a data call");
  profiler().in_call = false;
}

class Profiled {
 public:
  Profiled() {
    cli::require_success(table().finalize(rank_.context.raw), "finalize");
    cli::require_success(table().init(&rank_.context.raw, 1, &rank_.context.config, cli::plugin_log, callback), "init");
    link_.emplace(rank_.context, 0, 0);
  }

  /// The send is left alone until it has been received, so that its chunks move outside its own calls.
  void send(size_t size, void* step, size_t count = 1) {
    Stream receiving(link_->in, size, count);
    const cli::Buffer buffer(*link_->out.comm, count * size);
    std::vector<void*> requests(count);
    for (size_t i = 0; i < count; ++i) {
      const cli::Part part = buffer.registration.part(buffer.bytes().subspan(i * size, size));
      cli::fill_pattern(buffer.bytes().subspan(i * size, size), (size << 32U) + i);
      while (requests[i] == nullptr)
        as_nccl(
            [&] { return table().isend(link_->out.comm->raw, part.data, size, 0, part.mhandle, step, &requests[i]); });
    }
    cli::poll_until("receiving", [&] { return receiving.step(); });
    for (void* request : requests)
      for (int done = 0; done == 0;) as_nccl([&] { return table().test(request, &done, nullptr); });
  }

 private:
  Rank rank_;
  std::optional<Link> link_;
};

/// The events so far cover the messages, and have all stopped.
void expect_events(size_t size, size_t count, braid_profiler_type type, const void* step, size_t messages = 1) {
  expect(profiler().events.size() == count * messages, "{} bytes gave {} events", size, profiler().events.size());
  size_t offset = 0;
  size_t chunk = 0;
  for (const Event& event : std::exchange(profiler().events, {})) {
    expect(!event.open && event.step == step && event.data.type == type, "a wrong event for {} bytes", size);
    expect(event.data.offset == offset % size && event.data.chunk == chunk++ % count, "a chunk is missing at {}",
           offset);
    expect(event.ends == "lo lo 5 true", "the ends are {}", event.ends);
    offset += event.data.length;
  }
  expect(offset == size * messages, "the events cover {} of {} bytes", offset, size);
}

TEST_EACH(each_chunk_is_started_and_stopped_within_the_calls_of_its_send, kModes) {
  const bool writes = use_mode(_i).starts_with("write");
  run_alone_with({{"BRAID_CHUNK_SIZE", "64K"}, {"RANK", "5"}, kNamed}, [&] {
    Profiled job;
    int step = 0;
    job.send(100, &step);
    expect_events(100, 1, writes ? BRAID_PROFILER_EAGER : BRAID_PROFILER_CHUNK, &step);
    job.send(1'000'001, &step);
    expect_events(1'000'001, writes ? 16 : 1, BRAID_PROFILER_CHUNK, &step);

    job.send(200'000, nullptr);
    profiler().interested = false;
    job.send(200'000, &step);
    expect(profiler().events.empty(), "there were events that nobody wanted");
  });
}

TEST(chunks_beyond_the_limit_are_moved_and_not_reported) {
  run_alone_with({{"BRAID_CHUNK_SIZE", "4K"}, {"BRAID_MOVER", "write"}, {"RANK", "5"}, kNamed}, [] {
    Profiled job;
    int step = 0;
    job.send(64 << 12, &step, 3);
    expect_events(64 << 12, 64, BRAID_PROFILER_CHUNK, &step, 2);
  });
}

TEST(job_with_no_profiler_pays_for_no_events) {
  run_alone([] {
    unsetenv("NCCL_PROFILER_PLUGIN");
    Profiled job;
    int step = 0;
    job.send(200'000, &step);
    expect(profiler().events.empty(), "the callback was called");
  });
}

TEST(profiler_of_abi_v10_is_never_called) {
  run_alone_with({kNamed}, [] {
    const Rank rank;
    const auto net = rank.plugin.net(10);
    cli::Context context(*net);
    const auto& old = table<braid_net_v10>("ncclNetPlugin_v10");
    cli::require_success(old.init(cli::plugin_log, callback), "init");
    const Link link(context, 0, 0);
    int step = 0;
    void* request = nullptr;
    while (request == nullptr)
      as_nccl([&] { return old.isend(link.out.comm->raw, nullptr, 0, 0, nullptr, &step, &request); });
    expect(profiler().events.empty(), "NCCL 2.27 could have crashed");
  });
}

}  // namespace
}  // namespace braid::test
