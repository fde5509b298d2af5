#include "ib/transport.h"

#include <algorithm>

#include "base/changed.h"
#include "base/log.h"
#include "ib/chunk_paths.h"

namespace braid::ib {

VerbsTransport::VerbsTransport(const BackendOptions& options, bool mrc, std::vector<VerbsNic*> nics,
                               const TransportOptions& opened)
    : options_(options),
      mrc_(mrc),
      nics_(std::move(nics)),
      own_nics_(opened.identity.own_nics().size()),
      flushes_(opened.identity.gpu_memory && *options.settings.ib_flush_disable == 0),
      traffic_class_(opened.traffic_class),
      lock_(opened.lock) {}

VerbsTransport::Used* VerbsTransport::find(size_t nic) {
  const auto found = std::ranges::find(used_, nic, [](const auto& used) { return used->resources.index; });
  return found == used_.end() ? nullptr : found->get();
}

std::unique_ptr<Path> VerbsTransport::open_path(Path::Role role, size_t nic, size_t /*index*/, PathEvents& events) {
  if (gaps_[nic] > 0) return nullptr;
  VerbsNic& chosen = *nics_[nic];
  if (find(nic) == nullptr) {
    used_.emplace_back(new Used{{options_, mrc_, chosen, nic, traffic_class_, *chosen.adapter.factory(), tasks_, lock_},
                                chosen.adapter.failures(chosen.port)});
  }
  const auto state = lock_.unlocked([&] { return chosen.state(); });
  try {
    return state ? make_path(role, *find(nic), *state, events) : nullptr;
  } catch (const Error&) {
    if (chosen.state()) throw;
    return nullptr;
  }
}

std::unique_ptr<Path> VerbsTransport::make_path(Path::Role role, Used& used, const VerbsNic::State& state,
                                                PathEvents& events) {
  if (role == Path::Role::notes) return std::make_unique<FrameRing>(used.resources, state, events, rings_);
  if (role == Path::Role::sending) return std::make_unique<SendingPath>(used.resources, state, events);
  if (flushes_ && !used.flusher) used.flusher.emplace(used.resources, state);
  return std::make_unique<ReceivingPath>(used.resources, state, events);
}

std::unique_ptr<Region> VerbsTransport::register_memory(const Memory& memory) {
  auto region = std::make_unique<VerbsRegion>();
  region->memory = memory.bytes;
  region->on_gpu = memory.on_gpu;
  region->address = reinterpret_cast<uintptr_t>(memory.bytes.data());
  for (size_t nic = 0; nic < nics_.size() && !memory.bytes.empty(); ++nic) {
    const bool own = nic < own_nics_;
    try {
      Adapter& adapter = nics_[nic]->adapter;
      // A standby's direct link may lead to another GPU. And NCCL has judged only the device's own way to the GPU fit
      // for relaxed ordering.
      const NicFacts& facts = nics_[nic]->facts;
      const bool direct = facts.direct && (own || facts.pci_path == nics_.front()->facts.pci_path);
      const bool gpu_target = memory.on_gpu && memory.written_by_peer;
      if (flushes_ && gpu_target) region->flush_pages[nic] = adapter.flush_page_for(memory);
      region->registrations[nic] = adapter.share(memory, direct, own || !gpu_target);
      region->keys[nic] = region->registrations[nic]->rkey;
    } catch (const Error& error) {
      // A NIC that has died since is only one path fewer.
      if (own && (nics_[nic]->state() || nics_.size() == 1)) throw;
      ++*region->gaps.emplace_back(&gaps_[nic]);
      if (!standby_reported_.exchange(true)) log::warn("{}; until then traffic cannot fail over to it", error.what());
    }
  }
  return region;
}

void VerbsTransport::progress(Arrivals& arrivals) {
  for (const auto& used : used_) used->resources.completions.progress(&arrivals);
  rings_.progress();
}

void VerbsTransport::poll(Arrivals& arrivals) {
  for (const auto& used : used_) used->resources.completions.poll(&arrivals);
  rings_.report_sent();
}

bool VerbsTransport::maintain() {
  bool connecting = false;
  for (const auto& used : used_) {
    NicResources& resources = used->resources;
    if (changed(used->failures, resources.nic.adapter.failures(resources.nic.port)))
      resources.completions.fail("the NIC reported that its port went down, or a fault of its own");
    if (gaps_[resources.index] > 0) resources.completions.fail("a buffer could not be registered with the NIC");
    connecting |= resources.completions.maintain();
    if (used->flusher) used->flusher->maintain();
  }
  rings_.sweep(lock_);
  tasks_.maintain();
  return connecting;
}

bool VerbsTransport::flush(size_t nic, const Region& region, const std::byte* byte, FlushMark& mark) {
  Used* used = find(nic);
  return used == nullptr || !used->flusher || used->flusher->flush(static_cast<const VerbsRegion&>(region), byte, mark);
}

}  // namespace braid::ib
