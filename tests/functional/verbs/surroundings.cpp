// The verbs back end beside what else a process has: NCCL's own transports, and providers with no locks.
#include "base/environment.h"
#include "functional/verbs/host.h"

namespace braid::test {
namespace {

constexpr const char* kMerges = "NCCL_NET_FORCE_MERGE";

TEST_EACH(devices_have_names_of_their_own_where_nccl_shares_its_topology, 2) {
  const bool shares = _i == 0;
  const Variables variables{{"STANDIN_NCCL", shares ? "23007" : "22809"}, {kMerges, "mlx5_0,mlx5_1:1;mlx5_10"}};
  on_host("mlx5_0; mlx5_1", variables, [&] {
    const cli::Plugin plugin(installed_plugin());
    const auto net = plugin.net(cli::kNewestAbi);
    void* context = nullptr;
    cli::require_success(net->init(&context, 0, nullptr, logger_of_nccl()), "init");
    int joined = 0;
    cli::require_success(net->make_vdevice(&joined, std::array{0, 1}), "makeVDevice");
    std::string names;
    for (const int device : {0, 1, joined}) {
      cli::Properties properties{};
      cli::require_success(net->get_properties(device, &properties, 0), "getProperties");
      names += formatted("{} ", properties.name);
    }
    names += variable(kMerges);
    expect(names == (shares ? "mlx5_0.braid mlx5_1.braid mlx5_0+mlx5_1.braid mlx5_0.braid,mlx5_1.braid:1;mlx5_10"
                            : "mlx5_0 mlx5_1 mlx5_0+mlx5_1 mlx5_0,mlx5_1:1;mlx5_10"),
           "the names and merges are {}", names);
    cli::require_success(net->finalize(context), "finalize");
  });
}

TEST(rails_and_planes_of_nccl_ib_hca_reach_nccl) {
  on_host("a; b; c; d", {{"NCCL_IB_HCA", "=a:1:3:0,b::3:1,c:1:4,d"}}, [] {
    Rank rank("");
    const auto labels_of = [&](std::initializer_list<int> members) {
      int device = *members.begin();
      if (members.size() > 1) cli::require_success(rank.net->make_vdevice(&device, members), "makeVDevice");
      const cli::Properties properties = rank.context.properties(device);
      return std::pair<int, int>(properties.rail_id, properties.plane_id);
    };
    expect(labels_of({0}) == std::pair(3, 0) && labels_of({1}) == std::pair(3, 1), "a or b lost its labels");
    expect(labels_of({2}) == std::pair(4, -1) && labels_of({3}) == std::pair(-1, -1), "c or d has other labels");
    const auto [rail, plane] = labels_of({0, 1});
    expect(rail == 3 && plane > 1, "joined NICs have rail {} and plane {}", rail, plane);
    expect(labels_of({0, 2}).first == -1 && labels_of({0, 2}).second != plane, "unlike joins have like labels");
  });
}

TEST_EACH(no_two_threads_touch_a_queue_whose_provider_has_no_locks, 2) {
  const Variables variables{{"STANDIN_ALL", "locks=0"},
                            {_i == 0 ? "IONIC_LOCKFREE" : "MLX5_SINGLE_THREADED", _i == 0 ? "all" : "1"}};
  on_host("a; b", variables, [] {
    Rank rank("");
    const Link steady(rank.context);
    Stream out(steady.out, 50'000);
    Stream in(steady.in, 50'000);
    // Each abort fences the paths that both connections use, so queue pairs come and go while this thread polls.
    for (int round = 0; round < 6; ++round) {
      const Link doomed(rank.context);
      uint32_t fenced = 0;
      {
        Stream sending(doomed.out, 70'000);
        Stream receiving(doomed.in, 70'000);
        cli::poll_until("starting", [&] { return sending.step(), receiving.step(), receiving.done() > 0; });
        fenced = senders().at(0).number;
        // With no buffer granted it would be a mere close.
        receiving.leave_request_open();
      }
      const uint64_t goal = in.done() + 100;
      run_until(out, in, "a fenced queue pair to be destroyed", [&] {
        return in.done() >= goal && std::ranges::count(senders(), fenced, &standin::QpRecord::number) == 0;
      });
    }
  });
}

}  // namespace
}  // namespace braid::test
