// The TCP transport on loopback, against a caller that writes the stream's bytes by hand.
#include <netinet/in.h>
#include <poll.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <random>

#include "base/socket.h"
#include "control/control_thread.h"
#include "suite.h"
#include "tcp/chunk_streams.h"
#include "tcp/transport.h"

namespace braid::tcp {
namespace {

using namespace std::chrono_literals;

constexpr IpAddress kLoopback{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 127, 0, 0, 1};
constexpr std::byte kPayload{0x5a};

/// One end of a path, with no core behind it.
class End final : public PathEvents, public Arrivals {
 public:
  End(Path::Role role, size_t workers) : End(role, std::make_shared<Workers>(workers, 0s)) {}
  End(Path::Role role, std::shared_ptr<Workers> workers) : workers_(std::move(workers)) {
    transport.emplace(TransportOptions{identity_, -1, lock_, thread_.acceptor()}, std::vector{route_}, regions_,
                      workers_);
    region = transport->register_memory({.bytes = memory, .written_by_peer = true});
    path = transport->open_path(role, 0, 0, *this);
  }

  template <class Condition>
  void run_until(Condition holds) {
    for (const Time deadline = read_clock() + 60s; !holds(); std::this_thread::yield()) {
      transport->progress(*this);
      if (read_clock() > deadline) ck_abort_msg("what the test waits for never happens");
    }
  }

  uint64_t token() const {
    const PathAddress address = path->address();
    Bytes bytes = std::as_bytes(std::span(address));
    return *take<uint64_t>(bytes);
  }
  bool untouched() const { return std::ranges::count(memory, kPayload) == 0; }
  const SocketAddress& listener() const { return route_.listener; }

  void on_sent(uint32_t /*cookie*/) override { ++sent; }
  void on_frame(Bytes frame) override { frames.emplace_back(frame.begin(), frame.end()); }
  void on_error(const char* cause) override { error = cause; }
  void on_written(uint32_t immediate, size_t /*nic*/, size_t /*length*/) override { written.push_back(immediate); }
  void on_received(uint32_t /*immediate*/, size_t /*length*/) override {}

 private:
  control::ControlThread thread_{60s};
  Identity identity_;
  ProgressLock lock_;
  Regions regions_;
  NicBinding binding_{{"lo", kLoopback}, interface_addresses()};
  Route route_{thread_.acceptor().address_on({kLoopback}), -1, binding_};
  std::shared_ptr<Workers> workers_;

 public:
  std::vector<std::byte> memory = std::vector<std::byte>(256 << 10);
  std::optional<TcpTransport> transport;
  std::unique_ptr<Region> region;
  std::unique_ptr<Path> path;
  std::vector<uint32_t> written;
  std::vector<std::vector<std::byte>> frames;
  size_t sent = 0;
  const char* error = nullptr;
};

class Caller {
 public:
  Caller(const End& end, uint64_t token) : socket_(::socket(AF_INET, SOCK_STREAM, 0)) {
    ck_assert_int_eq(start_connecting(socket_.get(), {}, end.listener()), 0);
    say(StreamHello{.token = token});
  }

  // The other end may have hung up, which is what most tests wait for.
  void say_bytes(Bytes bytes) const { ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL); }
  template <class Value>
  void say(const Value& value) const {
    say_bytes(std::as_bytes(std::span(&value, 1)));
  }
  void write(const ChunkHeader& header) const {
    say(header);
    say_bytes(std::vector(header.length, kPayload));
  }
  bool hung_up() const {
    pollfd watched{socket_.get(), POLLRDHUP};
    return ::poll(&watched, 1, 0) == 1;
  }

 private:
  Descriptor socket_;
};

TEST_EACH(stream_that_lacks_the_token_writes_nothing, 2) {
  End end(Path::Role::receiving, _i);
  const ChunkHeader header{end.region->keys[0], 0, 100, 7};
  const Caller stranger(end, end.token() + 1);
  stranger.write(header);
  end.run_until([&] { return stranger.hung_up(); });
  ck_assert(end.untouched() && end.written.empty() && end.error == nullptr);

  const Caller owner(end, end.token());
  owner.write(header);
  end.run_until([&] { return !end.written.empty(); });
  ck_assert_int_eq(std::ranges::count(end.memory, kPayload), header.length);

  // A token is good for one stream.
  const Caller second(end, end.token());
  second.write({header.key, 1000, 100, 8});
  end.run_until([&] { return second.hung_up(); });
  ck_assert_int_eq(std::ranges::count(end.memory, kPayload), header.length);
}

TEST_EACH(chunk_for_memory_that_is_not_registered_fails_the_path_and_writes_nothing, 5) {
  End end(Path::Role::receiving, 0);
  const uint64_t key = end.region->keys[0];
  const std::array<ChunkHeader, 5> headers{{{key + (uint64_t{1} << 40), 0, 8},
                                            {0, 0, 8},
                                            {key, end.memory.size() - 7, 8},
                                            {key, UINT64_MAX, 8},
                                            {key, 0, 8}}};
  // The last key was good once, and its slot has a new region.
  if (_i == 4) end.region.reset();
  const auto successor = end.transport->register_memory({.bytes = end.memory, .written_by_peer = true});
  const Caller caller(end, end.token());
  caller.write(headers[_i]);
  end.run_until([&] { return end.error != nullptr; });
  ck_assert(end.untouched() && end.written.empty());
}

TEST_EACH(nothing_is_written_after_the_fence_returns, 2) {
  End end(Path::Role::receiving, _i);
  const Caller caller(end, end.token());
  caller.say(ChunkHeader{end.region->keys[0], 0, 2000, 7});
  caller.say_bytes(std::vector(1000, kPayload));
  end.run_until([&] { return end.path->bytes_moved() >= 1000; });
  end.path->fence();
  caller.say_bytes(std::vector(1000, kPayload));
  end.run_until([&] { return caller.hung_up(); });
  ck_assert(std::ranges::count(end.memory, kPayload) == 1000 && end.written.empty());
}

TEST_EACH(chunks_of_any_length_land_whole_and_in_place, 2) {
  End from(Path::Role::sending, _i);
  End to(Path::Role::receiving, _i);
  from.path->connect(to.path->address());
  std::mt19937 dice(_i);
  std::ranges::generate(from.memory, [&] { return static_cast<std::byte>(dice()); });
  std::vector<uint32_t> posted;
  size_t offset = 0;
  // Far more chunks than either end has room for, while the receiver is polled only now and then.
  from.run_until([&] {
    const size_t length =
        std::min<size_t>(dice() % 4 == 0 ? 0 : dice() % (1U << dice() % 13), from.memory.size() - offset);
    const auto number = static_cast<uint32_t>(posted.size());
    if (offset < from.memory.size() && from.path->send_chunk({std::span(from.memory).subspan(offset, length), nullptr,
                                                              number, number, offset, to.region->keys[0]})) {
      posted.push_back(number);
      offset += length;
    }
    if (dice() % 200 == 0) to.transport->progress(to);
    return offset == from.memory.size() && from.sent == posted.size();
  });
  to.transport->poll(to);
  ck_assert(to.written == posted && to.memory == from.memory);
}

/// The share of a core that `seeming_cpu_time` reports.
std::atomic<double> seeming_share = 1;

Duration seeming_cpu_time() {
  thread_local Time last = read_clock();
  thread_local Duration used{};
  const Time now = read_clock();
  return used += std::chrono::duration_cast<Duration>((now - std::exchange(last, now)) * seeming_share.load());
}

/// Sends one chunk after another, each checked, until the condition holds. A loop over its bytes would, under a
/// sanitizer, leave gaps in the traffic that are longer than a worker's trial.
void send_until(const std::shared_ptr<Workers>& workers, const std::function<bool()>& holds) {
  End from(Path::Role::sending, workers);
  End to(Path::Role::receiving, workers);
  from.path->connect(to.path->address());
  const Time deadline = read_clock() + 120s;
  for (uint32_t number = 0; !holds(); ++number) {
    ck_assert_msg(read_clock() < deadline, "%zu workers are still active", workers->active());
    std::fill_n(from.memory.data(), from.memory.size(), static_cast<std::byte>(number));
    ck_assert(from.path->send_chunk({from.memory, nullptr, number, number, 0, to.region->keys[0]}));
    from.run_until([&] {
      to.transport->progress(to);
      return from.sent > number && to.written.size() > number;
    });
    ck_assert(std::memcmp(to.memory.data(), from.memory.data(), to.memory.size()) == 0);
  }
}

TEST(chunks_keep_moving_while_workers_lose_their_cores_and_find_them_again) {
  const auto workers = std::make_shared<Workers>(3, 300us, seeming_cpu_time);
  int changes = 0;
  seeming_share = 0.5;
  send_until(workers, [&] {
    if (workers->active() == (changes % 2 == 0 ? 0 : workers->size())) seeming_share = ++changes % 2 == 0 ? 0.5 : 1;
    return changes == 3;
  });
}

TEST(trials_grow_rare_while_no_core_stays_free_and_frequent_again_once_one_does) {
  Headcount headcount(2);
  Time now = read_clock();
  ck_assert(!headcount.on_window(0.9, now) && headcount.on_window(0.5, now) && headcount.active() == 1);
  for (int trial = 0; trial < 6; ++trial) {
    ck_assert(headcount.on_trial(1, now += headcount.pause()));
    ck_assert(headcount.on_window(0.5, now += Headcount::kWindow));
  }
  ck_assert(headcount.pause() == Headcount::kLongestPause && !headcount.on_trial(0.5, now) && headcount.active() == 1);
  ck_assert(headcount.on_trial(1, now += headcount.pause()) && headcount.active() == 2);
  ck_assert(headcount.pause() == Headcount::kShortestPause);
  ck_assert(headcount.set_most(0) && headcount.active() == 0 && !headcount.on_trial(1, now));
  ck_assert(headcount.set_most(1) && headcount.active() == 1);
}

TEST(cpus_are_divided_among_those_that_are_busy) {
  if (::unshare(CLONE_NEWNET) != 0) return (void)std::puts("SKIP: a network namespace of its own needs root");
  cpu_set_t mask{};
  sched_getaffinity(0, sizeof mask, &mask);
  const size_t cpus = CPU_COUNT(&mask);
  Time now = read_clock();
  FairShare first(now);
  FairShare second(now);
  ck_assert(first.update(true, now += 200ms) == std::max<size_t>(cpus / 2, 1));
  ck_assert(!second.update(false, now += 200ms));
  // Until it is busy again, it does not know whether the other has only paused too.
  ck_assert(cpus == 1 || !first.update(false, now));
  ck_assert(first.update(true, now += 200ms) == cpus);
}

TEST(workers_that_share_one_core_with_the_caller_stand_down) {
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
  const auto workers = std::make_shared<Workers>(4, 300us, Workers::thread_cpu_time);
  int chunks_without = 0;
  send_until(workers, [&] { return workers->active() == 0 && ++chunks_without == 20; });
}

// The worker's last look for work takes the doorbell's event. The signal may have come too late for that same look.
TEST(worker_that_was_signalled_does_not_sleep) {
  control::ControlThread thread(60s);
  ProgressLock lock;
  Shared shared{lock, thread.acceptor()};
  NicBinding binding({"lo", kLoopback}, interface_addresses());
  const Route route{{kLoopback}, -1, binding};
  Reactor reactor(Reactor::Driver::any);
  struct : PathEvents {
    void on_error(const char* /*cause*/) override {}
  } events;
  SendingStream stream(shared, route, reactor, events);

  reactor.ring_on_signal();
  reactor.signal(stream);
  reactor.gather();
  ck_assert(!reactor.rings_on_signal());
}

TEST_EACH(frames_arrive_whole_however_the_stream_is_cut_up, 2) {
  End end(Path::Role::notes, 0);
  std::mt19937 dice(_i);
  std::vector<std::vector<std::byte>> frames;
  std::vector<std::byte> wire;
  for (const size_t length : {1UL, 24UL, 5000UL, kMaxFrameBytes, 3UL, 100UL, kMaxFrameBytes - 1, 16UL}) {
    std::ranges::generate(frames.emplace_back(length), [&] { return static_cast<std::byte>(dice()); });
    wire.resize(wire.size() + sizeof(uint32_t));
    put(&wire[wire.size() - sizeof(uint32_t)], static_cast<uint32_t>(length));
    wire.insert(wire.end(), frames.back().begin(), frames.back().end());
  }
  const Caller caller(end, end.token());
  Bytes rest = wire;
  end.run_until([&] {
    const size_t piece = std::min<size_t>(dice() % (1U << dice() % 10), rest.size());
    caller.say_bytes(std::exchange(rest, rest.subspan(piece)).first(piece));
    return end.frames.size() == frames.size();
  });
  ck_assert(end.frames == frames && end.error == nullptr);

  caller.say(static_cast<uint32_t>(kMaxFrameBytes + 1));
  end.run_until([&] { return end.error != nullptr; });
}

}  // namespace
}  // namespace braid::tcp
