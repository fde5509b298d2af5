// Reads what the kernel says of the node's hardware.
#pragma once

#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace braid::cli::doctor {

using Path = std::filesystem::path;

/// Ends a check as unknown.
class Unreadable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};
constexpr const char* kHowToRead = "run the doctor as root, with the host's /sys in view";

/// The first line of a file, if it can be read.
std::optional<std::string> attribute(const Path& file);
/// The number that it starts with.
std::optional<double> number_in(const Path& file);
/// In natural order, and none if the folder is absent. Throws Unreadable.
std::vector<Path> entries_of(const Path& folder);
/// The entries of /sys/`top`/`rest`. Throws Unreadable if `top` is empty, lest a hidden sysfs look like no hardware.
std::vector<Path> listed_under(const char* top, const char* rest);

struct PciGpu {
  Path pci;
  bool amd = false;
};

/// Throws Unreadable.
std::vector<PciGpu> pci_gpus();

}  // namespace braid::cli::doctor
