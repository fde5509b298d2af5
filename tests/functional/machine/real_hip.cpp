// Against the system's HIP runtime. `scripts/test gpu-headers` installs one and runs this.
#include "base/log.h"
#include "functional/host/helpers.h"
#include "host/gpu_runtime.h"

namespace braid::test {
namespace {

TEST(every_call_resolves_through_hip) {
  const host::GpuLibrary library{.handle = ::dlopen("libamdhip64.so", RTLD_NOW | RTLD_LOCAL)};
  ck_assert_msg(library.handle != nullptr, "%s", ::dlerror());
  for (const char* name : {host::hip::kInit.name, host::hip::kVersion.name, host::hip::kCount.name,
                           host::hip::kPointerFacts.name, host::hip::kTakeError.name, host::hsa::kSystemInfo.name})
    ck_assert_msg(::dlsym(library.handle, name) != nullptr, "%s is missing", name);
}

TEST(without_a_gpu_nothing_is_found_and_nothing_harmed) {
  static std::string logged;
  log::set_sink([](log::Level, const char* line) { logged += line; });
  ::setenv("CUDA_VISIBLE_DEVICES", "", 1);
  ::setenv("HIP_VISIBLE_DEVICES", "-1", 1);
  ck_assert_ptr_null(host::Gpu::find());
  expect_part(logged, "libamdhip64.so is not used: ");
  ck_assert_msg(logged.find("lacks") == std::string::npos, "%s", logged.c_str());
}

}  // namespace
}  // namespace braid::test
