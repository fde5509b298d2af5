// The rings through which the provider gives the NIC commands, and takes events.
#pragma once

#include <memory>
#include <span>

#include "standin/cxi/cassini.h"

namespace braid::standin::cxi {

class CommandQueue : public cxi_cq {
 public:
  CommandQueue(uint32_t on, size_t bytes, bool for_transfers);

  /// Null if the doorbell has announced no more.
  const c_cmdu* peek() const;
  void pop();

  const uint32_t nic;
  const bool transmits;
  c_cstate_cmd context{};  ///< For the immediate commands that follow it.

 private:
  std::unique_ptr<cxi_cmd64[]> ring_;
  c_cmdq doorbell_{};
  uint32_t next_ = C_CQ_FIRST_WR_PTR_32;
};

class EventQueue : public cxi_eq {
 public:
  EventQueue(const cxi_eq_attr& attributes, uint32_t number);

  void add(c_event_target_long event);
  void add(c_event_initiator_short event);

 private:
  void write(std::span<const std::byte> event);

  uint64_t acknowledged_ = 0;
  uint32_t next_ = C_EE_CFG_ECB_SIZE;
};

}  // namespace braid::standin::cxi
