// Who meets whom, and who is blamed.
#include <cmath>

#include "cli/driver/outcome.h"
#include "cli/survey/probe.h"
#include "functional/survey/model.h"

namespace braid::test {
namespace {

using cli::survey::Transfer;

std::set<Link> links_of(const Cluster& cluster) {
  std::set<Link> links;
  for (const Transfer& transfer : cluster.survey.transfers) links.insert(transfer.link);
  return links;
}

bool warns(const Cluster& cluster, const char* text) {
  return std::ranges::any_of(cluster.survey.warnings,
                             [&](const std::string& warning) { return warning.find(text) != std::string::npos; });
}

TEST(logarithmic_rounds_join_all_hosts_both_ways) {
  for (uint32_t hosts = 3; hosts <= 140; ++hosts) {
    Cluster cluster(hosts, 1);
    cluster.expect("");
    ck_assert(cluster.survey.rounds <= std::max(3.0, std::ceil(std::log2(hosts))) && cluster.survey.retests == 0);
    const std::set<Link> links = links_of(cluster);
    ck_assert_uint_eq(links.size(), cluster.survey.transfers.size());
    ck_assert(std::ranges::all_of(links, [&](const Link& link) { return links.contains(link.reversed()); }));
    std::vector<std::vector<uint32_t>> partners(hosts);
    for (const Link& link : links) partners[link.from].push_back(link.to);
    ck_assert(std::ranges::all_of(partners, [](const auto& some) { return some.size() >= 2; }));
    std::vector<uint32_t> reached{0};
    for (size_t i = 0; i < reached.size(); ++i) {
      for (const uint32_t host : partners[reached[i]])
        if (std::ranges::count(reached, host) == 0) reached.push_back(host);
    }
    ck_assert_uint_eq(reached.size(), hosts);
  }
}

TEST(all_pairs_meet_once) {
  for (size_t hosts = 2; hosts <= 33; ++hosts) {
    Cluster cluster(hosts, 2);
    cluster.survey.plan.all_pairs = true;
    cluster.expect("");
    ck_assert_uint_eq(cluster.survey.rounds, hosts - 1 + hosts % 2);
    ck_assert_uint_eq(cluster.survey.transfers.size(), 2 * hosts * (hosts - 1));
    ck_assert_uint_eq(links_of(cluster).size(), cluster.survey.transfers.size());
  }
}

TEST(a_survey_too_large_is_refused_before_it_measures) {
  Cluster cluster(513, 8);
  cluster.survey.plan.all_pairs = true;
  try {
    cluster.findings();
    ck_abort_msg("it was not refused");
  } catch (const cli::BadInput&) {
    ck_assert(cluster.survey.transfers.empty());
  }
}

// From 3 hosts up, with as many faults as a fifth of the hosts. Dead ones are listed first.
TEST(exactly_the_planted_nics_are_blamed) {
  for (int seed = 0; seed < 500; ++seed) {
    const uint32_t hosts = 3 + seed % 40;
    Cluster cluster(hosts, 2, seed);
    std::set<uint32_t> victims;
    for (uint32_t count = 1 + cluster.random() % std::max(1U, hosts / 5); count > 0; --count)
      victims.insert(cluster.random() % hosts);
    std::string dead;
    std::string slow;
    for (const uint32_t host : victims) {
      const uint32_t rail = cluster.random() % 2;
      const auto direction = static_cast<Direction>(cluster.random() % 3);
      const double share = 0.3 * static_cast<double>(cluster.random() % 3);
      cluster.limit(host, rail, direction, share);
      (share > 0 ? slow : dead) +=
          formatted("{} nic h{}/n{} {};", share > 0 ? "slow" : "dead", host, rail, name_of(direction));
    }
    cluster.expect(dead + slow);
  }
}

TEST(a_host_whose_nics_all_fail_alike_is_one_fault) {
  Cluster cluster(9, 2);
  for (const uint32_t rail : {0, 1}) {
    cluster.limit(2, rail, Direction::receive, 0.4);
    cluster.limit(5, rail, rail == 0 ? Direction::send : Direction::receive, 0.4);
  }
  cluster.survey.hosts[7].nics.pop_back();
  cluster.limit(7, 0, Direction::both, 0);
  cluster.expect("dead host h7 both;slow host h2 receive;slow nic h5/n0 send;slow nic h5/n1 receive;");
}

TEST(a_nic_that_met_only_dead_partners_is_retested_and_cleared) {
  Cluster healthy(16, 1);
  healthy.expect("");
  Cluster cluster(16, 1);
  std::string wanted;
  for (const Link& link : links_of(healthy)) {
    if (link.from != 6) continue;
    cluster.limit(link.to, 0, Direction::both, 0);
    wanted += formatted("dead nic h{}/n0 both;", link.to);
  }
  cluster.expect(wanted);
}

// The fault lasts through the planned rounds and the first retest.
TEST(a_passing_fault_blames_nobody) {
  Cluster cluster(8, 2);
  cluster.meddle = [&](Transfer& transfer) {
    if (transfer.link.from == 3 && cluster.survey.retests < 2) transfer.rate /= 10;
  };
  cluster.expect("");
  ck_assert(warns(cluster, "nobody is blamed"));
}

TEST(a_bad_route_between_sound_nics_is_a_link) {
  Cluster cluster(6, 2);
  cluster.survey.plan.all_pairs = true;
  cluster.meddle = [](Transfer& transfer) {
    if (transfer.link == Link{1, 4, 2}) transfer.rate /= 2;
    if (transfer.link == Link{0, 1, 5} || transfer.link == Link{0, 5, 1}) transfer.rate = 0;
  };
  cluster.expect("dead link h1/n0>h5 both;slow link h4/n1>h2 send;");
}

// It dies in each round but the first, in turn.
TEST(a_nic_that_dies_on_the_way_is_blamed_and_not_its_routes) {
  for (uint32_t hosts = 4; hosts <= 20; ++hosts) {
    for (uint32_t victim = 0; victim < hosts; ++victim) {
      Cluster healthy(hosts, 1);
      healthy.expect("");
      const auto touches = [&](const Transfer& one) { return one.link.from == victim || one.link.to == victim; };
      for (auto left = std::ranges::count_if(healthy.survey.transfers, touches) - 2; left > 0; left -= 2) {
        Cluster cluster(hosts, 1);
        cluster.meddle = [&, spared = left](Transfer& transfer) mutable {
          if (touches(transfer) && spared-- <= 0) transfer.rate = 0;
        };
        cluster.expect(formatted("dead nic h{}/n0 both;", victim));
      }
    }
  }
}

TEST(any_one_bad_route_is_a_link_and_no_nic) {
  for (uint32_t hosts = 3; hosts <= 9; ++hosts) {
    for (uint32_t pair = 0; pair < hosts * hosts; ++pair) {
      const Link bad{0, pair / hosts, pair % hosts};
      if (bad.from >= bad.to) continue;
      Cluster cluster(hosts, 1);
      cluster.survey.plan.all_pairs = true;
      cluster.meddle = [&](Transfer& transfer) {
        if (transfer.link == bad || transfer.link == bad.reversed()) transfer.rate = 0;
      };
      cluster.expect(formatted("dead link h{}/n0>h{} both;", bad.from, bad.to));
    }
  }
}

TEST(a_transfer_that_runs_out_of_time_is_slow_only_while_messages_keep_coming) {
  using namespace std::chrono_literals;
  const auto slow = [](uint64_t messages, Duration last) {
    return cli::survey::Arrivals{{}, messages, Time(last)}.keep_coming({}, 9s);
  };
  ck_assert(slow(3, 7s) && slow(10'000, 8900ms));
  ck_assert(!slow(0, 0s) && !slow(2, 100ms) && !slow(10'000, 7500ms));
}

TEST(two_hosts_cannot_tell_the_ends_apart) {
  Cluster cluster(2, 3);
  cluster.limit(1, 0, Direction::both, 0.5);
  cluster.limit(0, 2, Direction::receive, 0.5);
  cluster.expect("slow link h0/n0>h1 both;slow link h1/n2>h0 send;");
}

TEST(a_rail_that_is_bad_throughout_is_one_fault_after_two_retests) {
  Cluster cluster(40, 4);
  for (uint32_t host = 0; host < 40; ++host) {
    cluster.limit(host, 1, Direction::both, 0.5);
    cluster.limit(host, 2, Direction::both, 0);
    // Slower by design.
    cluster.limit(host, 3, Direction::both, 0.05);
    cluster.survey.hosts[host].nics[3].megabits = 10'000;
  }
  cluster.expect("dead rail /n2 both;slow rail /n1 both;");
  ck_assert_uint_eq(cluster.survey.retests, 2);
}

TEST(an_expectation_catches_a_cluster_that_is_slow_everywhere) {
  Cluster cluster(5, 1);
  cluster.survey.plan.expected = 2 * Cluster::kSound;
  cluster.expect("slow rail /n0 both;");
}

TEST(retests_end_when_most_nics_are_bad) {
  Cluster cluster(64, 1);
  for (uint32_t host = 2; host < 64; ++host) cluster.limit(host, 0, Direction::both, 0);
  ck_assert(cluster.findings().starts_with("dead nic h2/n0 both;"));
  ck_assert(cluster.survey.retests <= 2 * (cluster.survey.rounds + 1) && warns(cluster, "retests ran out"));
}

TEST(one_wrong_byte_is_never_forgiven) {
  Cluster cluster(4, 1);
  cluster.meddle = [&](Transfer& transfer) {
    if (transfer.link == Link{0, 2, 1} && cluster.survey.retests == 0)
      transfer = {.link = transfer.link, .error = "wrong byte", .corrupt = true};
  };
  cluster.expect("corrupt link h2/n0>h1 send;");
}

TEST(nics_join_rails_by_subnet_then_name_then_order) {
  Cluster cluster(5, 2);
  auto& hosts = cluster.survey.hosts;
  std::swap(hosts[1].nics[0].ip, hosts[1].nics[1].ip);
  for (const int host : {2, 3})
    for (auto& nic : hosts[host].nics) nic.ip = {0xfe};
  std::swap(hosts[2].nics[0], hosts[2].nics[1]);
  for (auto& nic : hosts[3].nics) nic.name += "x";
  cluster.expect("");
  std::string first;
  for (uint32_t host = 0; host < 5; ++host) first += cluster.survey.nic_name(0, host) + " ";
  ck_assert_str_eq(first.c_str(), "n0 n1 n0 n0x n0 ");
}

TEST(a_nic_is_missing_only_if_half_of_the_hosts_have_it) {
  Cluster cluster(7, 4);
  auto& hosts = cluster.survey.hosts;
  for (size_t host = 1; host < 7; ++host) hosts[host].nics.resize(host < 3 ? 3 : 2);
  hosts[5].nics.erase(hosts[5].nics.begin());
  cluster.limit(1, 2, Direction::send, 0.2);
  cluster.expect("missing nic h5/n0 both;slow nic h1/n2 send;");
  ck_assert(warns(cluster, "h0/n3 is not judged"));
}

TEST(a_host_on_another_back_end_is_named_and_left_out) {
  Cluster cluster(4, 2);
  cluster.survey.hosts[0].backend = "tcp";
  cluster.expect("dead host h0 both;");
  ck_assert_str_eq(cluster.survey.findings[0].cause.c_str(), "its back end is tcp, where others have ib");
}

}  // namespace
}  // namespace braid::test
