#include "ib/verbs.h"

#include <dlfcn.h>
#include <sys/resource.h>

namespace braid::ib {
namespace {

Library plain_library(const Settings& settings, std::vector<std::string>& warnings) {
  if (!settings.shim_verbs_library.empty()) return Library(settings.shim_verbs_library, "VMRC_LIBIBVERBS_SO");
  try {
    if (!settings.verbs_library.empty() && settings.shim_mrc_library.empty())
      return Library(settings.verbs_library, "NCCL_IBVERBS_LIB");
  } catch (const Error& error) {
    // NCCL also falls back on the usual library.
    warnings.emplace_back(error.what());
  }
  return Library("libibverbs.so.1");
}

}  // namespace

Library::Library(const std::string& name, std::string_view setting)
    : name_(name.empty() ? "the preloaded verbs library" : name),
      setting_(setting),
      handle_(::dlopen(name.empty() ? nullptr : name.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE)) {
  if (handle_ == nullptr) refuse(::dlerror());
}

void* Library::address_of(const char* symbol) const { return ::dlsym(handle_, symbol); }

bool Library::same_file(const void* function, const void* member) {
  Dl_info a{};
  Dl_info b{};
  return ::dladdr(function, &a) != 0 && ::dladdr(member, &b) != 0 && a.dli_fbase == b.dli_fbase;
}

void Library::refuse(const std::string& problem) const {
  if (setting_.empty()) throw Error(Fault::system, "{}; install rdma-core, or put it on LD_LIBRARY_PATH", problem);
  throw Error(setting_.starts_with("BRAID_") ? Fault::usage : Fault::system,
              "{} leads to no usable library: {}; correct it, or unset it", setting_, problem);
}

Verbs::Verbs(const Settings& settings) {
  const Library library = plain_library(settings, warnings);
  name = library.name();
  library.need(get_device_list, "ibv_get_device_list");
  library.need(free_device_list, "ibv_free_device_list");
  library.need(query_device, "ibv_query_device");
  library.need(query_port, "ibv_query_port");
  library.need(query_gid, "ibv_query_gid");
  library.need(get_async_event, "ibv_get_async_event");
  library.need(ack_async_event, "ibv_ack_async_event");
  library.need(alloc_pd, "ibv_alloc_pd");
  library.need(dealloc_pd, "ibv_dealloc_pd");
  library.need(reg_mr, "ibv_reg_mr_iova2");
  library.need(dereg_mr, "ibv_dereg_mr");
  take_queues_from(library);
  library.find(reg_dmabuf_mr, "ibv_reg_dmabuf_mr");
  library.find(query_port_speed, "ibv_query_port_speed");
  library.find(query_ece, "ibv_query_ece");
  library.find(set_ece, "ibv_set_ece");

  // Before Linux 5.13 a fork could move registered pages away from the NIC. The cure hides them from the child.
  constexpr int kForkUnneeded = 2;
  int (*fork_status)() = nullptr;
  int (*fork_init)() = nullptr;
  library.find(fork_status, "ibv_is_fork_initialized");
  library.need(fork_init, "ibv_fork_init");
  if (fork_status == nullptr || fork_status() != kForkUnneeded) fork_init();
}

void Verbs::take_queues_from(const Library& library) {
  library.need(open_device, "ibv_open_device");
  library.need(close_device, "ibv_close_device");
  library.need(create_cq, "ibv_create_cq");
  library.need(destroy_cq, "ibv_destroy_cq");
  library.need(create_qp, "ibv_create_qp");
  library.need(modify_qp, "ibv_modify_qp");
  library.need(destroy_qp, "ibv_destroy_qp");
}

void* find_in_mlx5(ibv_device& device, const char* symbol) {
  // The verbs library has loaded it if there is such a device.
  const Owned<void> mlx5(::dlopen("libmlx5.so.1", RTLD_NOW | RTLD_NOLOAD), ::dlclose);
  if (!mlx5) return nullptr;
  const auto supports = reinterpret_cast<bool (*)(ibv_device*)>(::dlsym(mlx5.get(), "mlx5dv_is_supported"));
  return supports != nullptr && supports(&device) ? ::dlsym(mlx5.get(), symbol) : nullptr;
}

void throw_errno(std::string_view doing, std::string_view where) {
  const int code = errno;
  std::string advice = "check the device with `ibv_devinfo`, and the kernel's log";
  if (rlimit limit{}; (code == ENOMEM || code == EPERM) && ::getrlimit(RLIMIT_MEMLOCK, &limit) == 0) {
    advice = limit.rlim_cur == RLIM_INFINITY
                 ? "the locked-memory limit is not the cause, so check the NIC's and the host's free memory"
                 : formatted("the locked-memory limit is {} KiB, so set `ulimit -l unlimited` where the job starts",
                             limit.rlim_cur >> 10);
  }
  throw Error(Fault::system, "cannot {} on {}: {}; {}", doing, where, describe_errno(code), advice);
}

}  // namespace braid::ib
