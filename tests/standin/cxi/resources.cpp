// libcxi's calls for what a process takes of a NIC.
#include <bit>

#include "standin/cxi/engine.h"

namespace {

using namespace braid::standin::cxi;

struct Domain : cxil_domain {
  uint32_t nic;
  Claim claim;
};

/// The lowest that is free. 0 means none.
template <class Map>
uint32_t free_number(const Map& taken, uint32_t limit) {
  uint32_t number = 1;
  while (taken.contains(number)) ++number;
  return number < limit ? number : 0;
}

/// Runs a call that cannot fail.
template <class Call>
int change(Call call) {
  Engine::with(call);
  return 0;
}

}  // namespace

struct cxil_pte_map {
  Engine::Address address;
};

// A logical interface holds nothing here but the number of its NIC.
int cxil_alloc_lni(cxil_dev* dev, cxil_lni** lni, unsigned /*svc_id*/) {
  Engine::count_interfaces(1);
  *lni = new cxil_lni{dev->info.nid};
  return 0;
}

int cxil_destroy_lni(cxil_lni* lni) {
  Engine::count_interfaces(-1);
  delete lni;
  return 0;
}

// The service allows only best effort.
int cxil_alloc_cp(cxil_lni* /*lni*/, unsigned vni, cxi_traffic_class tc, cxi_traffic_class_type tc_type, cxi_cp** cp) {
  if (vni != kVni || tc != CXI_TC_BEST_EFFORT) return -EINVAL;
  *cp = new cxi_cp{{vni}, tc, tc_type, 0};
  return 0;
}

// Headers before SHS 13 lack this call and the type of its fifth parameter, so it has another name in this file.
[[gnu::visibility("default")]] int alloc_trig_cp(cxil_lni* lni, unsigned vni, cxi_traffic_class tc,
                                                 cxi_traffic_class_type tc_type, int cp_type,
                                                 cxi_cp** cp) __asm__("cxil_alloc_trig_cp");
int alloc_trig_cp(cxil_lni* lni, unsigned vni, cxi_traffic_class tc, cxi_traffic_class_type tc_type, int /*cp_type*/,
                  cxi_cp** cp) {
  return cxil_alloc_cp(lni, vni, tc, tc_type, cp);
}

int cxil_destroy_cp(cxi_cp* cp) {
  delete cp;
  return 0;
}

int cxil_alloc_domain(cxil_lni* lni, unsigned vni, unsigned pid, cxil_domain** domain) {
  if (pid != C_PID_ANY) breach("asking for an endpoint by its number is not modelled");
  std::optional<Claim> claim = Engine::with([&](const Engine& engine) { return engine.wire.claim(lni->id); });
  if (!claim) return -ENOSPC;
  *domain = new Domain{{vni, claim->pid}, lni->id, std::move(*claim)};
  return 0;
}

int cxil_destroy_domain(cxil_domain* domain) {
  const std::unique_ptr<Domain> owned(static_cast<Domain*>(domain));
  Wire::release(owned->nic, owned->pid);
  return 0;
}

int cxil_map(cxil_lni* lni, void* va, size_t len, uint32_t /*flags*/, cxi_md_hints* /*hints*/, cxi_md** md) {
  return Engine::with([&](Engine& engine) { return engine.memory.map(lni->id, va, len, md); });
}

int cxil_unmap(cxi_md* md) {
  return change([&](Engine& engine) { engine.memory.unmap(md); });
}

// The driver takes a power of two of contiguous pages.
int cxil_alloc_cmdq(cxil_lni* lni, cxi_eq* /*evtq*/, const cxi_cq_alloc_opts* opts, cxi_cq** cmdq) {
  const size_t bytes = std::bit_ceil(std::max<size_t>(opts->count * sizeof(cxi_cmd64), 4096));
  if (bytes > model().contiguous_bytes) return -ENOMEM;
  return change([&](Engine& engine) {
    *cmdq = &engine.command_queues.emplace_back(lni->id, bytes, (opts->flags & CXI_CQ_IS_TX) != 0);
  });
}

int cxil_destroy_cmdq(cxi_cq* cmdq) {
  return change([&](Engine& engine) { engine.command_queues.remove_if([&](cxi_cq& each) { return &each == cmdq; }); });
}

int cxil_alloc_evtq(cxil_lni* /*lni*/, const cxi_md* /*md*/, const cxi_eq_attr* attr, cxil_wait_obj* /*event_wait*/,
                    cxil_wait_obj* /*status_wait*/, cxi_eq** evtq) {
  return Engine::with([&](Engine& engine) {
    const uint32_t number = free_number(engine.event_queues, C_NUM_EQS);
    if (number == 0) return -ENOSPC;
    *evtq = &engine.event_queues.try_emplace(number, *attr, number).first->second;
    return 0;
  });
}

int cxil_destroy_evtq(cxi_eq* evtq) {
  return change([&](Engine& engine) { engine.destroy(*static_cast<EventQueue*>(evtq)); });
}

// No event here needs a reserved place, as an overflow ends the process.
int cxil_evtq_adjust_reserved_fc(cxi_eq* /*evtq*/, int /*value*/) { return 0; }

int cxil_alloc_pte(cxil_lni* lni, cxi_eq* evtq, cxi_pt_alloc_opts* opts, cxil_pte** pte) {
  return Engine::with([&](Engine& engine) {
    const uint32_t number = free_number(engine.portals, C_NUM_PTLTES);
    if (number == 0) return -ENOSPC;
    auto* events = static_cast<EventQueue*>(evtq);
    *pte =
        &engine.portals.try_emplace(number, number, lni->id, events, *opts, engine.entries.at(lni->id)).first->second;
    return 0;
  });
}

int cxil_destroy_pte(cxil_pte* pte) {
  return change([number = pte->ptn](Engine& engine) { engine.portals.erase(number); });
}

int cxil_map_pte(cxil_pte* pte, cxil_domain* domain, unsigned pid_offset, bool /*is_multicast*/,
                 cxil_pte_map** pte_map) {
  *pte_map = new cxil_pte_map{{static_cast<Domain*>(domain)->nic, domain->pid, pid_offset}};
  return change([&](Engine& engine) { engine.routes[(*pte_map)->address] = static_cast<Portal*>(pte); });
}

int cxil_unmap_pte(cxil_pte_map* pte_map) {
  const std::unique_ptr<cxil_pte_map> owned(pte_map);
  return change([&](Engine& engine) { engine.routes.erase(owned->address); });
}

// Each piece of a get looks for its entry anew, so none goes on after the entry is unlinked.
int cxil_invalidate_pte_le(cxil_pte* /*pte*/, unsigned /*buffer_id*/, c_ptl_list /*list*/) { return 0; }

int cxil_pte_status(cxil_pte* pte, cxi_pte_status* status) {
  return change([&](Engine& /*engine*/) { static_cast<Portal*>(pte)->describe(*status); });
}

int cxil_pte_transition_sm(cxil_pte* pte, unsigned drop_count) {
  return Engine::with([&](Engine& /*engine*/) { return static_cast<Portal*>(pte)->move_to_software(drop_count); });
}
