#pragma once

#include <memory>
#include <span>

#include "base/port_range.h"
#include "base/settings.h"
#include "core/config.h"
#include "core/module.h"
#include "host/nic_choice.h"

namespace braid::host {

struct BackendName {
  /// Whether its NICs are network interfaces, ports of verbs devices or domains of libfabric.
  enum class Kind { tcp, verbs, ofi };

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
  Labels labels;
};

/// What the settings come to on this host: a back end, its devices, and every value that was left to braid.
struct Network {
  Network(const Settings& settings, const std::string& module_folder);

  Device make_device(std::vector<Nic> nics) const;
  /// Why NCCL may not join these NICs into a device. Empty if it may.
  std::string objection_to_joining(const std::vector<Nic>& nics) const;
  /// Those that can carry whatever NCCL may choose among `protocols`.
  std::vector<Nic> standbys_of(const Device& device, Protocols protocols) const;
  /// What would give a standby to devices that have none with these protocols. Empty if nothing would.
  std::string advice_on_standbys(Protocols protocols) const;
  std::optional<PortRange> ports() const { return PortRange::parse(settings_.ports); }
  bool on_verbs() const { return kind_ == BackendName::Kind::verbs; }
  /// That of the first device.
  Plan usual_plan() const { return backend->plan(devices.front().nics); }

  std::string backend_name;
  std::unique_ptr<Backend> backend;
  std::vector<Device> devices;
  std::vector<Nic> interfaces;  ///< For control links, where the NICs cannot carry them.
  Protocols safe_protocols = kAllProtocols;
  std::string unsafe_place;  ///< The back end or device on which the others are not.
  std::vector<std::string> warnings;
  std::string fallback;  ///< The warning that TCP is used where RDMA was expected, if it is among them.

 private:
  void choose_backend(const std::string& module_folder);
  std::unique_ptr<Backend> open(const BackendName& candidate, const std::string& module_folder);
  void warn_of_fallback(const std::string& reasons);
  std::vector<std::vector<Nic>> choose_groups();
  void add_device(Device device);
  void add_late_ports();
  bool tears_lines(const Device& device, const Nic& nic) const;
  NicFacts reported_facts(const Nic& nic) const;
  NicFacts facts_of(const Nic& nic) const;

  BackendName::Kind kind_ = BackendName::Kind::tcp;
  Settings settings_;
};

}  // namespace braid::host
