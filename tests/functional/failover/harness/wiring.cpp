#include "functional/failover/harness/wiring.h"

#include <fcntl.h>
#include <sched.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "functional/failover/harness/trials.h"

namespace braid::test {
namespace {

// Classic BPF needs neither a compiler nor tc's action modules. Returning 2 drops, and -1 tries the next filter.
constexpr const char* kDropAll = "bpf da bytecode '1,6 0 0 2'";
// A third, by the kernel's random number.
constexpr const char* kDropSome = "bpf da bytecode '4,32 0 0 4294963256,37 1 0 1431655765,6 0 0 2,6 0 0 4294967295'";
// What a switch with an MTU of 1500 would.
constexpr const char* kDropLarge = "bpf da bytecode '4,128 0 0 0,37 0 1 1514,6 0 0 2,6 0 0 4294967295'";

std::string drop_ports(uint32_t source, uint32_t destination) {
  constexpr int kPortsOffset = 14 + 20;
  return formatted("bpf da bytecode '4,32 0 0 {},21 0 1 {},6 0 0 2,6 0 0 4294967295'", kPortsOffset,
                   source << 16U | destination);
}

}  // namespace

const char* name_of(Cut cut) {
  constexpr std::array kNames{"down at east", "loses eastward", "loses westward",     "loses all",
                              "down at west", "loses some",     "loses large packets"};
  return kNames[static_cast<size_t>(cut)];
}

NetworkNamespace::NetworkNamespace(std::string host) : host_(std::move(host)) {
  expect(unshare(CLONE_NEWNET) == 0, "cannot make a network namespace");
  space_ = Descriptor(open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC));
  shell("ip link set lo up");
}

std::string NetworkNamespace::path() const { return formatted("/proc/{}/fd/{}", getpid(), space_.get()); }

void NetworkNamespace::enter() const {
  expect(setns(space_.get(), CLONE_NEWNET) == 0, "cannot enter the namespace of {}", host_);
}

void NetworkNamespace::settle() const {
  enter();
  expect(unshare(CLONE_NEWUTS) == 0 && sethostname(host_.data(), host_.size()) == 0, "cannot name a host");
}

void NetworkNamespace::shell(const std::string& command) const {
  enter();
  expect(std::system(command.c_str()) == 0, "`{}` failed on {}", command, host_);
}

void NetworkNamespace::await_carrier(const std::string& nic) const {
  shell(formatted("timeout 60 sh -c 'until ip link show {} | grep -q state.UP; do sleep 0.05; done'", nic));
}

uint64_t bytes_received_by(const std::string& nic) {
  std::ifstream table("/proc/self/net/dev");
  const std::string label = nic + ":";
  for (std::string word; table >> word && word != label;) continue;
  uint64_t bytes = 0;
  expect(static_cast<bool>(table >> bytes), "there is no counter for {}", label);
  return bytes;
}

bool Wiring::possible() noexcept {
  const std::string probe = formatted(
      "unshare --net --uts sh -ec \"ip link add rail0 type veth peer name rail1; tc qdisc add dev rail0 clsact; "
      "tc qdisc add dev rail0 root tbf rate 1mbit burst 4k latency 1ms; tc filter add dev rail0 ingress {}\"",
      kDropAll);
  return std::system(probe.c_str()) == 0;
}

std::string Wiring::address(Side side, int rail) { return formatted("198.18.{}.{}", rail, side == kEast ? 1 : 2); }

Wiring::Wiring(int rails, bool crossed) : rails_(rails), crossed_(crossed) {
  for (int rail = 0; rail < rails; ++rail) {
    shell(kEast, formatted("ip link add {} type veth peer name {} netns {}", nic(kEast, rail), nic(kWest, rail),
                           space(kWest).path()));
    for (const Side side : kSides) {
      shell(side, formatted("ip address add {1}/24 dev {0} && tc qdisc add dev {0} clsact && ip link set {0} up",
                            nic(side, rail), address(side, rail)));
    }
  }
  for (const Side side : kSides)
    for (int rail = 0; rail < rails; ++rail) space(side).await_carrier(nic(side, rail));
}

void Wiring::shape(int rail, double megabits, int queue_ms) const {
  // 5 ms of traffic, so that a late timer costs no speed.
  const int burst = std::max(4096, static_cast<int>(megabits * 625));
  // A new handle makes a new queue. In the old one, a packet that is larger than the new burst would stick for good.
  static int handle = 0;
  for (const Side side : kSides) {
    shell(side, formatted("tc qdisc replace dev {} root handle {}: tbf rate {}mbit burst {} latency {}ms",
                          nic(side, rail), ++handle, megabits, burst, queue_ms));
  }
}

void Wiring::cut(int rail, Cut cut) const { set_cut(rail, cut, true); }

void Wiring::repair(int rail, Cut cut) const { set_cut(rail, cut, false); }

void Wiring::set_cut(int rail, Cut cut, bool present) const {
  for (const Side side : kSides) {
    const std::string name = nic(side, rail);
    if (cut == (side == kEast ? Cut::down_at_east : Cut::down_at_west))
      shell(side, formatted("ip link set {} {}", name, present ? "down" : "up"));
    const char* filter = cut == Cut::loses_some ? kDropSome : kDropAll;
    if (cut == Cut::loses_large) filter = kDropLarge;
    if (filter != kDropAll || cut == Cut::loses_all ||
        cut == (side == kEast ? Cut::loses_eastward : Cut::loses_westward)) {
      shell(side, present ? formatted("tc filter add dev {} ingress pref 1 {}", name, filter)
                          : formatted("tc filter del dev {} ingress pref 1", name));
    }
  }
  note(formatted("rail{} {}", rail, present ? name_of(cut) : "is repaired"));
}

std::vector<Wiring::Socket> Wiring::sockets(Side side) const {
  enter(side);
  std::vector<Socket> found;
  std::ifstream table("/proc/self/net/tcp");
  for (std::string line; std::getline(table, line);) {
    Socket socket;
    if (std::sscanf(line.c_str(), " %*d: %x:%hx %*x:%hx", &socket.address, &socket.port, &socket.remote_port) == 3)
      found.push_back(socket);
  }
  return found;
}

void Wiring::forget_connections() const {
  int forgotten = 0;
  for (const Side side : kSides) {
    for (const auto [address, here, there] : sockets(side)) {
      if (there == 0) continue;
      for (int rail = 0; rail < rails_; ++rail)
        shell(side, formatted("tc filter add dev {} ingress pref 2 {}", nic(side, rail), drop_ports(there, here)));
      ++forgotten;
    }
  }
  expect(forgotten > 0, "there was no TCP connection to forget");
  note(formatted("{} sockets are forgotten", forgotten));
}

uint64_t Wiring::bytes_received(Side side, int rail) const {
  enter(side);
  return bytes_received_by(nic(side, rail));
}

std::string Wiring::nic(Side side, int rail) const {
  return formatted("rail{}", crossed_ && side == kWest ? rails_ - 1 - rail : rail);
}

}  // namespace braid::test
