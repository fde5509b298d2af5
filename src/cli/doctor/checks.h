// The checks. Those that touch a driver or a plugin do so in a child process.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/doctor/exam.h"
#include "cli/doctor/loader.h"
#include "cli/doctor/nic_ports.h"
#include "host/network.h"

namespace braid::cli::doctor {

/// A net plugin after its init.
struct Started {
  Loaded plugin;
  std::vector<std::string> devices;
  std::string failure;  ///< Of init. There are then no devices.
};

/// Fills in the exam's settings, so it comes first.
void check_settings(Exam& exam);

Started start(const Exam& exam, const Loaded& plugin);
/// Returns the plugin that the job would use, or else the last that it would try to start.
std::optional<Started> check_plugin(Exam& exam);
void check_tuner(Exam& exam, const std::optional<Started>& net);
void check_loopback(Exam& exam, std::optional<Started> net);

/// With the next two, which need the back end open. `network` is null if there is none.
void check_backend(Exam& exam);
void check_slingshot(Exam& exam, const host::Network* network);
void check_gpudirect(Exam& exam, const host::Network* network);

void check_ports(Exam& exam);
/// For a RoCE port. Returns the network interface under its GID, if that is known.
std::optional<std::string> check_gids(Exam& exam, const NicPort& port);

void check_limits(Exam& exam);
void check_pci(Exam& exam);

}  // namespace braid::cli::doctor
