// Turns the test's description into devices and their sysfs tree.
#include <arpa/inet.h>
#include <dlfcn.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "standin/environment.h"
#include "standin/verbs/nic.h"

namespace braid::standin {
namespace {

namespace fs = std::filesystem;
using std::string;
using std::to_string;

struct Described {
  string text;
  std::vector<Device*> current;
  std::deque<Device> all;
};

Described& described() {
  static auto* const only = new Described;
  return *only;
}

std::vector<string> pieces(const string& text, char separator) {
  std::vector<string> found;
  std::istringstream stream(text);
  for (string piece; std::getline(stream, piece, separator);) {
    if (piece.find_first_not_of(' ') != string::npos) found.push_back(piece);
  }
  return found;
}

std::optional<ifreq> ask_interface(const string& name, unsigned long question) {
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  const Descriptor any(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return ioctl(any.get(), question, &request) == 0 ? std::optional(request) : std::nullopt;
}

bool in_first_namespace() {
  struct stat own {};
  struct stat first {};
  return stat("/proc/self/ns/net", &own) == 0 && stat("/proc/1/ns/net", &first) == 0 && own.st_ino == first.st_ino;
}

Gid parse_gid(string text) {
  if (text == "-") return {};
  Gid gid{.type = text.starts_with("v1/") ? Gid::v1 : Gid::v2};
  if (gid.type == Gid::v1) text.erase(0, 3);
  if (text.find(':') == string::npos) text.insert(0, "::ffff:");
  if (inet_pton(AF_INET6, text.c_str(), gid.bytes.data()) != 1) give_up("this is no GID: " + text);
  return gid;
}

void set_gids(Port& port, const string& list) {
  port.gids.clear();
  for (const string& each : pieces(list, ',')) port.gids.push_back(parse_gid(each));
}

uint32_t parse_version(const string& text) {
  const std::vector<string> parts = pieces(text, '.');
  return std::stoi(parts.at(0)) << 24 | std::stoi(parts.at(1)) << 16 | std::stoi(parts.at(2));
}

void apply(Device& device, const string& word) {
  const string key = word.substr(0, word.find('='));
  const string value = word.substr(word.find('=') + 1);
  Port& port = device.ports.back();
  MrcProfile& mrc = device.mrc;
  const auto number = [&]<class T>(const char* name, T& field) {
    if (key == name) field = static_cast<T>(std::stoull(value, nullptr, 0));
    return key == name;
  };
  if (number("lid", port.lid) || number("rate", port.gigabits) || number("pkeys", port.pkeys) ||
      number("up", port.enabled) || number("speed", port.effective_gigabits) || number("locks", device.locks) ||
      number("peermem", device.peer_memory) || number("dmabuf", device.dmabuf) || number("memlock", device.memlock) ||
      number("ece", device.ece) || number("inline", device.max_inline) || number("depth", device.depth) ||
      number("delay", device.delay_us) || number("full", device.full) || number("mrc", mrc.present) ||
      number("immediates", mrc.immediates) || number("mpr", mrc.mpr) || number("mpr_step", mrc.mpr_step) ||
      number("caps", mrc.caps) || number("loss", mrc.loss))
    return;
  if (word == "port") {
    device.ports.emplace_back();
  } else if (word == "link=ib" || word == "link=roce") {
    port.infiniband = value == "ib";
  } else if (key == "gids") {
    set_gids(port, value);
  } else if (key == "net") {
    port.net = std::hash<string>()(value);
  } else if (key == "mtu") {
    port.mtu = static_cast<ibv_mtu>(__builtin_ctz(std::stoi(value)) - 7);
  } else if (key == "pci") {
    device.pci = value;
  } else if (word == "gpu=refused" || word == "gpu=denied" || word == "gpu=silent" || word == "gpu=relaxed") {
    device.gpu_fault = value;
  } else if (word == "moves_flows") {
    device.moves_flows = true;
  } else if (key == "cut") {
    device.cut_file = value;
  } else if (key == "direct") {
    device.direct = value;
  } else if (word == "masks=header" || word == "masks=microsoft") {
    mrc.microsoft = value == "microsoft";
  } else if (word == "errors=minus1" || word == "errors=errno") {
    mrc.errors = value == "errno" ? MrcProfile::Errors::value : MrcProfile::Errors::minus_one;
  } else if (key == "version" || key == "oldest") {
    (key == "version" ? mrc.version : mrc.oldest) = parse_version(value);
  } else {
    give_up("this word is unknown: " + word);
  }
}

/// Returns whether the device is named after an interface.
bool choose_interface(Device& device) {
  const std::optional<ifreq> found = ask_interface(device.name, SIOCGIFADDR);
  if (!found) return false;
  device.interface = device.name;
  device.address = reinterpret_cast<const sockaddr_in*>(&found->ifr_addr)->sin_addr;
  if (!device.on_loopback() && (!in_test_range(device.address) || in_first_namespace()))
    give_up(device.interface + " is not an interface of the test's own");
  return true;
}

void describe(Device& device, const string& text, size_t index) {
  const std::vector<string> words = pieces(text, ' ');
  words[0].copy(device.name, sizeof device.name - 1);
  device.node_type = IBV_NODE_CA;
  device.transport_type = IBV_TRANSPORT_IB;
  device.pci = "pci0000:00/0000:00:" + to_string(10 + index) + ".0";
  for (const string& word : pieces(variable("STANDIN_ALL"), ' ')) apply(device, word);
  for (size_t each = 1; each < words.size(); ++each) apply(device, words[each]);

  const bool real = choose_interface(device);
  size_t number = 0;
  for (Port& port : device.ports) {
    ++number;
    const string address = real ? inet_ntoa(device.address) : "198.19." + to_string(index) + "." + to_string(number);
    const string local = "fe80::" + to_string(index) + ":" + to_string(number);
    std::ostringstream table;
    table << "v1/" << local;
    if (!port.infiniband) table << ',' << local << ",v1/" << address << ',' << address << ",-,-,-,-";
    if (port.gids.empty()) set_gids(port, table.str());
    if (port.infiniband && port.lid == 0) port.lid = 16 * index + number;
    port.up = port.enabled && device.has_carrier();
  }
}

/// Maps paths to contents, or for `device` to the link's target.
std::map<string, string> list_sysfs() {
  std::map<string, string> files;
  for (const Device* device : devices()) {
    const string folder = string("class/infiniband/") + device->name;
    const bool own = !device->pci.starts_with('/');
    files[folder + "/device"] = own ? "../../../devices/" + device->pci : device->pci;
    if (own) files["devices/" + device->pci + "/class"] = "0x020700";
    if (device->peer_memory) files["module/nvidia_peermem/version"] = "1.0";
    for (size_t index = 0; index < device->ports.size(); ++index) {
      const Port& port = device->ports[index];
      const string prefix = folder + "/ports/" + to_string(index + 1);
      files[prefix + "/rate"] = to_string(port.gigabits) + " Gb/sec (4X NDR)";
      for (size_t gid = 0; gid < port.gids.size(); ++gid) {
        const Gid::Type type = port.gids[gid].type;
        if (type == Gid::hole) continue;
        files[prefix + "/gid_attrs/types/" + to_string(gid)] =
            type == Gid::v2 && !port.infiniband ? "RoCE v2" : "IB/RoCE v1";
      }
    }
  }
  return files;
}

/// Processes with the same devices share a tree, so that those that are killed leave no litter. Renaming lets them
/// write it side by side.
string write_sysfs() {
  const std::map<string, string> files = list_sysfs();
  string all;
  for (const auto& [path, contents] : files) all.append(path).append(contents);
  string root = variable("STANDIN_SYSFS");
  if (root.empty()) root = library_folder() + "/sysfs/" + to_string(std::hash<string>()(all));
  const fs::path draft = fs::path(root) / ("draft" + to_string(getpid()));
  for (const auto& [name, contents] : files) {
    const fs::path path = fs::path(root) / name;
    if (variable("STANDIN_SYSFS").empty() && fs::exists(fs::symlink_status(path))) continue;
    fs::create_directories(path.parent_path());
    fs::remove(draft);
    if (path.filename() == "device") {
      fs::create_symlink(contents, draft);
    } else {
      std::ofstream(draft) << contents << '\n';
    }
    fs::rename(draft, path);
  }
  return root;
}

}  // namespace

bool Device::has_carrier() const {
  if (on_loopback()) return true;
  const std::optional<ifreq> found = ask_interface(interface, SIOCGIFFLAGS);
  return found && (found->ifr_flags & IFF_RUNNING) != 0;
}

const std::vector<Device*>& devices() { return described().current; }

void describe_devices() {
  const string text = variable("STANDIN_NICS") + '\n' + variable("STANDIN_ALL") + '\n' + variable("STANDIN_SYSFS");
  if (any_open() || std::exchange(described().text, text) == text) return;
  std::vector<Device*>& current = described().current;
  current.clear();
  for (const string& each : pieces(variable("STANDIN_NICS"), ';')) {
    describe(described().all.emplace_back(), each, current.size());
    current.push_back(&described().all.back());
  }
  const string root = write_sysfs();
  for (Device* device : current)
    (root + "/class/infiniband/" + device->name).copy(device->ibdev_path, sizeof device->ibdev_path - 1);
}

bool in_test_range(in_addr address) { return ntohl(address.s_addr) >> 17 == (198U << 24 | 18U << 16) >> 17; }

std::string library_folder() {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&library_folder), &own);
  return fs::canonical(own.dli_fname).parent_path();
}

}  // namespace braid::standin
