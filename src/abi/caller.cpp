#include "abi/caller.h"

#include <dlfcn.h>

#include <atomic>

#include "base/log.h"

namespace braid::abi {
namespace {

std::atomic<braid_nccl_logger> current_logger = nullptr;
std::atomic<int> level_shift = 0;
std::atomic<unsigned long> info_flags = 0;

void write_line(log::Level level, const char* line) {
  const braid_nccl_logger logger = current_logger;
  if (logger == nullptr) return;
  if (level == log::Level::warning)
    logger(BRAID_NCCL_LOG_WARN + level_shift, ~0UL, "braid", 0, "braid: %s", line);
  else
    logger(BRAID_NCCL_LOG_INFO + level_shift, info_flags, "braid", 0, "braid: %s", line);
}

/// The file that holds this code or data, by the name under which it was loaded.
const char* library_of(const void* address) {
  Dl_info info{};
  return ::dladdr(address, &info) != 0 && info.dli_fname != nullptr ? info.dli_fname : "";
}

bool named_for_rccl(const std::filesystem::path& library) { return library.filename().string().starts_with("librccl"); }

bool is_loaded(const char* name) {
  void* library = ::dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  if (library != nullptr) ::dlclose(library);
  return library != nullptr;
}

}  // namespace

Caller Caller::owning(braid_nccl_logger logger) {
  // Finding the caller may fail too, so the log must work before that.
  if (current_logger == nullptr) log_to(logger, {});
  Caller caller{.library = library_of(reinterpret_cast<const void*>(logger))};
  if (void* library = ::dlopen(caller.library.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
    if (auto* get_version = reinterpret_cast<int (*)(int*)>(::dlsym(library, "ncclGetVersion")))
      get_version(&caller.version);
    ::dlclose(library);
  }
  caller.rccl = named_for_rccl(caller.library) || named_for_rccl(own_library()) || is_loaded("librccl-net.so") ||
                is_loaded("librccl-net-ofi.so");
  std::error_code ignored;
  caller.library = std::filesystem::weakly_canonical(caller.library, ignored);
  return caller;
}

bool Caller::shifts_log_levels() const {
  // ROCm 7.1 and 7.2 both ship RCCL 2.27.7. Only the end of the file's name tells them apart.
  return rccl && (version == 0 || version >= 22707) && !library.extension().string().starts_with(".701");
}

bool Caller::forgets_plugin_name() const { return unloads_plugin() && version < 23003; }

void log_to(braid_nccl_logger logger, const Caller& caller, unsigned long subsystem) {
  current_logger = logger;
  info_flags = BRAID_NCCL_LOG_INIT | subsystem;
  level_shift = caller.shifts_log_levels() ? 1 : 0;
  log::set_sink(write_line);
}

const char* own_library() { return library_of(&current_logger); }

std::filesystem::path own_folder() { return std::filesystem::canonical(own_library()).parent_path(); }

}  // namespace braid::abi
