// braid info: what the plugin would do on this host, and why.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "abi/network_tuning.h"
#include "base/aliases.h"
#include "cli/driver/outcome.h"
#include "host/nccl_conf.h"
#include "host/network.h"

namespace braid::cli {

struct InfoOptions {
  bool all = false;
  bool json = false;
};

struct BackendState {
  std::string_view name;
  bool usable = false;
  std::string detail;  ///< Its library and provider, or why it is unusable.
  std::vector<Nic> nics;
};

struct SettingState {
  const Setting* what;
  std::string value;   ///< As a user would type it. Empty if braid chose none.
  std::string origin;  ///< `default`, `automatic`, `environment` or `file:line`.
  bool valid = true;
  const Alias* alias = nullptr;  ///< If that gave the value. The origin is then its own.
};

struct ExportState {
  std::string name;
  std::string value;
  std::string origin;  ///< `braid`, `environment` or `file:line`.
};

struct Info {
  std::string host;
  size_t cpus = 0;
  std::string plugin;
  std::vector<std::string> conf_files;
  std::vector<BackendState> backends;
  std::unique_ptr<host::Network> network;  ///< Null if the back end or the devices could not be had.
  Protocols protocols = 0;                 ///< Those that NCCL may choose. None if init would fail.
  std::vector<abi::NetworkTuning::Choice> tuning;
  std::vector<ExportState> exports;
  std::vector<SettingState> settings;
  std::vector<std::string> unused;  ///< Other programs' network settings.
  std::vector<std::string> warnings;
  std::vector<std::string> errors;
  int exit_status = kExitFine;
};

/// Adds the settings, and what is wrong with them or their files. Returns the good ones.
Settings gather_settings(Info& info, const host::NcclConf& conf);
BackendState try_backend(const host::BackendName& name, const Settings& settings);
/// Opens the back end as the plugin would. Adds the network, its exports and its protocols, or the errors.
void gather_network(Info& info, const host::NcclConf& conf, const Settings& settings);

/// With the length of its subnet's prefix: `10.1.0.7/16`.
std::string address_of(const Nic& nic);
/// The ways in which a device reaches it.
std::vector<std::string> gpu_memory_of(const NicFacts& facts);

std::vector<std::string> names_in(Protocols set);

void print_text(const Info& info, bool all_settings);
std::string to_json(const Info& info);

int run_info(const host::NcclConf& conf, const InfoOptions& options);

}  // namespace braid::cli
