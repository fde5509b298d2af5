// A net plugin that can do no more than start, with a tuner in the same library. ODD_PLUGIN makes it misbehave.
#include <braid/nccl_net.h>
#include <braid/nccl_tuner.h>
#include <unistd.h>

#include <cstdlib>
#include <string_view>

namespace {

int misbehave(std::string_view crash, std::string_view hang) {
  const char* chosen = std::getenv("ODD_PLUGIN");
  if (chosen != nullptr && chosen == crash) std::abort();
  while (chosen != nullptr && chosen == hang) ::pause();
  return BRAID_NCCL_SUCCESS;
}

[[gnu::constructor]] void on_load() { misbehave("load_crashes", "load_hangs"); }

}  // namespace

extern "C" [[gnu::visibility("default")]] const braid_net_v12 ncclNetPlugin_v12{
    .name = "odd",
    .init = [](auto...) { return misbehave("init_crashes", "init_hangs"); },
    .devices = [](int* count) -> int {
      *count = 1;
      return BRAID_NCCL_SUCCESS;
    },
    .get_properties = [](auto...) -> int { return BRAID_NCCL_SUCCESS; },
    .finalize = [](auto...) -> int { return BRAID_NCCL_SUCCESS; }};

extern "C" [[gnu::visibility("default")]] const braid_tuner_v4 ncclTunerPlugin_v4{.name = "odd tuner"};
