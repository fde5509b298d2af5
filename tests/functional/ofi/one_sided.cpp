// The one-sided tables with GPU memory, and when they are offered.
#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/bytes.h"
#include "cli/driver/gin_rank.h"
#include "functional/host/helpers.h"
#include "functional/ofi/host.h"

namespace braid::test {
namespace {

constexpr int kGpu = 3;

Variables on_tcp() { return {{"BRAID_BACKEND", "tcp"}, {"NCCL_SOCKET_IFNAME", "lo"}, {"BRAID_GIN", "1"}}; }

struct GpuWindow {
  GpuWindow(const cli::GinRank& rank, size_t size, uint64_t flags = 0)
      : memory(size, kGpu), window(rank, memory.addresses(), BRAID_NCCL_PTR_CUDA, flags) {}

  fake::DeviceMemory memory;
  cli::GinWindow window;
};

struct Alone {
  Alone() { cli::require_success(gin->init(), "init"); }
  ~Alone() { gin->finalize(); }
  Alone(const Alone&) = delete;
  Alone& operator=(const Alone&) = delete;

  Rank net{""};
  std::unique_ptr<cli::Gin> gin = net.plugin.gin(cli::kGinSymbols.back());
};

void put_and_get() {
  constexpr size_t kBytes = 3 * kGpuBytes + 100;
  const Alone alone;
  cli::GinRank rank(*alone.gin, 0, nullptr, 0);
  const GpuWindow source(rank, kBytes);
  const GpuWindow target(rank, kBytes);
  const GpuWindow signals(rank, 4096);
  const cli::Pages seen(4096);
  const cli::GinWindow on_host(rank, seen.bytes());
  auto* count = reinterpret_cast<uint64_t*>(seen.bytes().data());

  for (uint64_t round = 1; round <= 3; ++round) {
    cli::fill_pattern(source.memory.contents(), round);
    rank.put({0, source.window.at(0), target.window.at(0), kBytes, signals.window.at(8), 10});
    rank.put({.signal = on_host.at(0)});
    cli::poll_until("waiting for a signal", [&] { return rank.poll(), std::atomic_ref(*count).load() == round; });
    expect(!cli::first_wrong(target.memory.contents(), round), "the GPU had stale bytes when the signal showed");
    Bytes word = signals.memory.contents().subspan(8);
    expect(take<uint64_t>(word) == 10 * round, "the GPU's signal is wrong");
    rank.finish();

    cli::poison(source.memory.contents());
    rank.get({0, target.window.at(0), source.window.at(0), kBytes});
    rank.finish();
    expect(!cli::first_wrong(source.memory.contents(), round), "the GPU had stale bytes when the get was done");
  }
}

TEST_EACH(nic_that_reaches_the_gpu_writes_windows_itself, kFabrics.size()) {
  run_alone_with(on_fabric(kFabrics[_i], "a", {{"BRAID_GIN", "1"}}), [&] {
    load_runtime(_i % 2 == 1);
    put_and_get();
    expect_no_warning();
    expect(std::ranges::count(fake::regions(), fake::RegionRecord::device, &fake::RegionRecord::kind) > 0,
           "GPU memory was staged");
  });
}

TEST_EACH(tcp_stages_windows_through_the_host, 2) {
  run_alone_with(on_tcp(), [&] {
    load_runtime(_i == 1);
    put_and_get();
    expect_no_warning();
  });
}

// The test breaks the flag's promise, as only that shows whether the word is read.
TEST_EACH(signal_is_read_again_unless_nccl_says_that_it_is_never_reset, 2) {
  run_alone_with(on_tcp(), [&] {
    load_runtime(false);
    const Alone alone;
    cli::GinRank rank(*alone.gin, 0, nullptr, 0);
    const GpuWindow signals(rank, 4096, _i == 0 ? 1 : 1 | BRAID_GIN_NEVER_RESET);
    const cli::Pages seen(4096);
    const cli::GinWindow on_host(rank, seen.bytes());
    auto* count = reinterpret_cast<uint64_t*>(seen.bytes().data());
    for (uint64_t round = 1; round <= 2; ++round) {
      put(signals.memory.contents().data(), 100 * round);
      rank.put({.signal = signals.window.at(0)});
      rank.put({.signal = on_host.at(0)});
      cli::poll_until("waiting for a signal", [&] { return rank.poll(), std::atomic_ref(*count).load() == round; });
      rank.finish();
    }
    Bytes word = signals.memory.contents();
    expect(take<uint64_t>(word) == (_i == 0 ? 201 : 102), "the GPU's signal is wrong");
  });
}

/// A sanitizer starts others.
size_t threads() {
  size_t count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    count += name.starts_with("braid-") ? 1 : 0;
  }
  return count;
}

braid_nccl_logger nccl_logger() {
  void* nccl = ::dlopen(built(".libs/libcaller.so").c_str(), RTLD_NOW);
  expect(nccl != nullptr, "cannot load the stand-in for NCCL");
  return reinterpret_cast<braid_nccl_logger>(::dlsym(nccl, "standin_logger"));
}

Variables under_nccl(const char* version, Variables more) {
  more.insert({{"STANDIN_NCCL", version}, {"BRAID_BACKEND", "tcp"}, {"BRAID_NICS", "lo"}});
  return more;
}

TEST(tables_are_offered_only_where_they_displace_nothing_and_cost_no_thread) {
  const Scratch scratch;
  const auto host_with = [&](const char* name, const char* device, const char* driver = nullptr) {
    const std::filesystem::path made = scratch.path(formatted("{}/class/{}/device", name, device));
    std::filesystem::create_directories(made);
    if (driver != nullptr) std::filesystem::create_symlink(driver, made / "driver");
    return Variables{{"SYSFS_PATH", scratch.path(name)}};
  };
  const Variables ethernet = host_with("ethernet", "net/eth0");
  const Variables verbs = host_with("verbs", "infiniband/mlx5_0", "mlx5_core");
  const std::tuple<const char*, Variables, int> cases[] = {{"22809", verbs, 1},
                                                           {"22809", {{"STANDIN_GPU", "rdma=0"}}, 0},
                                                           {"22809", {{"BRAID_GIN", "0"}}, 0},
                                                           {"0", {}, 0},
                                                           {"22902", verbs, 0},
                                                           {"23007", ethernet, 1},
                                                           {"23203", ethernet, 0},
                                                           {"23203", host_with("efa", "infiniband/efa_0", "efa"), 1},
                                                           {"23203", host_with("slingshot", "cxi/cxi0"), 1},
                                                           {"23203", {{"BRAID_GIN", "1"}}, 1}};
  for (const auto& one : cases) {
    run_alone_with(under_nccl(std::get<0>(one), std::get<1>(one)), [&] {
      load_runtime(false);
      const cli::Plugin plugin(installed_plugin());
      const auto& gin = table<braid_gin_v13>("ncclGinPlugin_v13");
      void* context = nullptr;
      int devices = -1;
      expect(gin.init(&context, 1, nccl_logger()) == 0 && gin.devices(&devices) == 0, "init failed");
      expect(devices == std::get<2>(one), "NCCL {} is offered {} devices", std::get<0>(one), devices);
      expect(threads() == 0, "a thread was started");
      expect(gin.finalize(context) == 0 && gin.finalize(&devices) == 0, "finalize failed");
    });
  }
}

// NCCL 2.29.7 has a context only for its first communicator, 2.30.4 asks for errors with one of its own, and on abort
// neither destroys its queues.
TEST(groups_without_a_context_fail_alone_and_closing_frees_their_queues) {
  run_alone_with(on_tcp(), [] {
    const Alone alone;
    const auto& gin = table<braid_gin_v13>("ncclGinPlugin_v13");
    std::array<void*, 2> groups{};
    std::array<void*, 2> queues{};
    for (size_t i = 0; i < 2; ++i) {
      cli::Handle handle{};
      void* handles = handle.data();
      void* listener = nullptr;
      braid_gin_config_v13 config{.queues = 1};
      expect(gin.listen(nullptr, 0, handles, &listener) == 0 &&
                 gin.connect(nullptr, &handles, 1, 0, listener, &groups[i]) == 0 && gin.close_listen(listener) == 0 &&
                 gin.create_context(groups[i], &config, &queues[i], nullptr) == 0,
             "a call failed");
    }
    const cli::Pages memory(64);
    void* window = nullptr;
    void* request = nullptr;
    gin.reg_mr_sym(groups[0], memory.bytes().data(), 64, BRAID_NCCL_PTR_HOST, 0, &window, &request);
    gin.iput(queues[0], 0, 0, window, 8, 64, window, 0, &request);
    cli::poll_until("waiting for the error", [&] { return gin.progress(queues[0]) != 0; });
    const auto failed = [&](void* asked) {
      bool answer = true;
      return gin.query_last_error(asked, &answer) != 0 || answer;
    };
    expect(failed(queues[0]) && !failed(queues[1]) && !failed(groups.data()), "the wrong groups have failed");
    expect(threads() > 0, "no thread was started, so their end would show nothing");
    for (void* group : groups) gin.close_coll(group);
    cli::poll_until("waiting for the threads to end", [] { return threads() == 0; });
  });
}

// NCCL 2.30 keeps the library open for these tables while it closes it for the net.
TEST_EACH(joined_devices_are_forgotten_when_nccl_forgets_them, 2) {
  Variables settings = _i == 0 ? Variables() : Variables{{"NCCL_NET_PLUGIN_REF_COUNT", "1"}};
  settings.insert(settings.end(), {"BRAID_TUNE", "0"});
  run_alone_with(under_nccl("23004", settings), [&] {
    const cli::Plugin plugin(installed_plugin());
    const braid_net_v12& net = table();
    void* context = nullptr;
    braid_net_members_v12 members{.count = 1};
    int number = 0;
    expect(net.init(&context, 1, nullptr, nccl_logger(), nullptr) == 0 && net.make_vdevice(&number, &members) == 0 &&
               net.finalize(context) == 0 && net.init(&context, 2, nullptr, nccl_logger(), nullptr) == 0 &&
               net.devices(&number) == 0 && net.finalize(context) == 0,
           "a call failed");
    expect(number == 1 + _i, "there are {} devices", number);
  });
}

}  // namespace
}  // namespace braid::test
