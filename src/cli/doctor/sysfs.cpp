#include "cli/doctor/sysfs.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "host/machine.h"
#include "host/topology.h"

namespace braid::cli::doctor {

namespace fs = std::filesystem;

std::optional<std::string> attribute(const Path& file) {
  std::ifstream stream(file);
  std::string line;
  if (!std::getline(stream, line)) return {};
  return std::string(trimmed(line));
}

std::optional<double> number_in(const Path& file) {
  const std::string text = attribute(file).value_or("");
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  return end == text.c_str() ? std::nullopt : std::optional(number);
}

std::vector<Path> entries_of(const Path& folder) {
  std::error_code error;
  std::vector<Path> entries{fs::directory_iterator(folder, error), {}};
  if (error && error != std::errc::no_such_file_or_directory)
    throw Unreadable(formatted("cannot list {}: {}", folder.string(), error.message()));
  std::ranges::sort(entries, {}, [](const Path& entry) { return std::pair(entry.native().size(), entry.native()); });
  return entries;
}

std::vector<Path> listed_under(const char* top, const char* rest) {
  const Path folder = host::sysfs() / top;
  if (entries_of(folder).empty()) throw Unreadable(formatted("{} is absent or empty", folder.string()));
  return entries_of(folder / rest);
}

std::vector<PciGpu> pci_gpus() {
  std::vector<PciGpu> gpus;
  for (const Path& device : listed_under("bus", "pci/devices")) {
    const auto vendor = number_in(device / "vendor");
    const auto kind = number_in(device / "class");
    if (!vendor || !kind) throw Unreadable(formatted("cannot read the vendor and class of {}", device.string()));
    if (host::is_gpu(static_cast<unsigned>(*vendor), static_cast<unsigned>(*kind) >> 16U))
      gpus.push_back({fs::canonical(device), *vendor == host::kPciAmd});
  }
  return gpus;
}

}  // namespace braid::cli::doctor
