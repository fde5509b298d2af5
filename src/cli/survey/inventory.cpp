#include "cli/survey/inventory.h"

#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/settings.h"
#include "base/text.h"
#include "cli/driver/children.h"
#include "cli/target.h"
#include "host/network.h"

namespace braid::cli::survey {
namespace {

void add(Inventory& inventory, const Inventory::Entry& entry) {
  if (inventory.count == inventory.nics.size())
    throw BadInput(formatted("a survey takes {} NICs of a host at most; choose some with BRAID_NICS", inventory.count));
  inventory.nics[inventory.count++] = entry;
}

void add_selected(Inventory& inventory, const Settings& settings) {
  const host::Network network(settings, std::filesystem::path(default_plugin()).parent_path());
  inventory.backend = {network.backend_name};
  if (!network.warnings.empty()) inventory.warning = {network.warnings.front()};
  for (const host::Device& device : network.devices) {
    for (const Nic& nic : device.nics) {
      if (!nic.unplugged)
        add(inventory, {{nic.name}, nic.ip, nic.prefix, network.make_device({nic}).facts.megabits});
      else if (!settings.nics.empty())
        add(inventory, {{nic.name}});
    }
  }
}

/// One NIC of BRAID_NICS that is down must not cost the others. It is listed, and its transfers will say what is wrong.
/// Returns whether some work and some do not.
bool add_each_named(Inventory& inventory, Settings settings) {
  std::set<std::string> names;
  for (const std::string& device : split(settings.nics, ','))
    for (const std::string& name : split(device, '+')) names.insert(name);
  if (names.contains("")) return false;
  size_t absent = 0;
  for (const std::string& name : names) {
    settings.nics = name;
    try {
      add_selected(inventory, settings);
    } catch (const Error&) {
      add(inventory, {{name}});
      ++absent;
    }
  }
  return absent > 0 && absent < names.size();
}

void list_nics(Inventory& inventory) {
  const Settings settings = parse_settings(read_environment());
  try {
    add_selected(inventory, settings);
  } catch (const Error&) {
    if (!add_each_named(inventory, settings)) throw;
  }
}

}  // namespace

Inventory take_inventory(Duration limit) {
  const Shared<Inventory> found;
  const Outcome outcome = run_child(limit, [&] {
    note_step("listing the NICs");
    try {
      list_nics(*found);
    } catch (const Error& error) {
      conclude({error.fault() == Fault::usage ? Status::bad_input : Status::fail, error.what()});
    }
    vanish();
  });
  if (outcome.status == Status::pass) return *found;
  return {.error = {outcome.detail}, .bad_setting = outcome.status == Status::bad_input};
}

}  // namespace braid::cli::survey
