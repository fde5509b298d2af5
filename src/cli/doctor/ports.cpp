// The state, speed and MTU of each port that the job would use.
#include <algorithm>
#include <map>

#include "base/text.h"
#include "cli/doctor/checks.h"
#include "host/machine.h"

namespace braid::cli::doctor {
namespace {

/// RoCE's largest packet, 4,096 bytes, and the headers that the kernel allows for.
constexpr double kFullRoceMtu = 4096 + 96;

struct Reading {
  const NicPort* port;
  double value;
};
/// Ports are compared only with others of the same model and link layer.
using Siblings = std::map<std::string, std::vector<Reading>>;

std::string model_of(const NicPort& port) {
  if (port.pci.empty()) return port.name;
  return formatted("{} {} {}", attribute(port.pci / "vendor").value_or(""), attribute(port.pci / "device").value_or(""),
                   port.is_roce());
}

std::string if_unused(const NicPort& port) {
  if (port.named) return "";
  const char* filter = port.fabric == Fabric::ip ? "NCCL_SOCKET_IFNAME" : "BRAID_NICS";
  return formatted("; if it is not meant for jobs, leave it out with {}",
                   port.fabric == Fabric::verbs ? "NCCL_IB_HCA" : filter);
}

void unreadable(Exam& exam, Check check, const NicPort& port, const char* what) {
  exam.add({check, Verdict::unknown, port.name, formatted("the {} of {} cannot be read", what, port.name), kHowToRead});
}

/// A card that has fallen off the bus leaves no port to examine. A prefix of interfaces may well be meant for other
/// hosts.
void check_absent(Exam& exam, const std::vector<NicPort>& ports) {
  if (ports.empty() || ports[0].fabric < Fabric::verbs || !exam.settings.nics.empty()) return;
  const bool verbs = ports[0].fabric == Fabric::verbs;
  const std::string& filter = verbs ? exam.settings.ib_hca : exam.settings.socket_ifname;
  const bool exact = filter.starts_with('=');
  if (filter.starts_with('^') || (!exact && !verbs)) return;
  for (const std::string& name : split(filter.substr(exact ? 1 : 0), ',')) {
    const std::string device = name.substr(0, name.find(':'));
    const auto matches = [&](const NicPort& port) {
      return exact ? port.name.substr(0, port.name.find(':')) == device : port.name.starts_with(device);
    };
    if (!device.empty() && std::ranges::none_of(ports, matches))
      exam.add({Check::port, exact ? Verdict::fault : Verdict::warning, name,
                formatted("{} names {}, which this node lacks", verbs ? "NCCL_IB_HCA" : "NCCL_SOCKET_IFNAME", name),
                "look for the card in `lspci` and `dmesg`, or correct the name"});
  }
}

/// Returns whether it is up. A spare port with no cable is common, so one that is down need not be a fault.
bool check_state(Exam& exam, const NicPort& port, bool any_up) {
  const auto state = port.state();
  if (!state) {
    unreadable(exam, Check::port, port, "state");
    return false;
  }
  if (port.is_up()) {
    exam.ok(Check::port, port.name, port.name + " is up");
    return true;
  }
  const std::string physical = split(attribute(port.folder / "phys_state").value_or(""), ':').back();
  const bool unmanaged = state == "INIT" || state == "ARMED";
  std::string fix = "check its cable and its switch port";
  if (unmanaged) fix = "start a subnet manager, or check that one sees it with `sminfo`";
  if (physical == "Disabled" || port.is_interface()) fix = "bring it up, or " + fix;
  exam.add({Check::port, port.named || unmanaged || !any_up ? Verdict::fault : Verdict::warning, port.name,
            formatted("{} is not up: its state is {}{}{}", port.name, *state, physical.empty() ? "" : ", ", physical),
            fix + if_unused(port)});
  return false;
}

/// A slot that is slower than its card costs nothing while it still carries the port's rate.
void check_pcie(Exam& exam, const NicPort& port, double gigabits) {
  const auto read = [&](const char* name) { return port.pci.empty() ? 0 : number_in(port.pci / name).value_or(0); };
  const double speed = read("current_link_speed");
  const double width = read("current_link_width");
  const double raw = speed * width;
  if (raw > 0 && raw < gigabits && raw < read("max_link_speed") * read("max_link_width"))
    exam.add({Check::speed, Verdict::warning, port.name,
              formatted("the PCIe link of {} runs at {:g} GT/s x{:g}, of {:g} GT/s x{:g}, too slow for {:g} Gb/s",
                        port.name, speed, width, read("max_link_speed"), read("max_link_width"), gigabits),
              "reseat the card, and check its slot and the firmware's settings for it"});
}

void read_speed(Exam& exam, const NicPort& port, Siblings& speeds) {
  const auto number = number_in(port.folder / (port.is_interface() ? "speed" : "rate"));
  // A virtual interface has no speed.
  if (port.fabric == Fabric::ip && (number ? *number <= 0 : port.pci.empty())) return;
  if (number.value_or(0) <= 0) return unreadable(exam, Check::speed, port, "speed");
  const double gigabits = port.is_interface() ? *number / 1000 : *number;
  speeds[model_of(port)].push_back({&port, gigabits});
  check_pcie(exam, port, gigabits);
}

void read_mtu(Exam& exam, const NicPort& port, const std::optional<Path>& interface, Siblings& mtus) {
  const auto mtu = interface ? number_in(*interface / "mtu") : std::nullopt;
  if (!mtu) return unreadable(exam, Check::mtu, port, "MTU");
  if (!port.is_roce() || *mtu >= kFullRoceMtu) return mtus[model_of(port)].push_back({&port, *mtu});
  exam.add({Check::mtu, Verdict::warning, port.name,
            formatted("{} has an MTU of {:g}, too small for RoCE's largest packets", port.name, *mtu),
            formatted("run `ip link set {} mtu 4200`, if its switches allow that", interface->filename().string())});
}

void compare(Exam& exam, Check check, const Siblings& all, const char* has, const char* unit, const char* fix) {
  for (const auto& [model, siblings] : all) {
    const Reading& best = *std::ranges::max_element(siblings, {}, &Reading::value);
    for (const auto& [port, value] : siblings) {
      const std::string text = formatted("{} {} {:g}{}", port->name, has, value, unit);
      if (value == best.value) {
        exam.ok(check, port->name, text);
      } else {
        exam.add({check, Verdict::warning, port->name,
                  formatted("{}, and {}, of the same model, {:g}{}", text, best.port->name, best.value, unit),
                  fix + if_unused(*port)});
      }
    }
  }
}

}  // namespace

void check_ports(Exam& exam) {
  exam.isolate({Check::port, Check::speed, Check::gid, Check::mtu}, "asking the NICs' drivers", [&] {
    const std::vector<NicPort> ports = selected_ports(exam.settings);
    if (ports.empty())
      exam.add({Check::port, Verdict::fault, "", "this node has no NIC that the settings select",
                "check BRAID_BACKEND, BRAID_NICS, NCCL_IB_HCA and NCCL_SOCKET_IFNAME, and that the driver is loaded"});
    check_absent(exam, ports);
    const bool any_up = std::ranges::any_of(ports, &NicPort::is_up);
    Siblings speeds;
    Siblings mtus;
    for (const NicPort& port : ports) {
      if (!check_state(exam, port, any_up)) continue;
      read_speed(exam, port, speeds);
      if (port.is_interface()) {
        read_mtu(exam, port, port.folder, mtus);
      } else if (port.is_roce()) {
        const auto interface = check_gids(exam, port);
        read_mtu(exam, port, interface ? std::optional(host::sysfs() / "class/net" / *interface) : std::nullopt, mtus);
      } else if (!attribute(port.folder / "link_layer")) {
        unreadable(exam, Check::gid, port, "link layer");
      }
    }
    compare(exam, Check::speed, speeds, "runs at", " Gb/s", "check its cable and its switch port");
    compare(exam, Check::mtu, mtus, "has an MTU of", "", "give them one MTU with `ip link set`");
  });
}

}  // namespace braid::cli::doctor
