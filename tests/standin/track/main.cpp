// Usage: track NICS GIGABITS
//
// The NICs of up to eight hosts and the wire between them, for races between net plugins. One thread does their work,
// so a rank pays only for its posts and polls. null_verbs/wire.h is the model of the wire. A host has NICS NICs, up to
// 4, with links of 25 or 100 Gb/s. The program prints a folder, and ends with its input.
//
// A process uses the NICs if TRACK is that folder, RANK is its host, and libibverbs.so.1 of this folder is preloaded.
// With STANDIN_BUS, here and there, they reach GPU memory. The emulated EFA device takes only the wire's time from
// here.
//
// Each line of input is one of these, and is answered with a line of JSON: the bytes that each host's NICs have
// received, the packets placed, and the seconds by which those were later than the model says.
//
//   uplinks SEED SHARE    from now on odd and even hosts share four uplinks, of which the first has SHARE of its speed
//   slow HOST NIC SHARE
//   cut HOST NIC          that host sees its port go down, and the others only get no answer
//   repair HOST NIC
//   count
#include <poll.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <thread>

#include "standin/track/nics.h"

namespace braid::standin::track {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

static_assert(kPorts <= Wire::kPorts);
constexpr uint32_t kLaneGigabits = 25;
/// It spins for this long after the last post.
constexpr auto kSpin = 100ms;

/// The shared memory, and a sysfs in which a host's NICs are the functions of one card.
class Folder {
 public:
  Folder(uint32_t nics, uint32_t gigabits) {
    std::string name = fs::temp_directory_path() / "track.XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
    path_ = name;
    fs::create_symlink(make_memory_file(), path_ / "shared");
    write("sys/module/nvidia_peermem/version", "1.0");
    fs::create_directories(path_ / "sys/bus/pci");
    for (uint32_t nic = 0; nic < nics; ++nic) {
      const fs::path function = path_ / ("sys/devices/pci0000:f0/0000:f0:00." + std::to_string(nic));
      const fs::path device = path_ / ("sys/class/infiniband/track" + std::to_string(nic));
      write(function / "class", "0x020000");
      write(device / "ports/1/gid_attrs/types/0", "RoCE v2");
      write(device / "ports/1/rate", std::to_string(gigabits) + " Gb/sec");
      fs::create_symlink(path_ / "sys/bus/pci", function / "subsystem");
      fs::create_symlink(function, device / "device");
    }
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

 private:
  void write(const fs::path& file, const std::string& line) const {
    fs::create_directories((path_ / file).parent_path());
    std::ofstream(path_ / file) << line << '\n';
  }

  fs::path path_;
};

void obey(const std::string& line, Shared& shared, Wire& wire) {
  std::istringstream words(line);
  std::string verb;
  uint64_t first = 0;
  uint32_t nic = 0;
  double share = 0;
  words >> verb;
  if (verb == "count") return;
  if (verb == "uplinks" && words >> first >> share && share > 0) return wire.limit_uplinks(first, share);
  if (words >> first >> nic && first < kMostHosts && nic < shared.nics) {
    const uint32_t port = port_of(first, nic);
    if (verb == "slow" && words >> share && share > 0) return wire.slow_down(port, share);
    if (verb == "cut" || verb == "repair") {
      if (shared.is_up(port) == (verb == "cut")) ++shared.changes[port];
      return;
    }
  }
  throw std::runtime_error("this line is not understood: " + line);
}

void report(const Nics::Counts& counts, uint32_t nics) {
  std::cout << R"({"packets": )" << counts.packets << R"(, "late": )" << counts.late / 1s << R"(, "bytes": [)";
  for (uint32_t host = 0; host < kMostHosts; ++host) {
    for (uint32_t nic = 0; nic < nics; ++nic)
      std::cout << (nic == 0 ? "[" : ", ") << counts.bytes_in[port_of(host, nic)];
    std::cout << (host + 1 < kMostHosts ? "], " : "]]}\n");
  }
  std::cout.flush();
}

void run(uint32_t nic_count, uint32_t gigabits) {
  const Folder folder(nic_count, gigabits);
  auto* shared = map_sparse<Shared>(folder.path() / "shared");
  if (shared == nullptr) throw std::runtime_error(std::string("cannot map its memory: ") + std::strerror(errno));
  shared->server = ::getpid();
  shared->launcher = ::getppid();
  shared->nics = nic_count;
  shared->lanes = gigabits / kLaneGigabits;
  for (uint32_t number = 0; number < decltype(shared->processes)::kSize; ++number)
    shared->processes[number].reset(kMostCommands);
  Wire wire(gigabits / 8.0);
  Nics nics(*shared, wire);
  std::cout << folder.path().string() << '\n' << std::flush;

  Wire::Time stirred{};
  for (Wire::Time maintained{};;) {
    if (nics.step())
      stirred = wire.now();
    else if (wire.now() - stirred > kSpin)
      std::this_thread::sleep_for(100us);
    else
      ::sched_yield();
    if (wire.now() - maintained < 1ms) continue;
    maintained = wire.now();
    nics.maintain();
    if (pollfd input{STDIN_FILENO, POLLIN, 0}; ::poll(&input, 1, 0) <= 0) continue;
    std::string line;
    if (!std::getline(std::cin, line)) return;
    obey(line, *shared, wire);
    report(nics.counts(), nic_count);
  }
}

}  // namespace
}  // namespace braid::standin::track

int main(int argc, char** argv) try {
  using namespace braid::standin::track;
  const auto number = [&](int index) { return argc == 3 ? std::strtoul(argv[index], nullptr, 10) : 0; };
  if (number(1) < 1 || number(1) > kMostNics || (number(2) != 25 && number(2) != 100)) {
    std::cerr << "usage: track NICS GIGABITS, with 1 to 4 NICs of 25 or 100 Gb/s\n";
    return 2;
  }
  // A line that waited in a buffer would be hidden from poll.
  std::setvbuf(stdin, nullptr, _IONBF, 0);
  run(number(1), number(2));
  return 0;
} catch (const std::exception& error) {
  std::cerr << "track: " << error.what() << '\n';
  return 1;
}
