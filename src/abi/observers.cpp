#include "abi/observers.h"

#include <dlfcn.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"

namespace braid::abi {
namespace {

constexpr Duration kLookPeriod = std::chrono::milliseconds(200);

}  // namespace

bool profiler_may_listen() {
  if (const std::string_view name = variable("NCCL_PROFILER_PLUGIN"); !name.empty()) return lower_case(name) != "none";
  return std::ranges::any_of(std::array{"libnccl-profiler.so", "librccl-profiler.so"}, [](const char* usual) {
    void* library = ::dlopen(usual, RTLD_LAZY | RTLD_NOLOAD);
    return library != nullptr && ::dlclose(library) == 0;
  });
}

Observers::Observers(DeviceContext& context, const Observation& observation)
    : context_(context), origin_(origin_of(context)) {
  origin_.job = stats::Name::of(observation.launch.job);
  origin_.communicator = observation.communicator;
  origin_.station = observation.station;
  if (!observation.trace.folder.empty()) context.counters().trace = &trace_.emplace(observation.trace, origin_).queue();
  try {
    if (observation.stats) board_.emplace();
  } catch (const Error& error) {
    log::info("`braid stats` will not see {}: {}", context.identity().name(), error.what());
  }
}

bool Observers::look() {
  if (!board_ || context_.now() < look_at_) return false;
  look_at_ = context_.now() + kLookPeriod;
  take_snapshot(context_, origin_, snapshot_);
  return true;
}

void Observers::flush_trace() {
  if (trace_) trace_->flush();
}

}  // namespace braid::abi
