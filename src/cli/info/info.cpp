#include "cli/info/info.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "abi/protocol_guard.h"
#include "abi/tuner_guard.h"
#include "base/error.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/say.h"
#include "cli/target.h"
#include "host/machine.h"

namespace braid::cli {
namespace {

void add_error(Info& info, int exit_status, std::string text) {
  info.errors.push_back(std::move(text));
  info.exit_status = std::max(info.exit_status, exit_status);
}

std::string origin_of(const host::NcclConf& conf, std::string_view variable) {
  const auto origin = conf.origins.find(variable);
  return origin == conf.origins.end() ? "environment" : origin->second;
}

/// An error or warning that a setting caused starts with its name.
std::string culprit_of(const std::string& error) { return error.substr(0, error.find_first_of("= ")); }

std::string value_in(const Settings& settings, const Setting& setting) {
  if (const auto* text = std::get_if<std::string Settings::*>(&setting.field)) return settings.**text;
  const std::optional<uint64_t> number = settings.*std::get<std::optional<uint64_t> Settings::*>(setting.field);
  if (!number) return {};
  if (setting.type == Setting::Type::duration) return formatted("{}us", *number / 1000);
  return setting.type == Setting::Type::size ? size_text(*number) : std::to_string(*number);
}

/// Parses each setting alone, so that every bad one is reported. Returns the good ones.
Settings parse_each(Info& info, const host::NcclConf& conf) {
  Environment good = conf.environment;
  for (const Setting& setting : setting_table()) {
    const Alias* alias = alias_for(setting.name, conf.environment);
    const std::string_view name = alias != nullptr ? alias->name : setting.name;
    const std::string_view given =
        alias != nullptr ? bare_value(conf.environment, name) : setting.given(conf.environment);
    SettingState& state =
        info.settings.emplace_back(SettingState{.what = &setting, .value = std::string(given), .alias = alias});
    if (state.value.empty()) {
      state.value = setting.preset;
      state.origin = setting.preset.empty() ? "automatic" : "default";
      continue;
    }
    state.origin = origin_of(conf, name);
    try {
      const auto& variable = *conf.environment.find(name);
      const Settings alone = parse_settings({variable});
      if (alias != nullptr) state.value = alias->value(conf.environment);
      if (!alone.warnings.empty()) state.value = value_in(alone, setting);
    } catch (const Error& error) {
      state.valid = false;
      good.erase(std::string(name));
      add_error(info, kExitBadInput, conf.located(name, error.what()));
    }
  }
  Settings settings = parse_settings(good);
  for (const std::string& warning : settings.warnings)
    info.warnings.push_back(conf.located(culprit_of(warning), warning));
  return settings;
}

void open_network(Info& info, const host::NcclConf& conf, const Settings& settings) {
  try {
    info.network = std::make_unique<host::Network>(settings, own_libraries());
    info.warnings.insert(info.warnings.end(), info.network->warnings.begin(), info.network->warnings.end());
  } catch (const Error& error) {
    // With no usable back end, no value would have worked.
    const bool bad_setting = error.fault() == Fault::usage && std::ranges::any_of(info.backends, &BackendState::usable);
    for (SettingState& state : info.settings)
      if (bad_setting && state.what->name == culprit_of(error.what())) state.valid = false;
    add_error(info, bad_setting ? kExitBadInput : kExitFault, conf.located(culprit_of(error.what()), error.what()));
  }
}

void gather_exports(Info& info, const host::NcclConf& conf, const Settings& settings) {
  const abi::ProtocolGuard::Result guarded = abi::ProtocolGuard(*info.network, settings).apply(0);
  info.protocols = guarded.allowed;
  for (const std::string& warning : guarded.warnings)
    info.warnings.push_back(conf.located(culprit_of(warning), warning));
  std::vector<Export> exports = info.network->backend->exports();
  exports.insert(exports.end(), guarded.exports.begin(), guarded.exports.end());
  const abi::NetworkTuning for_network(*info.network, settings, false);
  info.tuning = for_network.choices;
  std::ranges::copy(for_network.export_for_nccl(), std::back_inserter(exports));
  const auto tuning = abi::TunerGuard::of_job();
  if (const auto early = tuning.export_early_connections()) exports.push_back(*early);
  if (!tuning.error().empty()) add_error(info, kExitBadInput, tuning.error());
  // Not by Export::by_braid alone: this is the back end's second opening, which finds what the first has set.
  for (const Export& one : exports) {
    const bool given = !one.by_braid && conf.environment.contains(one.name);
    info.exports.push_back({one.name, one.value, given ? origin_of(conf, one.name) : "braid"});
  }
}

/// The settings that would ask for just what braid chose, for the first device where that matters.
Settings choices_of(const host::Network& network, const Settings& given) {
  const Plan plan = network.usual_plan();
  Settings chosen;
  chosen.backend = network.backend_name;
  chosen.mover = name_of(network.backend->mover());
  chosen.paths = plan.config.paths_per_pair;
  chosen.workers = network.backend->workers();
  chosen.chunk_bytes = plan.chunk_bytes;
  chosen.eager_bytes = plan.config.eager_bytes;
  bool ipv4 = false;
  bool ipv6 = false;
  std::vector<Nic> interfaces = network.interfaces;
  chosen.nics = joined(network.devices, ",", &host::Device::name);
  for (const host::Device& device : network.devices)
    if (network.interfaces.empty()) interfaces.insert(interfaces.end(), device.nics.begin(), device.nics.end());
  for (const Nic& nic : interfaces) (is_ipv4(nic.ip) ? ipv4 : ipv6) = true;
  // On TCP, BRAID_NICS leaves the filter nothing to choose.
  if (given.nics.empty() || !network.interfaces.empty())
    chosen.socket_ifname = "=" + joined(interfaces, ",", &Nic::name);
  if (ipv4 != ipv6) chosen.socket_family = ipv4 ? "AF_INET" : "AF_INET6";
  return chosen;
}

Info gather(const host::NcclConf& conf) {
  Info info{
      .host = host::host_name(), .cpus = host::usable_cpus(), .plugin = default_plugin(), .conf_files = conf.files};
  const Settings settings = gather_settings(info, conf);
  if (std::error_code ignored; !std::filesystem::exists(info.plugin, ignored))
    add_error(info, kExitFault, formatted("the plugin {} is missing; run `make install`", info.plugin));

  for (const host::BackendName& name : host::backend_names()) info.backends.push_back(try_backend(name, settings));
  gather_network(info, conf, settings);
  info.unused = unused_settings(conf.environment, !info.network || info.network->on_verbs());
  if (info.network) {
    // It may have opened only by setting another program's variable aside.
    const host::Network& network = *info.network;
    BackendState& in_use = *std::ranges::find(info.backends, network.backend_name, &BackendState::name);
    if (!in_use.usable) in_use = {in_use.name, true, network.backend->description(), network.backend->nics()};
    const Settings chosen = choices_of(*info.network, settings);
    for (SettingState& state : info.settings)
      if (state.value.empty()) state.value = value_in(chosen, *state.what);
  }
  return info;
}

}  // namespace

Settings gather_settings(Info& info, const host::NcclConf& conf) {
  info.warnings = conf.warnings;
  for (const std::string& error : conf.errors) add_error(info, kExitBadInput, error);
  for (const auto& variable : conf.environment)
    for (const std::string& warning : misspelt_settings({variable}))
      info.warnings.push_back(conf.located(variable.first, warning));
  return parse_each(info, conf);
}

BackendState try_backend(const host::BackendName& name, const Settings& settings) {
  try {
    const auto backend = host::open_backend(name, own_libraries(), settings);
    return {name.name, true, backend->description(), backend->nics()};
  } catch (const std::exception& error) {
    return {name.name, false, error.what()};
  }
}

void gather_network(Info& info, const host::NcclConf& conf, const Settings& settings) {
  open_network(info, conf, settings);
  if (info.network) gather_exports(info, conf, settings);
}

std::string address_of(const Nic& nic) {
  return formatted("{}/{}", to_text(nic.ip), nic.prefix - (is_ipv4(nic.ip) ? 96 : 0));
}

std::vector<std::string> gpu_memory_of(const NicFacts& facts) {
  std::vector<std::string> ways;
  if (facts.peer_memory) ways.emplace_back("peer memory");
  if (facts.dmabuf) ways.emplace_back("DMA-BUF");
  if (facts.direct) ways.emplace_back("Data Direct");
  return ways;
}

std::vector<std::string> names_in(Protocols set) {
  return set == 0 ? std::vector<std::string>() : split(name_of(set), ',');
}

int run_info(const host::NcclConf& conf, const InfoOptions& options) {
  const Info info = gather(conf);
  if (options.json)
    std::fputs(to_json(info).c_str(), stdout);
  else
    print_text(info, options.all);
  std::fflush(stdout);
  for (const std::string& warning : info.warnings) say(stderr, "braid: warning: {}", warning);
  for (const std::string& error : info.errors) say(stderr, "braid: {}", error);
  return info.exit_status;
}

}  // namespace braid::cli
