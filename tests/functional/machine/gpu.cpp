// Check runs each case in a process of its own, so Gpu::find() decides anew.
#include "host/gpu.h"

#include <array>
#include <thread>

#include "base/log.h"
#include "functional/host/helpers.h"
#include "standin/gpu/standin.h"

namespace {

/// Each holds the place that the stand-ins report for its own address.
constexpr std::array kPlaces{0, 5, braid::standin::gpu::kHost, braid::standin::gpu::kPinned,
                             braid::standin::gpu::kManaged};

}  // namespace

int standin_device_of(const void* address) { return *static_cast<const int*>(address); }

namespace braid::test {
namespace {

using host::Gpu;

constexpr const char* kCuda = "cuda/.libs/libcuda.so.1";
constexpr const char* kHip = "hip/.libs/libamdhip64.so";

std::filesystem::path standin(const char* name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../../standin/gpu" / name;
}

void* load(const std::filesystem::path& file, const char* words = "") {
  ::setenv("STANDIN_GPU", words, 1);
  void* library = ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  ck_assert_msg(library != nullptr, "%s", ::dlerror());
  return library;
}

const Gpu& found() {
  const Gpu* gpu = Gpu::find();
  ck_assert_ptr_nonnull(gpu);
  return *gpu;
}

struct Machine {
  const char* library;
  const char* words;
  const char* description;
  bool dmabuf;
  bool coherent;
};

constexpr std::array kMachines{
    Machine{kCuda, "", "CUDA 13.0, 8 GPUs, DMA-BUF", true, false},
    Machine{kCuda, "dmabuf=0 coherent=1 count=6", "CUDA 13.0, 6 GPUs, no DMA-BUF, C2C", false, true},
    Machine{kCuda, "cuda=11040", "CUDA 11.4, 8 GPUs, no DMA-BUF", false, false},
    Machine{kHip, "rocm=5", "HIP 5.2, 8 GPUs, no DMA-BUF", false, false},
    Machine{kHip, "rocm=6", "HIP 6.2, 8 GPUs, DMA-BUF", true, false},
    Machine{kHip, "rocm=7 dmabuf=0", "HIP 7.2, 8 GPUs, no DMA-BUF", false, false},
};

TEST_EACH(abilities_are_the_runtimes, kMachines.size()) {
  const Machine& machine = kMachines[_i];
  load(standin(machine.library), machine.words);
  ck_assert(found().vendor() == (machine.library == kCuda ? Gpu::Vendor::nvidia : Gpu::Vendor::amd));
  ck_assert(found().dmabuf() == machine.dmabuf);
  ck_assert(found().coherent() == machine.coherent);
  expect_text(found().description(), machine.description);
}

TEST_EACH(only_device_memory_has_an_ordinal_on_any_thread, kMachines.size()) {
  load(standin(kMachines[_i].library), kMachines[_i].words);
  const Gpu& gpu = found();
  std::thread([&] {
    for (const int& place : kPlaces)
      ck_assert_msg(gpu.device_of(&place) == (place >= 0 ? std::optional(place) : std::nullopt), "place %d", place);
  }).join();
}

TEST(asking_about_host_memory_leaves_no_error_for_the_application) {
  auto* last_error = reinterpret_cast<int (*)()>(::dlsym(load(standin(kHip), "rocm=5"), "hipGetLastError"));
  ck_assert(!found().device_of(&standin::gpu::kHost));
  ck_assert_int_eq(last_error(), 0);
}

TEST(a_loaded_hip_wins_over_a_loaded_cuda_driver) {
  load(standin(kCuda));
  load(standin(kHip));
  ck_assert(found().vendor() == Gpu::Vendor::amd);
}

TEST(a_copy_that_a_wheel_renamed_is_found) {
  const Scratch wheel;
  std::filesystem::copy_file(standin(kHip), wheel.path("libamdhip64-1f2e3d4c.so.6"));
  load(wheel.path("libamdhip64-1f2e3d4c.so.6"));
  ck_assert(found().vendor() == Gpu::Vendor::amd);
}

TEST(runtimes_without_gpus_give_null_and_say_why) {
  static std::string logged;
  log::set_sink([](log::Level, const char* line) { logged += line; });
  load(standin(kCuda));
  load(standin(kHip), "count=0");
  ck_assert_ptr_null(Gpu::find());
  expect_part(logged, "libcuda.so.1 is not used: cuInit gave error 100");
  expect_part(logged, "libamdhip64.so is not used: hipInit gave error 101");
}

}  // namespace
}  // namespace braid::test
