#include "cli/info/info.h"
#include "cli/json_text.h"

namespace braid::cli {
namespace {

Json list_of(const std::vector<Nic>& nics) {
  Json list = Json::array();
  for (const Nic& nic : nics) list.push_back({{"name", nic.name}, {"address", address_of(nic)}});
  return list;
}

Json in_effect(const host::Network& network, Protocols protocols) {
  Json devices = Json::array();
  for (const host::Device& device : network.devices) {
    devices.push_back({{"name", device.name},
                       {"nics", list_of(device.nics)},
                       {"standbys", list_of(network.standbys_of(device, protocols))},
                       {"megabits", device.facts.megabits},
                       {"pci_path", text_or_null(device.facts.pci_path)},
                       {"gpu_memory", gpu_memory_of(device.facts)}});
  }
  return {{"backend", network.backend_name},
          {"workers", network.backend->workers()},
          {"paths", network.usual_plan().config.paths_per_pair},
          {"chunk_bytes", network.usual_plan().chunk_bytes},
          {"devices", devices}};
}

}  // namespace

std::string to_json(const Info& info) {
  Json backends = Json::array();
  for (const BackendState& one : info.backends)
    backends.push_back(
        {{"name", one.name}, {"usable", one.usable}, {"detail", one.detail}, {"nics", list_of(one.nics)}});
  Json exports = Json::object();
  for (const ExportState& one : info.exports) exports[one.name] = {{"value", one.value}, {"origin", one.origin}};
  Json tuning = Json::array();
  for (const auto& [what, value, reason] : info.tuning)
    tuning.push_back({{"what", what}, {"value", value}, {"reason", reason}});
  Json settings = Json::object();
  for (const SettingState& one : info.settings) {
    settings[std::string(one.what->name)] = {{"value", text_or_null(one.value)},
                                             {"origin", one.origin},
                                             {"alias", one.alias != nullptr ? Json(one.alias->name) : Json()},
                                             {"valid", one.valid},
                                             {"meaning", one.what->meaning}};
  }
  return dump({{"version", PACKAGE_VERSION},
               {"host", info.host},
               {"cpus", info.cpus},
               {"plugin", info.plugin},
               {"conf_files", info.conf_files},
               {"backends", backends},
               {"network", info.network ? in_effect(*info.network, info.protocols) : Json()},
               {"protocols", names_in(info.protocols)},
               {"tuning", tuning},
               {"exports", exports},
               {"settings", settings},
               {"unused", info.unused},
               {"warnings", info.warnings},
               {"errors", info.errors}});
}

}  // namespace braid::cli
