// What braid tunes by itself: the built-in tuner's choices, and what the installed libraries show NCCL.
#include "tuner/builtin.h"

#include <fstream>
#include <random>

#include "functional/host/helpers.h"
#include "functional/tuner/communicator.h"

namespace braid::test {
namespace {

using namespace tuner;

constexpr Cells kRingAndTree =
    cells_for(kRing, kLl) | cells_for(kRing, kSimple) | cells_for(kTree, kLl) | cells_for(kTree, kSimple);
constexpr Cells kRingOnly = kRingAndTree & cells_for(kRing, kAny);
constexpr Cells kRingAndPat = kRingOnly | cells_for(kPat, kSimple);

Choice cheapest(const TunedCommunicator::Costs& costs, int channels) {
  const auto cell = static_cast<int>(
      std::ranges::min_element(costs, {}, [](float cost) { return std::pair(cost < 0, cost); }) - costs.begin());
  return {cell / 3, cell % 3, channels};
}

/// NCCL's own model prefers the ring and LL, but PAT for the smallest.
Choice chosen(size_t ranks, int collective, size_t bytes, Cells usable) {
  TunedCommunicator::Costs costs = TunedCommunicator::costs_for(usable);
  for (const int protocol : {kLl, kSimple}) costs[3 * kTree + protocol] *= 100;
  costs[3 * kPat + kSimple] *= bytes < 1024 ? 0.01F : 1;
  const int channels = Builtin(ranks, ranks).choose(collective, bytes, costs, 3);
  return cheapest(costs, channels);
}

TEST(builtin_tuner_trades_hops_and_messages_for_bytes) {
  ck_assert((chosen(2, kAllReduce, 32 << 10, kRingAndTree) == Choice{kRing, kLl, 1}));
  ck_assert((chosen(2, kAllReduce, 64 << 10, kRingAndTree) == Choice{kRing, kSimple, 1}));
  ck_assert((chosen(2, kAllReduce, 512 << 10, kRingAndTree) == Choice{kRing, kSimple, 4}));
  ck_assert((chosen(8, kAllReduce, 1 << 10, kRingAndTree) == Choice{kTree, kLl, 1}));
  ck_assert((chosen(8, kAllReduce, 256 << 10, kRingAndTree) == Choice{kTree, kSimple, 2}));
  ck_assert((chosen(8, kAllReduce, 4 << 20, kRingAndTree) == Choice{kRing, kSimple, 2}));
  ck_assert((chosen(8, kAllReduce, 1 << 30, kRingAndTree) == Choice{kRing, kSimple, 0}));
  ck_assert((chosen(8, kAllGather, 128 << 10, kRingAndPat) == Choice{kPat, kSimple, 1}));
  ck_assert((chosen(2, kAllGather, 1 << 20, kRingAndPat) == Choice{kRing, kSimple, 0}));
  ck_assert((chosen(4, kAllGather, 8, kRingAndPat) == Choice{kRing, kLl, 1}));
  ck_assert((chosen(2, kBroadcast, 64 << 10, kRingOnly) == Choice{kRing, kSimple, 4}));
}

TEST_EACH(builtin_tuner_allows_nothing_that_was_ruled_out_and_always_leaves_a_choice, 2) {
  std::mt19937 dice(_i);
  for (int draw = 0; draw < 10000; ++draw) {
    const auto half = static_cast<Cells>(dice() & cells_for(kAny, kAny));
    const auto usable = static_cast<Cells>(half & dice());
    const Choice choice =
        chosen(2 + dice() % 4096, static_cast<int>(dice() % 5), uint64_t{dice()} >> dice() % 32, usable);
    ck_assert(usable == 0 || (choice.cells() & usable) != 0);
    ck_assert(choice.channels >= 0 && choice.channels <= INT8_MAX);
  }
}

/// The installed net plugin, started by the stand-in for NCCL.
class UnderNccl {
 public:
  explicit UnderNccl(const std::string& setting = {}, bool asked_for_tuner_first = false) {
    ck_assert(!asked_for_tuner_first || !has_tuner());
    setenv("STANDIN_NCCL", "22809", 1);
    setenv("BRAID_BACKEND", "tcp", 1);
    setenv("BRAID_NICS", "lo", 1);
    if (const size_t at = setting.find('='); at != std::string::npos)
      setenv(setting.substr(0, at).c_str(), setting.substr(at + 1).c_str(), 1);
    const auto logger = reinterpret_cast<braid_nccl_logger>(::dlsym(caller_, "standin_logger"));
    ck_assert_int_eq(net.init(&context, 1, nullptr, logger, nullptr), BRAID_NCCL_SUCCESS);
  }
  UnderNccl(const UnderNccl&) = delete;
  ~UnderNccl() {
    net.finalize(context);
    ::dlclose(library_);
    ::dlclose(caller_);
  }

  bool has_tuner() const { return ::dlsym(library_, "ncclTunerPlugin_v5") != nullptr; }
  std::vector<braid_net_properties_v12> devices() const {
    int count = 0;
    net.devices(&count);
    std::vector<braid_net_properties_v12> all(count);
    for (int number = 0; number < count; ++number) net.get_properties(number, &all[number]);
    return all;
  }

 private:
  void* caller_ =
      ::dlopen(formatted("{}/tests/standin/.libs/libcaller.so", std::getenv("TEST_BUILDDIR")).c_str(), RTLD_NOW);
  void* library_ = ::dlopen(formatted("{}/lib/libnccl-net-braid.so", std::getenv("TEST_PREFIX")).c_str(), RTLD_NOW);

 public:
  const braid_net_v12& net = *static_cast<const braid_net_v12*>(::dlsym(library_, "ncclNetPlugin_v12"));
  void* context = nullptr;
};

TEST(on_tcp_nccl_gets_a_tuner_a_latency_and_a_lane_that_it_can_neither_merge_nor_count_as_local) {
  const UnderNccl nccl;
  const auto devices = nccl.devices();
  ck_assert(nccl.has_tuner() && devices.size() == 2);
  expect_text(devices[1].name, "lo.lane1");
  ck_assert(devices[0].latency == 20 && devices[1].latency == 20);
  ck_assert(devices[1].speed == devices[0].speed - 1 && devices[1].guid != devices[0].guid);
  expect_text(std::getenv("NCCL_P2P_NET_CHUNKSIZE"), "262144");
  decltype(devices[0].members) both{2, {0, 1}};
  int merged = 0;
  ck_assert_int_eq(nccl.net.make_vdevice(&merged, &both), BRAID_NCCL_INVALID_USAGE);
}

constexpr const char* kDepartures[] = {"BRAID_TUNE=0",           "NCCL_NET=Socket",    "NCCL_TUNER_PLUGIN=none",
                                       "NCCL_TUNER_PLUGIN=site", "STANDIN_NCCL=22605", "STANDIN_NCCL=22705"};

TEST_EACH(job_that_tunes_for_itself_or_whose_nccl_would_unload_braid_gets_none_of_that, std::size(kDepartures)) {
  const UnderNccl nccl(kDepartures[_i]);
  const auto devices = nccl.devices();
  ck_assert(!nccl.has_tuner() && devices.size() == 1 && devices[0].latency == 0);
  ck_assert((std::getenv("NCCL_P2P_NET_CHUNKSIZE") == nullptr) == (_i < 2));
}

TEST(nccl_that_has_looked_for_a_tuner_too_early_gets_no_lane) {
  const UnderNccl nccl({}, true);
  ck_assert(!nccl.has_tuner() && nccl.devices().size() == 1);
}

TEST(jobs_own_chunk_size_stays) {
  const UnderNccl nccl("NCCL_P2P_NET_CHUNKSIZE=65536");
  expect_text(std::getenv("NCCL_P2P_NET_CHUNKSIZE"), "65536");
}

Choice asked(TunedCommunicator& communicator, size_t bytes) {
  const int channels = communicator.ask({kAllReduce, bytes, 1, false}, kRingOnly).channels;
  return cheapest(communicator.costs, channels);
}

TEST_EACH(builtin_tuner_leaves_one_host_alone_under_each_table, 3) {
  const UnderNccl nccl;
  TunedCommunicator two_hosts(3 + _i, 2, 2, "libnccl-net-braid.so");
  TunedCommunicator one_host(3 + _i, 1, 2, "libnccl-net-braid.so");
  ck_assert((asked(two_hosts, 64 << 10) == Choice{kRing, kSimple, 1}));
  ck_assert((asked(one_host, 64 << 10) == Choice{kRing, kLl, 0}));
}

TEST(builtin_tuner_leaves_a_communicator_on_another_network_alone) {
  const UnderNccl nccl;
  TunedCommunicator other(5, 2, 2, "libnccl-net-braid.so", 2);
  ck_assert((asked(other, 64 << 10) == Choice{kRing, kLl, 0}));
}

TEST(jobs_own_number_of_channels_stays) {
  const UnderNccl nccl("NCCL_MIN_NCHANNELS=8");
  TunedCommunicator communicator(5, 2, 2, "libnccl-net-braid.so");
  ck_assert((asked(communicator, 64 << 10) == Choice{kRing, kSimple, 0}));
}

TEST(rules_win_and_the_builtin_tuner_chooses_the_rest) {
  const Scratch scratch;
  std::ofstream(scratch.path("rules")) << "allreduce,64K,64K,ring,ll,3,*,*\nallreduce,512K,512K,ring,ll,*,*,*\n";
  setenv("NCCL_TUNER_CONFIG_FILE", scratch.path("rules").c_str(), 1);
  const UnderNccl nccl("NCCL_TUNER_PLUGIN=braid");
  TunedCommunicator communicator(5, 2, 2);
  ck_assert((asked(communicator, 64 << 10) == Choice{kRing, kLl, 3}));
  ck_assert((asked(communicator, 512 << 10) == Choice{kRing, kLl, 4}));
  ck_assert((asked(communicator, 128 << 10) == Choice{kRing, kSimple, 1}));
}

}  // namespace
}  // namespace braid::test
