#include "host/gpu.h"

#include <link.h>

#include <string_view>
#include <vector>

#include "base/log.h"
#include "host/gpu_runtime.h"

namespace braid::host {
namespace {

struct Runtime {
  std::vector<std::string> names;
  const Gpu* (*start)(const GpuLibrary&);
};

/// The file of a loaded library with this name, whatever its version or the hash that a Python wheel adds.
std::string loaded_file(std::string_view name) {
  struct Search {
    std::string_view stem;
    const char* file = "";
  } search{name.substr(0, name.find('.'))};
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* data) {
        auto& wanted = *static_cast<Search*>(data);
        std::string_view base = library->dlpi_name;
        base.remove_prefix(base.rfind('/') + 1);
        if (base.substr(0, base.find_first_of(".-")) != wanted.stem) return 0;
        wanted.file = library->dlpi_name;
        return 1;
      },
      &search);
  return search.file;
}

/// Starts the first of these files that loads. A second copy of a runtime would not know the first one's memory.
const Gpu* start(const Runtime& runtime, const std::vector<std::string>& files) {
  for (const auto& file : files) {
    void* handle = ::dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    if (handle == nullptr) continue;
    try {
      return runtime.start({file, handle});
    } catch (const Error& error) {
      log::info("{} is not used: {}; if this host has such GPUs, check their driver and that the job may see them",
                file, error.what());
      break;
    }
  }
  return nullptr;
}

const Gpu* choose() {
  const Runtime cuda{{"libcuda.so.1"}, start_cuda};
  const Runtime hip{{"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"}, start_hip};
  const std::string loaded_cuda = loaded_file(cuda.names.front());
  const std::string loaded_hip = loaded_file(hip.names.front());
  const Gpu* gpu = nullptr;
  // A loaded HIP says more than a loaded CUDA driver, which MPI and libfabric open only to look for GPUs.
  if (!loaded_hip.empty()) gpu = start(hip, {loaded_hip});
  if (gpu == nullptr) gpu = start(cuda, loaded_cuda.empty() ? cuda.names : std::vector{loaded_cuda});
  if (gpu == nullptr && loaded_hip.empty()) gpu = start(hip, hip.names);
  return gpu;
}

}  // namespace

const Gpu* Gpu::find() {
  static const Gpu* const gpu = choose();
  return gpu;
}

}  // namespace braid::host
