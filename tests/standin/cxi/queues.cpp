#include "standin/cxi/queues.h"

#include "standin/cxi/model.h"

namespace braid::standin::cxi {

CommandQueue::CommandQueue(uint32_t on, size_t bytes, bool for_transfers)
    : cxi_cq{}, nic(on), transmits(for_transfers), ring_(new cxi_cmd64[bytes / sizeof(cxi_cmd64)]{}) {
  cxi_cq_init(this, ring_.get(), bytes / sizeof(cxi_cmd64), &doorbell_, transmits ? 0 : C_NUM_TRANSMIT_CQS);
}

// The doorbell and the status count in 64 bytes, and commands in 32.
const c_cmdu* CommandQueue::peek() const {
  const uint32_t end = 2 * __atomic_load_n(&doorbell_.wr_ptr, __ATOMIC_ACQUIRE);
  return end == 0 || end == next_ ? nullptr : reinterpret_cast<const c_cmdu*>(&cmds32[next_]);
}

void CommandQueue::pop() {
  next_ += 1U << peek()->command.cmd_size;
  if (next_ >= size32) next_ = C_CQ_FIRST_WR_PTR_32;
  status->rd_ptr = next_ / 2;
}

EventQueue::EventQueue(const cxi_eq_attr& attributes, uint32_t number) : cxi_eq{} {
  std::memset(attributes.queue, 0, attributes.queue_len);
  cxi_eq_init(this, static_cast<uint8_t*>(attributes.queue), attributes.queue_len, number, &acknowledged_);
}

void EventQueue::add(c_event_target_long event) {
  while (next_ % sizeof event != 0) {
    c_event_initiator_short padding{};
    padding.event_type = C_EVENT_NULL_EVENT;
    padding.return_code = C_RC_OK;
    add(padding);
  }
  event.event_size = C_EVENT_SIZE_64_BYTE;
  write(std::as_bytes(std::span(&event, 1)));
}

void EventQueue::add(c_event_initiator_short event) {
  event.event_size = C_EVENT_SIZE_16_BYTE;
  write(std::as_bytes(std::span(&event, 1)));
}

// An event counts once its last byte is there. The real NIC would first push back on senders, and abort only later.
void EventQueue::write(std::span<const std::byte> event) {
  uint8_t* place = events + next_;
  next_ += event.size();
  if (next_ >= byte_size) next_ = C_EE_CFG_ECB_SIZE;
  const c_ee_cfg_eq_sw_state reader{__atomic_load_n(&acknowledged_, __ATOMIC_ACQUIRE)};
  if (next_ == (reader.rd_ptr != 0 ? reader.rd_ptr : 1U) * C_EE_CFG_ECB_SIZE) breach("an event queue overflows");
  std::memcpy(place, event.data(), event.size() - 1);
  __atomic_store_n(place + event.size() - 1, static_cast<uint8_t>(event.back()), __ATOMIC_RELEASE);
}

}  // namespace braid::standin::cxi
