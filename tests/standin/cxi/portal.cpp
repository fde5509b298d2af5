#include "standin/cxi/portal.h"

#include <algorithm>

namespace braid::standin::cxi {
namespace {

/// The provider's own entries come from a reserve.
bool is_receive(const c_target_cmd& entry) { return entry.ptl_list == C_PTL_LIST_PRIORITY && entry.use_once; }

c_event_target_long event_of(const c_full_dma_cmd& transfer, const c_target_cmd& entry) {
  c_event_target_long event{};
  event.header_data = transfer.header_data;
  event.initiator.initiator.process = transfer.initiator;
  event.ptl_list = entry.ptl_list;
  event.rendezvous = transfer.command.opcode == C_CMD_RENDEZVOUS_PUT;
  event.rendezvous_id = transfer.rendezvous_id;
  event.match_bits = transfer.match_bits;
  event.buffer_id = entry.buffer_id;
  event.vni = kVni;
  event.rlength = transfer.request_len;
  event.remote_offset = transfer.remote_offset;
  return event;
}

/// Software gets a packet with its headers.
void prepend_headers(Packet& packet) {
  struct {
    c_port_fab_hdr fabric;
    c_port_unrestricted_hdr portals;
  } headers{};
  headers.fabric.ver = 4;
  headers.portals.ver_pkt_type = C_V4_PKT_UNRESTRICTED;
  c_port_unrestricted_hdr_set_remote_offset(&headers.portals, packet.header.command.remote_offset);
  const auto bytes = std::as_bytes(std::span(&headers, 1));
  packet.payload.insert(packet.payload.begin(), bytes.begin(), bytes.end());
}

}  // namespace

Portal::Portal(uint32_t number, uint32_t on, EventQueue* events, const cxi_pt_alloc_opts& options, size_t& entries)
    : cxil_pte{number}, nic(on), events_(events), options_(options), entries_(entries) {}

Portal::~Portal() {
  entries_ -= unexpected_.size() + std::ranges::count_if(lists_[C_PTL_LIST_PRIORITY], is_receive, &Entry::command);
}

void Portal::obey(const c_cmdu& command) {
  switch (command.command.opcode) {
    case C_CMD_TGT_APPEND:
      return append(command.target);
    case C_CMD_TGT_UNLINK:
      return unlink(command.target);
    case C_CMD_TGT_SEARCH:
    case C_CMD_TGT_SEARCH_AND_DELETE:
      return search(command.target);
    case C_CMD_TGT_SETSTATE:
      return set_state(command.set_state);
    default:
      breach("a target command is not modelled");
  }
}

void Portal::append(const c_target_cmd& command) {
  if (is_receive(command)) {
    appends_fail_ &= !command.restart_seq;
    if (state_ == C_PTLTE_SOFTWARE_MANAGED) return report(command, C_EVENT_LINK, C_RC_PTLTE_SW_MANAGED);
    if (appends_fail_) return report(command, C_EVENT_LINK, C_RC_NO_SPACE);
    const auto waiting = std::ranges::find_if(
        unexpected_, [&](const c_event_target_long& put) { return matches(command, put.match_bits); });
    if (waiting != unexpected_.end()) {
      c_event_target_long put = *waiting;
      unexpected_.erase(waiting);
      --entries_;
      put.buffer_id = command.buffer_id;
      put.auto_unlinked = 1;
      report(put, C_EVENT_PUT_OVERFLOW);
      put.start = command.start;
      return report_rendezvous(put);
    }
    appends_fail_ = entries_ >= model().entries;
    if (appends_fail_) return report(command, C_EVENT_LINK, C_RC_NO_SPACE);
    ++entries_;
  }
  lists_.at(command.ptl_list).push_back({command});
  if (!command.event_link_disable) report(command, C_EVENT_LINK);
}

void Portal::unlink(const c_target_cmd& command) {
  List& list = lists_.at(command.ptl_list);
  const auto found =
      std::ranges::find_if(list, [&](const Entry& entry) { return entry.command.buffer_id == command.buffer_id; });
  report(command, C_EVENT_UNLINK, found != list.end() ? C_RC_OK : C_RC_ENTRY_NOT_FOUND);
  if (found != list.end()) remove(list, found);
}

// Only two are modelled: one that can match nothing, and one that hands all unexpected messages to software.
void Portal::search(const c_target_cmd& command) {
  const bool takes_all = command.command.opcode == C_CMD_TGT_SEARCH_AND_DELETE;
  if (takes_all ? command.ignore_bits != UINT64_MAX : command.match_bits != UINT64_MAX)
    breach("a peek is not modelled");
  for (; takes_all && !unexpected_.empty(); unexpected_.pop_front()) {
    unexpected_.front().buffer_id = command.buffer_id;
    report(unexpected_.front(), C_EVENT_PUT_OVERFLOW);
    --entries_;
  }
  report(command, C_EVENT_SEARCH, C_RC_NO_MATCH);
}

// To enable a portal, the provider must have heard of each message that was dropped, or give a count of all ones.
void Portal::set_state(const c_set_state_cmd& command) {
  constexpr uint32_t kAnyDrops = (1U << 24) - 1;
  const bool enables = command.ptlte_state != C_PTLTE_DISABLED;
  const bool allowed = !enables || command.drop_count == drops_ || command.drop_count == kAnyDrops;
  if (allowed) state_ = static_cast<c_ptlte_state>(command.ptlte_state);
  if (allowed && enables) drops_ = 0;
  c_event_target_long event{};
  event.initiator.state_change.ptlte_state = state_;
  report(event, C_EVENT_STATE_CHANGE, allowed ? C_RC_OK : C_RC_NO_MATCH);
}

int Portal::move_to_software(uint32_t drops) {
  if (state_ == C_PTLTE_SOFTWARE_MANAGED) return 0;
  if (state_ != C_PTLTE_DISABLED) return -EINVAL;
  if (drops != drops_) return -EAGAIN;
  state_ = C_PTLTE_SOFTWARE_MANAGED;
  drops_ = 0;
  return 0;
}

void Portal::describe(cxi_pte_status& status) const {
  size_t count = 0;
  for (const c_event_target_long& put : unexpected_) {
    if (status.ule_offsets != nullptr && count < status.ule_count) status.ule_offsets[count] = put.remote_offset;
    ++count;
  }
  status.ule_count = count;
  status.drop_count = drops_;
  status.state = state_;
}

c_return_code Portal::on_put(Packet& packet, const Memory& memory) {
  if (state_ == C_PTLTE_DISABLED) return drop(C_SC_FC_NO_MATCH);
  const bool in_software = state_ == C_PTLTE_SOFTWARE_MANAGED;
  for (const c_ptl_list kind : {C_PTL_LIST_PRIORITY, in_software ? C_PTL_LIST_REQUEST : C_PTL_LIST_OVERFLOW}) {
    if (kind == C_PTL_LIST_REQUEST) prepend_headers(packet);
    List& list = lists_.at(kind);
    const auto found = std::ranges::find_if(list, [&](const Entry& entry) {
      const bool fits = !entry.command.no_truncate || entry.used + packet.payload.size() <= entry.command.length;
      return entry.command.op_put && fits &&
             (kind == C_PTL_LIST_REQUEST || matches(entry.command, packet.header.command.match_bits));
    });
    packet.header.list = kind;
    if (found != list.end()) return land(packet, list, found, memory);
  }
  return drop(in_software ? C_SC_FC_REQUEST_FULL : C_SC_FC_NO_MATCH);
}

c_return_code Portal::land(Packet& packet, List& list, List::iterator entry, const Memory& memory) {
  const c_target_cmd command = entry->command;
  const bool is_unexpected = command.ptl_list == C_PTL_LIST_OVERFLOW && !command.unexpected_hdr_disable;
  if (is_unexpected && entries_ >= model().entries) return drop(C_SC_FC_UNEXPECTED_FAIL);
  c_event_target_long put = event_of(packet.header.command, command);
  const uint64_t offset = std::min<uint64_t>(command.manage_local ? entry->used : put.remote_offset, command.length);
  put.start = command.start + offset;
  put.mlength = std::min<uint64_t>(packet.payload.size(), command.length - offset);
  if (!memory.write(nic, put.start, std::span(packet.payload).first(put.mlength))) return C_RC_NO_TRANSLATION;
  if (command.manage_local) entry->used += put.mlength;
  put.auto_unlinked = command.use_once || command.length - entry->used < command.min_free;
  if (put.auto_unlinked) remove(list, entry);
  if (!command.event_comm_disable && !command.event_success_disable) report(put, C_EVENT_PUT);
  if (command.ptl_list == C_PTL_LIST_PRIORITY) report_rendezvous(put);
  if (is_unexpected) {
    unexpected_.push_back(put);
    ++entries_;
  }
  return C_RC_OK;
}

c_return_code Portal::on_get(Packet& packet, const Memory& memory) {
  const c_full_dma_cmd& get = packet.header.command;
  const List& list = lists_[C_PTL_LIST_PRIORITY];
  const auto found = std::ranges::find_if(
      list, [&](const Entry& entry) { return entry.command.op_get && matches(entry.command, get.match_bits); });
  if (state_ == C_PTLTE_DISABLED || found == list.end()) return C_RC_ENTRY_NOT_FOUND;
  const c_target_cmd& source = found->command;
  if (packet.header.type == Header::clear) {
    if (!source.event_comm_disable && !source.event_success_disable) report(event_of(get, source), C_EVENT_GET);
    return C_RC_OK;
  }
  packet.payload.resize(std::min<size_t>(get.request_len - packet.header.offset, kMostPayload));
  const uint64_t start = source.start + get.remote_offset + packet.header.offset;
  return memory.read(nic, start, packet.payload) ? C_RC_OK : C_RC_NO_TRANSLATION;
}

void Portal::remove(List& list, List::iterator entry) {
  entries_ -= is_receive(entry->command) ? 1 : 0;
  list.erase(entry);
}

c_return_code Portal::drop(c_sc_reason reason) {
  if (!options_.en_flowctrl) return C_RC_ENTRY_NOT_FOUND;
  ++drops_;
  if (std::exchange(state_, C_PTLTE_DISABLED) == C_PTLTE_DISABLED) return C_RC_PT_DISABLED;
  c_event_target_long event{};
  event.initiator.state_change.ptlte_state = state_;
  event.initiator.state_change.sc_nic_auto = 1;
  event.initiator.state_change.sc_reason = reason;
  report(event, C_EVENT_STATE_CHANGE);
  return C_RC_PT_DISABLED;
}

bool Portal::matches(const c_target_cmd& entry, uint64_t bits) const {
  return !options_.is_matching || ((entry.match_bits ^ bits) & ~entry.ignore_bits) == 0;
}

void Portal::report(c_event_target_long event, c_event_type type, c_return_code result) const {
  event.ptlte_index = ptn;
  event.event_type = type;
  event.return_code = result;
  if (events_ != nullptr) events_->add(event);
}

void Portal::report(const c_target_cmd& command, c_event_type type, c_return_code result) const {
  report(event_of({}, command), type, result);
}

// The event names the sender by its fabric address. This NIC never starts the pull itself.
void Portal::report_rendezvous(c_event_target_long put) const {
  if (!put.rendezvous) return;
  const uint32_t sender = put.initiator.initiator.process;
  put.initiator.initiator.process =
      CXI_MATCH_ID_EP(kPidBits, sender) << CXI_DFA_EP_WIDTH | CXI_MATCH_ID_PID(kPidBits, sender);
  put.start += put.mlength;
  put.remote_offset += put.mlength;
  report(put, C_EVENT_RENDEZVOUS);
}

}  // namespace braid::standin::cxi
