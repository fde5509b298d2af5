// A device of two NICs carries payload on both. Each rank has a network namespace, with two veth pairs between them.
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include "base/clock.h"
#include "base/descriptor.h"
#include "functional/harness/rank.h"
#include "functional/harness/stream.h"
#include "suite.h"

namespace braid::test {
namespace {

const bool kPermitted = skip_unless(std::system("unshare --net ip link add wire0 type veth peer name wire1") == 0,
                                    "it needs `unshare`, `ip` and the right to make network namespaces with veth NICs");

constexpr std::array kNics{"wire0", "wire1"};
constexpr std::array kSubnets{"192.0.2", "198.51.100"};

void shell(const std::string& command) { expect(std::system(command.c_str()) == 0, "`{}` failed", command); }

bool is_running(std::string_view nic) {
  ifreq request{};
  nic.copy(request.ifr_name, sizeof request.ifr_name - 1);
  const Descriptor socket(::socket(AF_INET, SOCK_DGRAM, 0));
  return ioctl(socket.get(), SIOCGIFFLAGS, &request) == 0 && (request.ifr_flags & IFF_RUNNING) != 0;
}

void become_host(const cli::Channel& peer, bool leads) {
  expect(unshare(CLONE_NEWNET) == 0, "cannot make a network namespace");
  // A new link may lose its first packets, and a rail that is late for that must not be reported.
  setenv("BRAID_PATH_TIMEOUT", "10s", 1);
  const pid_t other = peer.swap(getpid());
  for (size_t i = 0; i < kNics.size(); ++i) {
    if (leads) shell(formatted("ip link add {0} type veth peer name {0} netns {1}", kNics[i], other));
    peer.meet();
    shell(formatted("ip address add {0}.{1}/24 dev {2} && ip link set {2} up", kSubnets[i], leads ? 1 : 2, kNics[i]));
  }
  for (const char* nic : kNics) cli::poll_until("waiting for a link", [&] { return is_running(nic); });
}

uint64_t bytes_received(const std::string& nic) {
  std::ifstream table("/proc/self/net/dev");
  std::string word;
  while (table >> word && word != nic + ":") continue;
  uint64_t bytes = 0;
  table >> bytes;
  return bytes;
}

void expect_payload_on_both(Rank& rank, int device, const cli::Channel& peer, bool leads, const std::string& what) {
  constexpr size_t kSize = 4 << 20;
  const std::string name = rank.context.properties(device).name;
  expect(name == "wire0+wire1", "the joined device is named {}", name);
  const End forwards = connect(rank.context, peer, leads, device);
  const End backwards = connect(rank.context, peer, !leads, device);
  std::array<uint64_t, 2> bytes{};
  // Shares follow the measured speeds, which on a busy machine can be far apart. Notes alone come nowhere near this.
  const auto both_carried = [&] { return std::min(bytes[0], bytes[1]) > kSize / 4; };
  // Traffic does not wait for a rail that is late to come up.
  for (const Time deadline = read_clock() + std::chrono::seconds(60);;) {
    const std::array before{bytes_received(kNics[0]), bytes_received(kNics[1])};
    finish(Stream(forwards, kSize, Stream::kDepth), Stream(backwards, kSize + 1, Stream::kDepth));
    peer.meet();
    if (!both_carried()) bytes = {bytes_received(kNics[0]) - before[0], bytes_received(kNics[1]) - before[1]};
    if (peer.swap(both_carried()) && both_carried()) break;
    expect(both_carried() || read_clock() < deadline, "the NICs received {} and {} bytes", bytes[0], bytes[1]);
  }
  report(formatted("{}: the NICs received {} and {} MiB", what, bytes[0] >> 20U, bytes[1] >> 20U));
  expect_no_warning();
  peer.meet();
}

TEST_EACH(nics_joined_by_the_setting_both_carry_payload, kModes) {
  const std::string mode = use_mode(_i);
  run_pair([&](const cli::Channel& peer, bool leads) {
    become_host(peer, leads);
    Rank rank("wire0+wire1");
    expect(rank.context.devices() == 1, "there are {} devices", rank.context.devices());
    expect_payload_on_both(rank, 0, peer, leads, mode + ", BRAID_NICS");
  });
}

TEST_EACH(nics_joined_by_nccl_both_carry_payload, kModes) {
  const std::string mode = use_mode(_i);
  run_pair([&](const cli::Channel& peer, bool leads) {
    become_host(peer, leads);
    Rank rank("wire0,wire1");
    int device = -1;
    cli::require_success(rank.net->make_vdevice(&device, std::array{0, 1}), "makeVDevice");
    expect_payload_on_both(rank, device, peer, leads, mode + ", makeVDevice");
  });
}

}  // namespace
}  // namespace braid::test
