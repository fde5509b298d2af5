// Out of memory, descriptors or threads at any point of set-up, the plugin gives an error that names the limit. It
// neither ends the process nor hangs. TEST_EVERY_POINT=1 tries every allocation, and not a sample.
#include <sys/resource.h>
#include <unistd.h>

#include <cstdarg>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "base/descriptor.h"
#include "base/environment.h"
#include "cli/driver/children.h"
#include "functional/harness/link.h"
#include "functional/host/helpers.h"
#include "functional/plugin/scarcity.h"

namespace braid::test {
namespace {

const bool kRationed = skip_unless(!sanitized(), "a sanitizer has its own allocator and threads");

constexpr size_t kLarge = 300'000;
constexpr size_t kAtOnce = 8;

/// The words by which a warning names the limit, and whether one has.
const char* limit_words = "";
std::atomic<bool> limit_named = false;

// It allocates nothing.
void watch_log(int level, unsigned long /*flags*/, const char* /*file*/, int /*line*/, const char* format, ...) {
  std::array<char, 1024> text{};
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text.data(), text.size(), format, arguments);
  va_end(arguments);
  if (level != BRAID_NCCL_LOG_WARN) return;
  if (std::strstr(text.data(), limit_words) != nullptr) limit_named = true;
  if (!variable("TEST_SHOW_LOG").empty()) std::fprintf(stderr, "%s\n", text.data());
}

/// Two communicators of one process, used as NCCL would. It allocates nothing itself.
class Job {
 public:
  /// Returns whether every call succeeded, up to a first message.
  bool start() {
    for (End& end : ends_)
      if (net_.init(&end.context, 0, nullptr, watch_log, nullptr) != 0) return false;
    auto& [out, in] = ends_;
    if (net_.listen(in.context, 0, handle_.data(), &listener_) != 0) return false;
    for (; out.comm == nullptr || in.comm == nullptr; ::usleep(200)) {
      if (out.comm == nullptr && net_.connect(out.context, 0, handle_.data(), &out.comm, nullptr) != 0) return false;
      if (in.comm == nullptr && net_.accept(listener_, &in.comm, nullptr) != 0) return false;
    }
    for (End& end : ends_)
      if (net_.reg_mr(end.comm, end.pages.bytes().data(), kLarge, BRAID_NCCL_PTR_HOST, &end.region) != 0) return false;
    return move_message();
  }

  /// As on abort, whatever the calls return.
  void end() {
    for (End& end : ends_)
      if (end.region != nullptr) net_.dereg_mr(end.comm, end.region);
    net_.close_send(ends_[0].comm);
    net_.close_recv(ends_[1].comm);
    net_.close_listen(listener_);
    for (End& end : ends_) net_.finalize(end.context);
  }

 private:
  struct End {
    cli::Pages pages{kLarge};
    void* context = nullptr;
    void* comm = nullptr;
    void* region = nullptr;
    void* request = nullptr;
    int done = 0;
  };

  // The paths for large messages are made on first use.
  bool move_message() {
    auto& [out, in] = ends_;
    void* room = in.pages.bytes().data();
    size_t size = kLarge;
    int tag = 0;
    cli::fill_pattern(out.pages.bytes(), 1);
    for (; out.done == 0 || in.done == 0; ::usleep(200)) {
      if (in.request == nullptr && net_.irecv(in.comm, 1, &room, &size, &tag, &in.region, nullptr, &in.request) != 0)
        return false;
      if (out.request == nullptr &&
          net_.isend(out.comm, out.pages.bytes().data(), size, tag, out.region, nullptr, &out.request) != 0)
        return false;
      for (End& end : ends_)
        if (end.request != nullptr && end.done == 0 && net_.test(end.request, &end.done, nullptr) != 0) return false;
    }
    expect(!cli::first_wrong(in.pages.bytes(), 1), "a byte is wrong");
    return true;
  }

  cli::Plugin plugin_{installed_plugin()};
  const braid_net_v12& net_ = table();
  std::array<End, 2> ends_;
  cli::Handle handle_{};
  void* listener_ = nullptr;
};

struct Shortage {
  const char* words;
  /// Lets the job have so much more than it has now.
  std::function<void(uint64_t room)> impose;
  std::function<void()> lift;
};

Shortage shortage_of(Ration& ration, const char* words, bool lasts) {
  return {words,
          [&ration, lasts](uint64_t room) {
            ration.last_refused = lasts ? UINT64_MAX : ration.asked + room;
            ration.first_refused = ration.asked + room;
          },
          [&ration] { ration.lift(); }};
}

Shortage shortage_under(int resource, const char* words, uint64_t (*in_use)()) {
  const auto set = [resource](rlim_t most) {
    rlimit limit{};
    ::getrlimit(resource, &limit);
    limit.rlim_cur = std::min(most, limit.rlim_max);
    // braid would raise a soft limit on descriptors.
    if (resource == RLIMIT_NOFILE) limit.rlim_max = limit.rlim_cur;
    ::setrlimit(resource, &limit);
  };
  return {words, [=](uint64_t room) { set(in_use() + room); }, [=] { set(RLIM_INFINITY); }};
}

/// Runs the job with each amount of room. Returns how many of them did not start.
size_t sweep(const Shortage& shortage, const std::vector<uint64_t>& rooms) {
  const cli::Shared<std::atomic<size_t>> refused;
  const auto attempt = [&](uint64_t room) {
    Job job;
    limit_words = shortage.words;
    shortage.impose(room);
    const bool started = job.start();
    job.end();
    shortage.lift();
    expect(started || limit_named, "no warning names `{}`", shortage.words);
    *refused += started ? 0 : 1;
  };
  const auto outcomes = cli::run_side_by_side(kAtOnce, [&](size_t first) {
    for (size_t at = first; at < rooms.size(); at += kAtOnce) {
      const cli::Outcome outcome = cli::run_child(30s, [&] { attempt(rooms[at]); });
      if (outcome.status != cli::Status::pass)
        return cli::Outcome{outcome.status, formatted("with room for {}: {}", rooms[at], outcome.detail)};
    }
    return cli::Outcome{cli::Status::pass, ""};
  });
  for (const cli::Outcome& outcome : outcomes)
    ck_assert_msg(outcome.status == cli::Status::pass, "%s", outcome.detail.c_str());
  report(formatted("{}: {} of {} jobs were refused", shortage.words, refused->load(), rooms.size()));
  return *refused;
}

std::vector<uint64_t> up_to(uint64_t end, uint64_t step) {
  std::vector<uint64_t> rooms;
  for (uint64_t room = 0; room < end; room += step) rooms.push_back(room);
  return rooms;
}

/// How many requests the job makes when it gets them all.
uint64_t needs_of(Ration& ration) {
  const cli::Shared<uint64_t> needs;
  run_alone([&] {
    Job job;
    const uint64_t before = ration.asked;
    expect(job.start(), "the job does not start even with no shortage");
    job.end();
    *needs = ration.asked - before;
  });
  return *needs;
}

/// A back end, its module, and the settings of its stand-in.
struct Network {
  const char* backend;
  const char* module;
  Variables variables;
};
constexpr int kNetworks = 4;
constexpr int kTcp = 0;

/// Returns false if the back end was not built.
bool use(int number, const Scratch& scratch) {
  const std::string standins = formatted("{}/tests/standin", variable("TEST_BUILDDIR"));
  const std::string providers = standins + "/ofi/.libs";
  const std::array<Network, kNetworks> networks{{
      {"tcp", "tcp", {}},
      {"ib", "ib", {{"NCCL_IBVERBS_LIB", standins + "/verbs/.libs/libverbs.so"}, {"STANDIN_NICS", "lo dmabuf=1"}}},
      {"cxi", "ofi", {{"FI_PROVIDER_PATH", providers}, {"STANDIN_CXI", "lo profile=1.22"}}},
      {"efa", "ofi", {{"FI_PROVIDER_PATH", providers}, {"STANDIN_EFA", "lo profile=read"}}},
  }};
  const Network& network = networks[number];
  export_all(network.variables);
  export_all({{"NCCL_SOCKET_IFNAME", "lo"},
              {"BRAID_BACKEND", network.backend},
              {"BRAID_NICS", "lo"},
              {"BRAID_WORKERS", "2"},
              {"BRAID_PATH_TIMEOUT", "300ms"},
              {"BRAID_TRACE", scratch.root()}});
  const bool built =
      std::filesystem::exists(formatted("{}/lib/libbraid-{}.so", variable("TEST_PREFIX"), network.module));
  if (!built) std::fprintf(stderr, "SKIP: the back end %s is not built\n", network.backend);
  return built;
}

TEST_EACH(allocation_that_fails_is_an_error_that_names_the_limit, 2 * kNetworks) {
  const Scratch scratch;
  if (!use(_i % kNetworks, scratch)) return;
  const uint64_t needs = needs_of(allocations());
  const uint64_t step = variable("TEST_EVERY_POINT") == "1" ? 1 : needs / 60 + 1;
  ck_assert_uint_gt(sweep(shortage_of(allocations(), "ulimit -v", _i < kNetworks), up_to(needs, step)), 0);
}

TEST_EACH(thread_that_cannot_start_is_an_error_that_names_the_limit, kNetworks) {
  const Scratch scratch;
  if (!use(_i, scratch)) return;
  ck_assert_uint_gt(sweep(shortage_of(threads(), "ulimit -u", true), up_to(needs_of(threads()), 1)), 0);
}

TEST(lack_of_descriptors_is_an_error_that_names_the_limit) {
  const Scratch scratch;
  use(kTcp, scratch);
  const auto lowest_free = [] { return static_cast<uint64_t>(Descriptor(::dup(0)).get()); };
  const std::vector<uint64_t> rooms = up_to(100, 1);
  const size_t refused = sweep(shortage_under(RLIMIT_NOFILE, "ulimit -n", lowest_free), rooms);
  ck_assert(refused > 0 && refused < rooms.size());
}

TEST(lack_of_address_space_is_an_error_that_names_the_limit) {
  const Scratch scratch;
  use(kTcp, scratch);
  const auto mapped = [] {
    uint64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    return pages * ::sysconf(_SC_PAGESIZE);
  };
  const std::vector<uint64_t> rooms = up_to(300 << 20, variable("TEST_EVERY_POINT") == "1" ? 256 << 10 : 5 << 20);
  const size_t refused = sweep(shortage_under(RLIMIT_AS, "ulimit -v", mapped), rooms);
  ck_assert(refused > 0 && refused < rooms.size());
}

}  // namespace
}  // namespace braid::test
