#include "base/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>

#include "base/number.h"
#include "cli/info/info.h"
#include "cli/say.h"

namespace braid::cli {
namespace {

void print_backends(const Info& info) {
  std::puts("\nBack ends");
  for (const BackendState& backend : info.backends) {
    const bool in_use = info.network && info.network->backend_name == backend.name;
    const char* unless_in_use = backend.usable ? "usable" : "unusable";
    const std::string nics = joined(backend.nics, ", ", &Nic::name);
    say(stdout, "  {:<4} {:<9} {}{}{}", backend.name, in_use ? "in use" : unless_in_use, backend.detail,
        nics.empty() ? "" : "; NICs ", nics);
  }
}

void print_network(const host::Network& network, Protocols protocols) {
  std::puts("\nDevices");
  for (size_t number = 0; number < network.devices.size(); ++number) {
    const host::Device& device = network.devices[number];
    const std::string addresses = joined(device.nics, " + ", address_of);
    say(stdout, "  {}  {:<12} {:<18}  {:g} Gb/s  {}", number, device.name, addresses, device.facts.megabits / 1000.0,
        device.facts.pci_path.empty() ? "no PCI path" : device.facts.pci_path);
    if (device.facts.reaches_gpu()) say(stdout, "     GPU memory: {}", fmt::join(gpu_memory_of(device.facts), ", "));
    const std::string standbys = joined(network.standbys_of(device, protocols), ", ", &Nic::name);
    if (!standbys.empty()) say(stdout, "     standbys: {}", standbys);
  }
  if (const std::string advice = network.advice_on_standbys(protocols); !advice.empty()) say(stdout, "  {}.", advice);
  const Plan plan = network.usual_plan();
  say(stdout, "  Workers: {}. Paths for each NIC pair: {}. Chunk size: {}.", network.backend->workers(),
      plan.config.paths_per_pair, size_text(plan.chunk_bytes));
}

void print_tuning(const Info& info) {
  if (!info.tuning.empty()) std::puts("\nTuning of NCCL");
  for (const auto& [what, value, reason] : info.tuning) say(stdout, "  {:<17} {:<26} as {}", what, value, reason);
}

void print_exports(const Info& info) {
  if (!info.exports.empty()) std::puts("\nExports");
  for (const ExportState& one : info.exports)
    say(stdout, "  {:<28} {:<10.80} {}", one.name, one.value, one.origin == "braid" ? "set by braid" : one.origin);
}

/// The settings that a site is likely to need, each with the back ends on which it does anything. None means all.
constexpr std::pair<std::string_view, std::string_view> kMainSettings[] = {
    {"BRAID_BACKEND", ""},
    {"BRAID_NICS", ""},
    {"BRAID_PATHS", ""},
    {"BRAID_PATH_TIMEOUT", ""},
    {"BRAID_PEER_TIMEOUT", ""},
    {"NCCL_SOCKET_IFNAME", ""},
    {"BRAID_WORKERS", "tcp"},
    {"BRAID_TUNE", "tcp"},
    {"BRAID_MOVER", "tcp cxi efa ofi"},
    {"BRAID_PROTOCOLS", "ib mrc cxi efa ofi"},
    {"BRAID_DMABUF", "ib mrc cxi efa"},
    {"BRAID_EFA_FABRIC", "efa"},
    {"FI_PROVIDER", "ofi"},
    {"NCCL_IB_HCA", "ib mrc"},
    {"NCCL_IB_GID_INDEX", "ib mrc"},
    {"NCCL_IB_SL", "ib"},
    {"NCCL_IB_TC", "ib mrc"},
    {"BRAID_MRC_LIBRARY", "mrc"},
    {"BRAID_MRC_SHIM", "mrc"},
};

bool matters(const SettingState& state, const Info& info) {
  if (state.origin != "default" && state.origin != "automatic") return true;
  const auto* main = std::ranges::find(kMainSettings, state.what->name, [](const auto& row) { return row.first; });
  if (main == std::end(kMainSettings)) return false;
  return main->second.empty() ||
         (info.network && std::ranges::count(split(main->second, ' '), info.network->backend_name) > 0);
}

void print_settings(const Info& info, bool all) {
  std::puts("\nSettings");
  size_t hidden = 0;
  for (const SettingState& state : info.settings) {
    if (!all && !matters(state, info)) {
      ++hidden;
      continue;
    }
    std::string how = state.origin == "automatic" ? formatted(": {}", state.what->automatic) : "";
    if (state.alias != nullptr) how = formatted(", as {}", state.alias->name);
    say(stdout, "  {:<28} {:<10.80} {}{}{}", state.what->name, state.value.empty() ? "-" : state.value, state.origin,
        how, state.valid ? "" : " (not valid)");
  }
  if (hidden > 0) say(stdout, "  {} more are not set; `braid info --all` shows them.", hidden);
  if (!info.unused.empty()) say(stdout, "  Network settings that braid does not use: {}", fmt::join(info.unused, ", "));
}

}  // namespace

void print_text(const Info& info, bool all_settings) {
  const std::string files = formatted("{}", fmt::join(info.conf_files, ", "));
  say(stdout, "braid {} on {}", PACKAGE_VERSION, info.host);
  say(stdout, "  plugin       {}", info.plugin);
  say(stdout, "  usable CPUs  {}", info.cpus);
  say(stdout, "  nccl.conf    {}", files.empty() ? "none" : files);
  print_backends(info);
  if (info.network) print_network(*info.network, info.protocols);
  if (info.protocols != 0) say(stdout, "  Protocols that NCCL may use: {}.", fmt::join(names_in(info.protocols), ", "));
  print_tuning(info);
  print_exports(info);
  print_settings(info, all_settings);
}

}  // namespace braid::cli
