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

Observers::Observers(DeviceContext& context, ProgressLock& lock, const Observation& observation)
    : context_(context), lock_(lock), origin_(origin_of(context)) {
  origin_.job = stats::Name::of(observation.launch.job);
  origin_.communicator = observation.communicator;
  origin_.station = observation.station;
  if (!observation.trace.folder.empty()) context.trace = &trace_.emplace(observation.trace, origin_).queue();
  try {
    if (observation.stats) board_.emplace();
  } catch (const Error& error) {
    log::info("`braid stats` will not see {}: {}", context.identity().name(), error.what());
  }
}

void Observers::look() {
  if ((!board_ && !trace_) || context_.now() < look_at_) return;
  look_at_ = context_.now() + kLookPeriod;
  const int64_t now = context_.now().time_since_epoch().count();
  const bool same_peers = std::exchange(peer_changes_, context_.peer_changes()) == context_.peer_changes();
  const bool same = same_peers && context_.changed.empty();
  for (; !context_.changed.empty(); lock_.pause()) take_record(static_cast<Peer&>(context_.changed.pop()));
  if (!board_) return;
  if (same) return lock_.unlocked([&] { board_->renew(now); });

  snapshot_.clear();
  snapshot_.add(stats::StationRecord{origin_, now, context_.nic_counts, context_.stalls});
  // Data calls touch neither the list of peers nor their records.
  lock_.unlocked([&] {
    for (const Peer& peer : context_.peers()) snapshot_.append(peer.record);
    board_->post(snapshot_, now);
  });
}

void Observers::flush_trace() {
  if (trace_) trace_->flush();
}

}  // namespace braid::abi
