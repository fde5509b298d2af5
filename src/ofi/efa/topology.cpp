#include "ofi/efa/topology.h"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace braid::ofi::efa {
namespace {

namespace fs = std::filesystem;

struct Instance {
  std::string_view type;
  const char* file;
};

constexpr Instance kInstances[] = {
    {"p4d.24xlarge", "p4d.xml"}, {"p4de.24xlarge", "p4d.xml"}, {"g5.48xlarge", "g5.48xlarge.xml"}};

constexpr const char* kVariable = "NCCL_TOPO_FILE";
/// NCCL reads this one unless the variable is set.
constexpr const char* kSiteFile = "/var/run/nvidia-topologyd/virtualTopology.xml";

fs::path installed(const char* file) {
  Dl_info module{};
  ::dladdr(static_cast<const void*>(kInstances), &module);
  std::error_code unknown;
  return fs::weakly_canonical(module.dli_fname, unknown).parent_path() / "braid/topology" / file;
}

}  // namespace

// SYSFS_PATH tells the provider, too, where sysfs is.
std::string instance_type() {
  const std::string_view sysfs = variable("SYSFS_PATH");
  std::string type;
  std::ifstream(fs::path(sysfs.empty() ? "/sys" : sysfs) / "devices/virtual/dmi/id/product_name") >> type;
  return type;
}

float latency_of(std::string_view instance_type) {
  const std::string_view family = instance_type.substr(0, instance_type.find('.'));
  if (family == "p3dn") return 150;
  const int generation = family.starts_with('p') ? std::atoi(std::string(family.substr(1)).c_str()) : 0;
  return generation > 5 || family == "p5en" || family == "g7e" ? 35 : 75;
}

std::optional<Export> export_topology() {
  const auto* instance = std::ranges::find(kInstances, instance_type(), &Instance::type);
  std::error_code unknown;
  if (instance == std::end(kInstances) || fs::exists(kSiteFile, unknown)) return {};
  const fs::path file = installed(instance->file);
  if (fs::exists(file, unknown) || !variable(kVariable).empty()) return export_one(kVariable, file.c_str());
  log::warn("{} is missing, so NCCL cannot tell which GPU is near which NIC on this {}; install braid again, or set {}",
            file.native(), instance->type, kVariable);
  return {};
}

}  // namespace braid::ofi::efa
