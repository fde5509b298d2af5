#pragma once

#include <memory>
#include <span>

#include "base/settings.h"
#include "core/module.h"
#include "core/tuning.h"

namespace braid::host {

struct BackendName {
  /// Whether its NICs are network interfaces, ports of verbs devices or domains of libfabric.
  enum class Kind { tcp, verbs, rdm };

  std::string_view name;
  std::string_view module;
  std::string_view source;  ///< What to install if the module is missing.
  Kind kind;
  bool (*worth_trying)(const Settings& settings);  ///< If BRAID_BACKEND names none.
};

/// Every back end that BRAID_BACKEND can name, best first.
std::span<const BackendName> backend_names();

/// Loads a back end's module from `folder` and opens it. Throws the reason if it cannot be used.
std::unique_ptr<Backend> open_backend(const BackendName& backend, const std::string& folder, const Settings& settings);

struct Device {
  std::string name;
  std::vector<Nic> nics;
  NicFacts facts;
};

/// What the settings come to on this host: a back end, its devices, and every value that was left to braid.
struct Network {
  Network(const Settings& settings, const std::string& module_folder);

  Device make_device(std::vector<Nic> nics) const;
  /// Why NCCL may not join these NICs into a device. Empty if it may.
  std::string objection_to_joining(const std::vector<Nic>& nics) const;
  std::vector<Nic> standbys_of(const Device& device) const;
  /// That of the first device.
  Plan usual_plan() const { return backend->plan(devices.front().nics); }

  std::string backend_name;
  std::unique_ptr<Backend> backend;
  std::vector<Device> devices;
  std::vector<Nic> interfaces;  ///< For control links, where the NICs cannot carry them.
  std::vector<std::string> warnings;
  std::string fallback;  ///< The warning that TCP is used though the host has RDMA, if it is among them.

 private:
  void choose_backend(const std::string& module_folder);
  std::vector<std::vector<Nic>> choose_groups();
  NicFacts facts_of(const Nic& nic) const;

  BackendName::Kind kind_ = BackendName::Kind::tcp;
  Settings settings_;
};

}  // namespace braid::host
