// A portal table entry: the lists in which the NIC looks for the buffer that a put or a get is meant for.
#pragma once

#include <array>
#include <list>

#include "standin/cxi/memory.h"
#include "standin/cxi/queues.h"
#include "standin/cxi/wire.h"

namespace braid::standin::cxi {

class Portal : public cxil_pte {
 public:
  /// `entries` counts the receives and unexpected messages on all portals of the NIC.
  Portal(uint32_t number, uint32_t on, EventQueue* events, const cxi_pt_alloc_opts& options, size_t& entries);
  Portal(const Portal&) = delete;
  Portal& operator=(const Portal&) = delete;
  ~Portal();

  void obey(const c_cmdu& command);
  /// Sets the packet's list to where it has matched.
  c_return_code on_put(Packet& packet, const Memory& memory);
  /// Replaces the packet's payload with the piece that it asks for.
  c_return_code on_get(Packet& packet, const Memory& memory);

  void describe(cxi_pte_status& status) const;
  /// Returns 0, or minus an errno.
  int move_to_software(uint32_t drops);

  const uint32_t nic;

 private:
  struct Entry {
    c_target_cmd command;
    uint64_t used = 0;
  };
  using List = std::list<Entry>;

  void append(const c_target_cmd& command);
  void unlink(const c_target_cmd& command);
  void search(const c_target_cmd& command);
  void set_state(const c_set_state_cmd& command);
  void remove(List& list, List::iterator entry);
  c_return_code land(Packet& packet, List& list, List::iterator entry, const Memory& memory);
  /// Starts flow control, if this portal has it.
  c_return_code drop(c_sc_reason reason);
  bool matches(const c_target_cmd& entry, uint64_t bits) const;

  void report(c_event_target_long event, c_event_type type, c_return_code result = C_RC_OK) const;
  void report(const c_target_cmd& command, c_event_type type, c_return_code result = C_RC_OK) const;
  /// Tells the provider to pull the rest of a message.
  void report_rendezvous(c_event_target_long put) const;

  EventQueue* events_;
  cxi_pt_alloc_opts options_;
  size_t& entries_;
  c_ptlte_state state_ = C_PTLTE_DISABLED;
  uint32_t drops_ = 0;
  bool appends_fail_ = false;  ///< After one has, until the provider starts their order again.
  std::array<List, C_PTL_LIST_UNEXPECTED> lists_;
  std::list<c_event_target_long> unexpected_;
};

}  // namespace braid::standin::cxi
