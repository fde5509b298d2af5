// The recipes of doc/networks.md, with the settings that it shows, on up to four hosts. Every byte is verified.
#include <sched.h>
#include <sys/mount.h>
#include <sys/socket.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <fstream>
#include <map>

#include "base/environment.h"
#include "base/text.h"
#include "cli/driver/children.h"
#include "functional/failover/harness/trials.h"
#include "functional/failover/harness/wiring.h"
#include "functional/harness/stream.h"
#include "suite.h"

namespace braid::test {
namespace {

using namespace std::chrono_literals;

constexpr size_t kSize = 100'000;
constexpr uint64_t kMessages = 100;
/// A step ends one message, so a stream outlasts the path timeout.
constexpr Duration kStep = 20ms;
constexpr cli::Seconds kHang{60};

/// A host's channels to the others, by their numbers.
using Peers = std::map<int, cli::Channel>;

/// Exports what the page shows under this heading.
void follow_recipe(const std::string& heading) {
  std::ifstream page(formatted("{}/doc/networks.md", variable("TEST_SRCDIR")));
  std::string line;
  while (std::getline(page, line) && !line.starts_with("### " + heading)) continue;
  while (std::getline(page, line) && !line.starts_with("export ") && !line.starts_with('#')) continue;
  expect(line.starts_with("export "), "the page has no settings under \"{}\"", heading);
  for (const std::string& word : split(line.substr(line.find(' ') + 1), ' '))
    setenv(split(word, '=').at(0).c_str(), word.substr(word.find('=') + 1).c_str(), 1);
}

/// Hosts around a box that is their switch and their router.
class Cluster {
 public:
  explicit Cluster(int count) : cards_(count), peers_(count) {
    for (int host = 0; host < count; ++host) {
      hosts_.emplace_back(formatted("host{}", host));
      for (int other = 0; other < host; ++other) {
        auto [here, there] = cli::Channel::pair();
        peers_[host].emplace(other, std::move(here));
        peers_[other].emplace(host, std::move(there));
      }
    }
  }

  void on_all(const std::string& command) const {
    for (const NetworkNamespace& host : hosts_) host.shell(command);
  }

  /// One subnet for all. Its gateway loses whatever it is sent.
  void add_switch(const std::string& nic) {
    box_.shell("ip link add switch up type bridge && ip address add 198.18.0.254/24 dev switch");
    for (size_t host = 0; host < hosts_.size(); ++host) {
      box_.shell(formatted("ip link add s{} up master switch type veth peer name {} netns {}", host, nic,
                           hosts_[host].path()));
      bring_up(host, nic, formatted("198.18.0.{}", host + 1), kSlow);
    }
  }

  /// A subnet for each host.
  void add_router(const std::string& nic) {
    box_.shell("sysctl -qw net.ipv4.ip_forward=1");
    for (size_t host = 0; host < hosts_.size(); ++host) {
      box_.shell(
          formatted("ip link add r{0} up type veth peer name {1} netns {2} && "
                    "ip address add 198.19.{0}.254/24 dev r{0}",
                    host, nic, hosts_[host].path()));
      bring_up(host, nic, formatted("198.19.{}.1", host), kSlow);
      hosts_[host].shell(formatted("ip route add default via 198.19.{}.254", host));
    }
  }

  /// From each host's port0 to the next one's port1, with a subnet for each cable.
  void add_ring() {
    for (size_t host = 0; host < hosts_.size(); ++host) {
      const size_t next = (host + 1) % hosts_.size();
      hosts_[host].shell("ip link add port0 type veth peer name port1 netns " + hosts_[next].path());
      bring_up(host, "port0", formatted("198.19.{}.1", host), kFast);
      bring_up(next, "port1", formatted("198.19.{}.2", host), kFast);
    }
  }

  /// Runs the job on each host, with the plugin loaded.
  std::vector<cli::Outcome> attempt(const std::function<void(int host, cli::Context&, const Peers&)>& job) const {
    return cli::run_side_by_side(hosts_.size(), [&](size_t host) {
      const cli::Outcome outcome = cli::run_child(kHang, [&] {
        hosts_[host].settle();
        show_cards(host);
        Rank rank(std::string(variable("BRAID_NICS")).c_str());
        job(static_cast<int>(host), rank.context, peers_[host]);
      });
      for (const auto& [other, peer] : peers_[host]) shutdown(peer.socket(), SHUT_RDWR);
      return outcome;
    });
  }

  void run(const std::function<void(int host, cli::Context&, const Peers&)>& job) const {
    const std::vector<cli::Outcome> outcomes = attempt(job);
    for (const auto& [status, detail] : outcomes) note(status == cli::Status::pass ? "a host has passed" : detail);
    // A host that skips takes the others with it.
    for (const cli::Status status : {cli::Status::skip, cli::Status::fail})
      if (const auto found = std::ranges::find(outcomes, status, &cli::Outcome::status); found != outcomes.end())
        cli::conclude(*found);
    for (const auto& [status, detail] : outcomes) expect(status == cli::Status::pass, "{}", detail);
  }

 private:
  static constexpr int kSlow = 10'000;
  static constexpr int kFast = 200'000;

  void bring_up(size_t host, const std::string& nic, const std::string& address, int megabits) {
    hosts_[host].shell(formatted("ip address add {0}/24 dev {1} && ip link set {1} up", address, nic));
    cards_[host][nic] = megabits;
  }

  /// Has sysfs show the host's NICs as cards, with their speeds.
  void show_cards(size_t host) const {
    expect(unshare(CLONE_NEWNS) == 0 && mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
               mount("none", "/sys/class/net", "tmpfs", 0, nullptr) == 0,
           "cannot mount a host's own list of NICs");
    for (const auto& [nic, megabits] : cards_[host]) {
      hosts_[host].await_carrier(nic);
      std::filesystem::create_directories("/sys/class/net/" + nic + "/device");
      std::ofstream("/sys/class/net/" + nic + "/speed") << megabits;
    }
  }

  NetworkNamespace box_{"box"};
  std::deque<NetworkNamespace> hosts_;
  std::vector<std::map<std::string, int>> cards_;
  std::vector<Peers> peers_;
};

std::vector<End> connect_all(int host, cli::Context& context, const Peers& peers, int device = 0) {
  std::vector<End> ends;
  for (const auto& [other, peer] : peers) {
    peer.meet();
    const Time began = read_clock();
    for (const bool upward : {true, false}) ends.push_back(connect(context, peer, upward == (host < other), device));
    if (host < other) note(formatted("host{} reached host{} in {:.3f} s", host, other, seconds(read_clock() - began)));
  }
  return ends;
}

/// Streams to and from all peers at once. These NICs must bring the messages of so many of them.
void exchange(const std::vector<End>& ends, const Peers& peers, const std::map<std::string, uint64_t>& senders) {
  std::map<std::string, uint64_t> before;
  for (const auto& [nic, count] : senders) before[nic] = bytes_received_by(nic);
  for (const auto& [other, peer] : peers) peer.meet();
  std::deque<Stream> streams;
  for (const End& end : ends) streams.emplace_back(end, kSize, kMessages);
  cli::poll_until("moving messages", [&] {
    nap(kStep);
    return std::ranges::count_if(streams, &Stream::step) == std::ssize(streams);
  });
  for (const auto& [nic, count] : senders) {
    const double shares = static_cast<double>(bytes_received_by(nic) - before[nic]) / (kSize * kMessages);
    if (std::abs(shares - static_cast<double>(count)) > 0.3)
      fail_unless_held_up(formatted("{} brought the messages of {:.2f} peers, and not of {}", nic, shares, count));
  }
  for (const auto& [other, peer] : peers) peer.meet();
}

void expect_rails_down(size_t count) {
  if (const size_t found = count_warnings("is down"); found != count)
    fail_unless_held_up(formatted("{} paths were reported down, and not {}", found, count));
}

void pods(bool with_settings) {
  if (with_settings) follow_recipe("A pod");
  Cluster cluster(3);
  cluster.add_router("eth0");
  cluster.add_switch("net1");
  cluster.run([](int host, cli::Context& context, const Peers& peers) {
    const std::vector<End> ends = connect_all(host, context, peers);
    exchange(ends, peers, {{"eth0", 0}, {"net1", 2}});
    expect_rails_down(0);
    expect(std::system("ip link set net1 down") == 0, "cannot cut net1");
    exchange(ends, peers, {{"eth0", 2}});
  });
}

void cabled_hosts(int count, int device) {
  follow_recipe("Two to four hosts");
  Cluster cluster(count);
  cluster.add_ring();
  cluster.add_switch("lan");
  cluster.on_all("ip route add default via 198.18.0.254");
  cluster.run([=](int host, cli::Context& context, const Peers& peers) {
    const std::vector<End> ends = connect_all(host, context, peers, device);
    const uint64_t uncabled = count == 4 ? 1 : 0;
    if (count == 2)
      exchange(ends, peers, {{"lan", 0}});
    else
      exchange(ends, peers, {{"port0", 1}, {"port1", 1}, {"lan", uncabled}});
    expect_rails_down(uncabled);
    expect_warnings_with({"it needs a route between 198.19.", "/lan, which is slower"}, uncabled);
  });
}

bool has_firewall() {
  return std::system(
             "unshare --net nft 'add table inet t; add chain inet t c; add rule inet t c ct state new reject'") == 0;
}

/// Lets in only TCP calls to these ports, and what belongs to calls that the host has made.
void raise_firewall(const Cluster& cluster, std::string_view ports, const char* verdict) {
  cluster.on_all(
      formatted("nft 'add table inet wall; add chain inet wall in {{ type filter hook input priority 0; }}; "
                "add rule inet wall in ct state established,related accept; "
                "add rule inet wall in tcp dport {} accept; add rule inet wall in {}'",
                ports, verdict));
}

void firewall_opens_the_range() {
  follow_recipe("A firewall");
  Cluster cluster(3);
  cluster.add_switch("lan");
  raise_firewall(cluster, variable("BRAID_PORTS"), "drop");
  cluster.run([](int host, cli::Context& context, const Peers& peers) {
    exchange(connect_all(host, context, peers), peers, {{"lan", 2}});
    expect_rails_down(0);
  });
}

void firewall_opens_another_range(const char* verdict) {
  setenv("BRAID_PORTS", "21000-21099", 1);
  setenv("BRAID_PEER_TIMEOUT", "2s", 1);
  Cluster cluster(2);
  cluster.add_switch("lan");
  raise_firewall(cluster, "20000-20099", verdict);
  const cli::Outcome caller = cluster.attempt([](int host, cli::Context& context, const Peers& peers) {
    if (host == 0) return void(connect(context, peers.at(1), true));
    const cli::Listener listener(context, 0);
    peers.at(0).send(listener.handle);
    peers.at(0).await_hangup();
  })[0];
  note(caller.detail);
  expect(caller.status == cli::Status::fail, "the call did not fail");
  for (const char* words : {"198.18.0.2 port 21000", "firewall"})
    expect(caller.detail.find(words) != std::string::npos, "the error lacks \"{}\": {}", words, caller.detail);
}

TEST(recipes_work_as_they_are_written) {
  Trials trials;
  trials.add(0, "pods with nothing set", [] { pods(false); });
  trials.add(2, "pods with both NICs named", [] { pods(true); });
  for (int count = 2; count <= 4; ++count)
    for (const int device : {0, 1})
      trials.add(2 * device, formatted("{} cabled hosts, device {}", count, device),
                 [=] { cabled_hosts(count, device); });
  if (has_firewall()) {
    for (const char* verdict : {"drop", "reject"})
      trials.add(0, formatted("a firewall's {} is explained", verdict), [=] { firewall_opens_another_range(verdict); });
    trials.add(2, "a firewall opens one range", firewall_opens_the_range);
  } else {
    skip_part("the firewall, which needs `nft` and a kernel with its ct and reject");
  }
  trials.run(4);
}

}  // namespace
}  // namespace braid::test
