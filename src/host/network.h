#pragma once

#include <memory>
#include <span>

#include "base/settings.h"
#include "core/module.h"
#include "core/tuning.h"

namespace braid::host {

struct BackendName {
  std::string_view name;
  std::string_view module;  ///< Empty if this release lacks it.
};

/// Every back end that BRAID_BACKEND can name, best first.
std::span<const BackendName> backend_names();

/// Loads a back end's module from `folder` and opens it. Throws the reason if it cannot be used.
std::unique_ptr<Backend> open_backend(const BackendName& backend, const std::string& folder, const Settings& settings);

struct Device {
  std::string name;
  std::vector<Nic> nics;
  std::string pci_path;
  int megabits = 0;
};

Device make_device(std::vector<Nic> nics);

/// What the settings come to on this host: a back end, its devices, and every value that was left to braid.
struct Network {
  Network(const Settings& settings, const std::string& module_folder);

  std::vector<Nic> standbys_of(const Device& device) const;
  uint32_t chunk_bytes_of(const Device& device) const;
  Tuning tuning_of(const Device& device) const;

  std::string backend_name;
  std::unique_ptr<Backend> backend;
  std::vector<Device> devices;
  size_t workers;

 private:
  Settings settings_;
};

}  // namespace braid::host
