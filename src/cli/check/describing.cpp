// Cases on what a plugin says about itself and its devices.
#include <set>
#include <string>
#include <vector>

#include "cli/check/cases.h"
#include "cli/check/traffic.h"
#include "cli/driver/plugin_log.h"

namespace braid::cli {
namespace {

void table(Subject& subject) {
  const Net& net = subject.net();
  require(net.name() && *net.name(), "the table has no name, so NCCL_NET cannot select it");
  for (const char* function : {"init", "devices", "getProperties", "listen", "connect", "accept", "regMr", "deregMr",
                               "isend", "irecv", "iflush", "test", "closeSend", "closeRecv", "closeListen"}) {
    require(net.has(function), "the table has no {}", function);
  }
  require(subject.abi < 11 || net.has("finalize"), "the table has no finalize");
}

/// A field that the plugin leaves alone still holds the filling, whichever that was.
Properties complete_properties(const Context& context, int device) {
  const Properties first = context.properties(device, 0xA5);
  const Properties second = context.properties(device, 0x5A);
  const auto is_set = [&](const char* name, auto Properties::*field) {
    const auto filled = [&](const Properties& properties, std::byte fill) {
      const auto bytes = std::as_bytes(std::span(&(properties.*field), 1));
      return bytes.front() == fill && bytes.back() == fill;
    };
    require(!filled(first, std::byte{0xA5}) || !filled(second, std::byte{0x5A}),
            "getProperties does not set {} of device {}", name, device);
  };
  is_set("name", &Properties::name);
  is_set("pciPath", &Properties::pci_path);
  is_set("guid", &Properties::guid);
  is_set("ptrSupport", &Properties::ptr_support);
  is_set("regIsGlobal", &Properties::reg_is_global);
  is_set("forceFlush", &Properties::force_flush);
  is_set("speed", &Properties::speed);
  is_set("port", &Properties::port);
  is_set("latency", &Properties::latency);
  is_set("maxComms", &Properties::max_comms);
  is_set("maxRecvs", &Properties::max_recvs);
  is_set("netDeviceType", &Properties::device_type);
  is_set("netDeviceVersion", &Properties::device_version);
  is_set("maxP2pBytes", &Properties::max_p2p_bytes);
  is_set("maxCollBytes", &Properties::max_coll_bytes);
  is_set("maxMultiRequestSize", &Properties::max_multi_request_size);
  is_set("railId", &Properties::rail_id);
  is_set("planeId", &Properties::plane_id);
  return first;
}

void require_sound(const Context& context, const Properties& properties, int device) {
  const auto rule = [&](bool holds, const char* breach) { require(holds, "device {} {}", device, breach); };
  rule(properties.name && *properties.name, "has no name");
  rule(properties.ptr_support & BRAID_NCCL_PTR_HOST, "does not offer host memory in ptrSupport");
  rule(!(properties.ptr_support & BRAID_NCCL_PTR_DMABUF) || context.net.has("regMrDmaBuf"),
       "offers DMA-BUF, but the table has no regMrDmaBuf");
  rule(properties.max_recvs >= 1, "has a maxRecvs below 1");
  rule(properties.max_p2p_bytes >= 1 && properties.max_p2p_bytes <= size_t{1} << 40U,
       "has a maxP2pBytes outside 1 to 2^40");
  rule(properties.rail_id >= BRAID_NET_UNSET && properties.plane_id >= BRAID_NET_UNSET,
       "has a railId or planeId below -1");
  rule(properties.members.count >= 0 && properties.members.count <= (context.net.version() >= 12 ? 8 : 4),
       "has a vProps.ndevs that is unset or beyond its array");
}

/// Checks every device, and returns the names.
std::vector<std::string> survey(const Context& context) {
  std::vector<std::string> names;
  std::vector<const char*> lent;
  for (int device = 0; device < context.devices(); ++device) {
    const Properties properties = complete_properties(context, device);
    require_sound(context, properties, device);
    lent.push_back(properties.name);
    names.emplace_back(properties.name);
  }
  for (size_t device = 0; device < names.size(); ++device) {
    require(names[device] == lent[device], "the name of device {} does not outlive getProperties", device);
  }
  return names;
}

void properties(Subject& subject) {
  const std::vector<std::string> names = survey(subject.context());
  std::set<std::string> seen;
  for (const std::string& name : names) {
    require(seen.insert(name).second, "two devices are named \"{}\", and NCCL's topology would merge them", name);
  }
  require(survey(subject.context()) == names, "the devices or their names changed between two calls");
}

void log_levels(Subject& subject) {
  transfer(subject.connect_to_self(), singles({8}));
  const LogSummary log = plugin_log_summary();
  if (log.lines == 0) skip("the plugin logged nothing");
  require(log.misnumbered.empty(), "{}", log.misnumbered);
}

/// Returns false if the plugin refuses, as it may.
bool join_and_use(Subject& subject, const std::vector<int>& members) {
  Context& context = subject.context();
  int joined = -1;
  if (context.net.make_vdevice(&joined, members) != BRAID_NCCL_SUCCESS) return false;
  require(joined >= 0 && joined < context.devices(), "makeVDevice gave device {}, but devices counts {}", joined,
          context.devices());
  const Properties whole = context.properties(joined);
  int speed = 0;
  for (const int member : members) {
    const Properties part = context.properties(member);
    speed += part.speed;
    require(members.size() == 1 || std::string_view(whole.name) != part.name,
            "the joined device has the name of its member, \"{}\"", part.name);
  }
  require(whole.speed == speed, "the joined device has speed {}, but its members add up to {}", whole.speed, speed);
  // The release that asks again at each init loads nothing newer than v11.
  int again = joined;
  if (subject.abi == 11) require_success(context.net.make_vdevice(&again, members), "a repeated makeVDevice");
  require(again == joined, "makeVDevice gave device {} and then {} for the same members", joined, again);
  transfer(connect_to_self(context, joined), assorted());
  return true;
}

void joined_device(Subject& subject) {
  if (!subject.net().has("makeVDevice")) skip("the table has no makeVDevice");
  const int other = (subject.device + 1) % subject.context().devices();
  const bool one = join_and_use(subject, {subject.device});
  const bool two = other != subject.device && join_and_use(subject, {subject.device, other});
  if (!one && !two) skip("the plugin refused to join these devices");
}

constexpr Case kCases[] = {
    {"table", "The table has a name before init, and every required function.", table},
    {"properties", "Every field is set and in range, nothing else is written, and names are unique and stable.",
     properties},
    {"log_levels", "Levels are numbered for NCCL, or for newer RCCL in a file named librccl-*.", log_levels},
    {"joined_device", "A device from makeVDevice is counted, has the summed speed and carries data.", joined_device,
     nullptr, 9},
};

}  // namespace

std::span<const Case> describing_cases() { return kCases; }

}  // namespace braid::cli
