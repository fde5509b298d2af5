// A simulated cluster under the real schedule, retests and verdict.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/format.h"
#include "cli/survey/course.h"
#include "cli/survey/report.h"
#include "suite.h"

namespace braid::test {

using cli::survey::Direction;
using cli::survey::Link;

struct Cluster {
  static constexpr double kSound = 25;

  /// Hosts h0, h1 and so on, with NICs n0, n1 and so on in a subnet for each rail.
  Cluster(uint32_t hosts, uint8_t rails, int seed = 0) : random(seed) {
    for (uint32_t host = 0; host < hosts; ++host) {
      auto& nics = survey.hosts.emplace_back(cli::survey::Host{formatted("h{}", host), "ib"}).nics;
      for (uint8_t rail = 0; rail < rails; ++rail) nics.push_back({formatted("n{}", rail), {0xfd, rail}, 16, 200'000});
    }
  }

  /// A share of 0 is dead.
  void limit(uint32_t host, uint32_t rail, Direction direction, double share) {
    if (direction != Direction::receive) sending[{host, rail}] = share;
    if (direction != Direction::send) receiving[{host, rail}] = share;
  }

  /// Runs the survey, and returns its findings as "kind scope host/nic>peer direction;".
  std::string findings() {
    conduct(
        survey, [&](const std::vector<Link>& all) { return measure(all); }, [](const std::string&) {});
    std::string text;
    for (const cli::survey::Finding& found : survey.findings) {
      text += formatted("{} {} {}{}{} {};", name_of(found.kind), name_of(found.scope),
                        found.host ? survey.hosts[*found.host].name : "",
                        found.rail ? "/" + survey.nic_name(*found.rail, found.host.value_or(0)) : "",
                        found.peer ? ">" + survey.hosts[*found.peer].name : "", name_of(found.direction));
    }
    return text;
  }

  void expect(const std::string& wanted) {
    const std::string found = findings();
    ck_assert_msg(found == wanted, "%zu hosts: found \"%.900s\", not \"%.900s\"", survey.hosts.size(), found.c_str(),
                  wanted.c_str());
  }

  cli::survey::Survey survey;
  std::mt19937_64 random;
  std::map<std::pair<uint32_t, uint32_t>, double> sending;
  std::map<std::pair<uint32_t, uint32_t>, double> receiving;
  std::function<void(cli::survey::Transfer&)> meddle = [](auto&) {};

 private:
  /// With noise of up to a tenth.
  std::vector<cli::survey::Transfer> measure(const std::vector<Link>& all) {
    std::vector<cli::survey::Transfer> transfers;
    std::set<std::pair<uint32_t, uint32_t>> busy;
    bool disjoint = true;
    for (const Link& link : all) {
      const std::pair from{link.from, link.rail};
      const std::pair to{link.to, link.rail};
      disjoint = disjoint && busy.insert(from).second && busy.insert(to).second;
      const double share =
          std::min(sending.contains(from) ? sending[from] : 1, receiving.contains(to) ? receiving[to] : 1);
      transfers.push_back({.link = link, .rate = kSound * share * std::uniform_real_distribution(0.9, 1.0)(random)});
      meddle(transfers.back());
      if (transfers.back().rate == 0 && !transfers.back().corrupt) transfers.back().error = "timed out";
    }
    ck_assert_msg(disjoint, "a NIC is in two transfers at once");
    return transfers;
  }
};

}  // namespace braid::test
