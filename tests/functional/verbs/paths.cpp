// How RC paths are set up, and what they do when the network changes.
#include <list>
#include <set>

#include "functional/verbs/host.h"

namespace braid::test {
namespace {

using standin::QpRecord;

constexpr size_t kLarge = 1 << 20;

QpRecord other_end(const QpRecord& pair) {
  return pairs_where([&](const QpRecord& other) {
           return other.number == pair.attr.dest_qp_num && other.attr.dest_qp_num == pair.number;
         })
      .at(0);
}

/// Moves large messages until at least this many paths have carried chunks, and shows both ends of each.
void for_each_path(cli::Context& context, size_t paths, const std::function<void(const QpRecord&)>& look) {
  const Link link(context);
  wait_for("chunks on every path", [&] { return link.move(kLarge, 8), senders().size() >= paths; });
  for (const QpRecord& pair : senders()) {
    look(pair);
    look(other_end(pair));
  }
}

TEST(chunks_spread_over_queue_pairs_with_labels_of_their_own) {
  on_host("a gids=-,-,-,10.0.0.1; b gids=fe80::2,10.0.0.2", {{"BRAID_CHUNK_SIZE", "128K"}}, [] {
    Rank rank("");
    std::set<uint32_t> ports;
    for_each_path(rank.context, 8, [&](const QpRecord& pair) {
      const ibv_global_route& route = pair.attr.ah_attr.grh;
      expect(route.flow_label != 0 && route.sgid_index == (pair.device == "a" ? 3 : 1), "a wrong label or GID index");
      expect(pair.writes == 0, "a write was split on RoCE");
      ports.insert(ibv_flow_label_to_udp_sport(route.flow_label));
    });
    expect(ports.size() == 8, "the paths have {} UDP ports", ports.size());
    for (const QpRecord& pair : standin::queue_pairs())
      expect(pair.too_early == 0, "a packet came before its queue pair was ready");
    expect_no_warning();
  });
}

TEST(job_script_s_settings_reach_the_nic) {
  const Variables script{{"NCCL_IB_TIMEOUT", "22"},
                         {"NCCL_IB_RETRY_CNT", "3"},
                         {"NCCL_IB_PKEY", "1"},
                         {"NCCL_IB_QPS_PER_CONNECTION", "9"},
                         {"BRAID_CHUNK_SIZE", "128K"},
                         {"NCCL_IB_SL", "5"},
                         {"NCCL_IB_TC", "106"},
                         {"NCCL_IB_FIFO_TC", "192"},
                         {"NCCL_IB_PCI_RELAXED_ORDERING", "0"},
                         {"NCCL_IB_ADAPTIVE_ROUTING", "1"},
                         {"NCCL_IB_ECE_ENABLE", "0"}};
  on_host("a ece=3; b ece=3", script, [] {
    Rank rank("");
    cli::Context classed(*rank.net, 40);
    int ends = 0;
    for_each_path(classed, 9, [&](const QpRecord& pair) {
      const ibv_qp_attr& set = pair.attr;
      expect(set.timeout == 22 && set.retry_cnt == 3 && set.pkey_index == 1, "a wrong timeout, retry count or key");
      expect(set.ah_attr.sl == 5 && set.ah_attr.grh.traffic_class == 106, "the communicator's class won");
      expect(pair.writes == pair.immediates && pair.ece == 0, "adaptive routing is off, or ECE on");
      ++ends;
    });
    expect(ends == 18, "there are {} ends of paths", ends);
    for (const QpRecord& pair :
         pairs_where([](const QpRecord& each) { return each.inlined > 0 && each.immediates == 0; }))
      expect(pair.attr.ah_attr.grh.traffic_class == 192, "grants have class {}", pair.attr.ah_attr.grh.traffic_class);
    for (const standin::RegionRecord& region : standin::regions())
      expect((region.access & IBV_ACCESS_RELAXED_ORDERING) == 0, "ordering is relaxed");
  });
}

TEST(defaults_follow_the_communicator_and_the_path_timeout) {
  on_host("a ece=6; b ece=3", {{"BRAID_PATH_TIMEOUT", "16s"}}, [] {
    Rank rank("");
    cli::Context classed(*rank.net, 3);
    for_each_path(classed, 1, [](const QpRecord& pair) {
      expect(pair.attr.ah_attr.sl == 3 && pair.attr.ah_attr.grh.traffic_class == 3, "the class was not applied");
      expect(pair.attr.timeout == 19 && pair.attr.retry_cnt == 7, "the timeout is {}", pair.attr.timeout);
      expect(pair.ece == 2, "ECE came to {}, not to the options that both ends have", pair.ece);
    });
    for (const standin::RegionRecord& region : standin::regions()) {
      const bool payload = region.length == Stream::kDepth * kLarge;
      expect(((region.access & IBV_ACCESS_RELAXED_ORDERING) != 0) == payload, "only payload may be relaxed");
    }
    const auto mailboxes = pairs_where([](const QpRecord& pair) { return pair.writes > 0; });
    expect(mailboxes.size() == 2, "there are {} mailboxes", mailboxes.size());
    for (const QpRecord& pair : mailboxes)
      expect(pair.inlined > 0 && pair.immediates == 0, "grants are not inline writes");
  });
}

TEST(on_infiniband_only_large_chunks_are_split_and_sizes_still_arrive) {
  on_host("a link=ib; b link=ib", {{"BRAID_EAGER_SIZE", "0"}}, [] {
    Rank rank("");
    const Link link(rank.context);
    const cli::Buffer source(*link.out.comm, kLarge);
    const cli::Buffer sink(*link.in.comm, kLarge);
    uint64_t splits = 0;
    for (const size_t size : {0, 1, 7, 8192, 8193, 7, 131073, 1'000'001}) {
      cli::fill_pattern(source.bytes().first(size), size);
      const cli::Part room = sink.registration.part(sink.bytes());
      void* receive = nullptr;
      void* send = nullptr;
      cli::poll_until("irecv", [&] { return (receive = link.in.comm->irecv({&room, 1})) != nullptr; });
      cli::poll_until("isend", [&] {
        return (send = link.out.comm->isend(source.registration.part(source.bytes().first(size)))) != nullptr;
      });
      int got = -1;
      cli::poll_until("sending", [&] { return link.out.comm->test(send, {}); });
      cli::poll_until("receiving", [&] { return link.in.comm->test(receive, {&got, 1}); });
      expect(static_cast<size_t>(got) == size && !cli::first_wrong(sink.bytes().first(size), size),
             "{} bytes came as {}, or wrong", size, got);
      const uint64_t before = std::exchange(splits, 0);
      for (const QpRecord& pair : senders()) splits += pair.writes;
      expect(splits - before == (size > 8192 || size == 7 ? 1 : 0), "{} bytes caused {} splits", size, splits - before);
    }
    for (const QpRecord& pair : senders()) expect(pair.attr.ah_attr.is_global == 0, "a local path has a global header");
  });
}

TEST(unequal_mtus_come_to_the_lower_with_one_warning_at_each_end) {
  on_host("a mtu=1024; b", {}, [] {
    Rank rank("");
    for_each_path(rank.context, 1,
                  [](const QpRecord& pair) { expect(pair.attr.path_mtu == IBV_MTU_1024, "a wrong MTU"); });
    expect_warnings_with({"MTU", "/a ", "/b ", "4096", "use 1024"}, 2);
  });
}

TEST(nics_are_paired_by_subnet_and_not_by_order) {
  const char* nics = "a0 gids=10.0.0.1 net=x; a1 gids=10.0.1.1 net=y; b0 gids=10.0.1.2 net=y; b1 gids=10.0.0.2 net=x";
  on_host(nics, {}, [] {
    Rank rank("a0+a1,b0+b1");
    const Link link(rank.context);
    // Traffic does not wait for a rail that is late to come up.
    wait_for("chunks on both rails", [&] { return link.move(kLarge, 4), is_sending("a0") && is_sending("a1"); });
    std::set<std::string> used;
    for (const QpRecord& pair : senders()) used.insert({pair.device, other_end(pair).device});
    expect(used.size() == 4, "{} NICs carried chunks", used.size());
    expect_no_warning();
  });
}

void expect_connect_to_fail(Rank& rank, std::initializer_list<std::string_view> words) {
  cli::Listener listener(rank.context, 1);
  void* comm = nullptr;
  void* device_handle = nullptr;
  int got = 0;
  cli::poll_until("connecting", [&] {
    got = rank.net->connect(rank.context.raw, 0, &rank.context.config, listener.handle.data(), &comm, &device_handle);
    return got != 0 || comm != nullptr;
  });
  expect(got != 0, "connect succeeded");
  expect_warnings_with(words);
}

TEST(nics_that_cannot_reach_each_other_are_named_with_their_addresses) {
  const Variables quick{{"BRAID_PATH_TIMEOUT", "200ms"}, {"BRAID_PEER_TIMEOUT", "3s"}};
  on_host("a gids=10.0.0.1 net=x; b gids=10.0.1.2 net=y", quick, [] {
    Rank rank("");
    expect_connect_to_fail(rank, {"/a ", "/b: ", "a 10.0.0.1 to b 10.0.1.2", "check those NICs"});
  });
}

TEST(infiniband_and_roce_work_side_by_side_but_are_not_joined) {
  on_host("a link=ib; b; c link=ib; d", {}, [] {
    Rank rank("");
    int device = -1;
    expect(rank.net->make_vdevice(&device, std::array{0, 1}) == BRAID_NCCL_INVALID_USAGE, "the merge was not declined");
    cli::require_success(rank.net->make_vdevice(&device, std::array{1, 3}), "makeVDevice");
    expect(rank.context.properties(device).speed == 800'000, "the joined device has a wrong speed");
    Link(rank.context, 0, 2).move(kLarge, 2);
    Link(rank.context, 1, device).move(kLarge, 2);
    expect_no_warning();
    expect_connect_to_fail(rank, {"/a and ", "/b: ", "InfiniBand", "NCCL_IB_HCA"});
    expect(count_info_lines("one of a and b is on InfiniBand") == 1, "the refusal was not explained");
  });
}

TEST_EACH(slow_or_dead_route_is_left_and_the_good_ones_are_kept, 2) {
  on_host("a; b", {{"BRAID_PATH_TIMEOUT", "1s"}, {"BRAID_CHUNK_SIZE", "32K"}, {"BRAID_PATHS", "4"}}, [dead = _i == 1] {
    Rank rank("");
    const Link link(rank.context);
    Stream out(link.out, kLarge / 4);
    Stream in(link.in, kLarge / 4);
    const auto labels = [] {
      std::set<uint32_t> found;
      for (const QpRecord& pair : senders()) found.insert(pair.attr.ah_attr.grh.flow_label);
      return found;
    };
    std::set<uint32_t> before;
    run_until(out, in, "four paths", [&] { return (before = labels()).size() == 4; });
    const uint32_t bad = *before.begin();
    for (const uint32_t label : before) standin::set_flow(label, 40);
    standin::set_flow(bad, dead ? 0 : 4);
    std::set<uint32_t> after;
    run_until(out, in, "a new route", [&] { return (after = labels()).size() == 4 && !after.contains(bad); });
    // On a busy machine a good one may have been given up before.
    expect(std::ranges::any_of(after, [&](uint32_t label) { return before.contains(label); }),
           "no good route was kept");
  });
}

TEST(slow_route_is_left_without_a_fence_where_the_nic_can_move_a_flow) {
  on_host("a moves_flows; b", {{"BRAID_CHUNK_SIZE", "32K"}, {"BRAID_PATHS", "4"}}, [] {
    Rank rank("");
    const Link link(rank.context);
    Stream out(link.out, kLarge / 4);
    Stream in(link.in, kLarge / 4);
    run_until(out, in, "four paths", [&] { return senders().size() == 4; });
    const QpRecord slow = senders().front();
    standin::set_flow(slow.attr.ah_attr.grh.flow_label, 4);
    run_until(out, in, "a new route",
              [&] { return senders().front().attr.ah_attr.grh.flow_label != slow.attr.ah_attr.grh.flow_label; });
    const uint64_t enough = in.done() + Stream::kDepth;
    run_until(out, in, "more messages", [&] { return in.done() > enough; });
    expect(senders().front().number == slow.number, "the queue pair was replaced");
    expect(pairs_where([](const QpRecord& pair) { return pair.destroyed; }).empty(), "a path was fenced");
    expect_no_warning();
  });
}

TEST(port_event_moves_traffic_at_once_and_a_blocked_repair_holds_nothing_up) {
  on_host("a0 gids=10.0.0.1; a1 gids=10.0.1.1; b0 gids=10.0.0.2; b1 gids=10.0.1.2", {{"BRAID_PATH_TIMEOUT", "2min"}},
          [] {
            Rank rank("a0+a1,b0+b1");
            const Link link(rank.context);
            Stream out(link.out, kLarge);
            Stream in(link.in, kLarge);
            run_until(out, in, "traffic on both rails", [&] { return is_sending("a0") && is_sending("a1"); });
            // Silence would take longer than the test waits.
            standin::set_port("b0", 1, false);
            const uint64_t enough = in.done() + 2 * Stream::kDepth;
            run_until(out, in, "the failover", [&] { return in.done() > enough; });
            run_until(out, in, "a1 alone to send", [&] { return is_sending("a1") && !is_sending("a0"); });
          });
}

TEST(fatal_event_rebuilds_the_paths) {
  on_host("a; b", {{"BRAID_PATH_TIMEOUT", "1s"}}, [] {
    Rank rank("");
    const Link link(rank.context);
    link.move(kLarge, 2);
    const uint32_t old = senders().at(0).number;
    standin::raise_event("b", IBV_EVENT_DEVICE_FATAL);
    Stream out(link.out, kLarge);
    Stream in(link.in, kLarge);
    run_until(out, in, "new paths", [&] {
      const std::vector<QpRecord> now = senders();
      return in.done() > 0 && !now.empty() && std::ranges::count(now, old, &QpRecord::number) == 0;
    });
  });
}

// More than a port glances at in one go.
TEST(every_mailbox_is_read_among_many_peers) {
  on_host("a; b", {{"BRAID_PATHS", "1"}}, [] {
    Rank rank("");
    std::list<cli::Context> others;
    std::vector<std::array<End, 2>> links;
    for (int i = 0; i < 20; ++i) {
      cli::Listener listener(rank.context, 1);
      cli::Dialer dialer(others.emplace_back(*rank.net), 0, listener.handle);
      cli::CommPair pair = cli::establish(dialer, listener);
      links.push_back({End{std::move(pair.send), true}, End{std::move(pair.receive), false}});
    }
    // Enough to lap the ring, with frames that pass its end.
    for (const auto& [out, in] : links) finish(Stream(out, 3000, 40), Stream(in, 3000, 40));
    expect_no_warning();
  });
}

}  // namespace
}  // namespace braid::test
