#include "standin/cxi/engine.h"

namespace braid::standin::cxi {
namespace {

using namespace std::chrono_literals;

bool is_get(const c_full_dma_cmd& command) { return command.command.opcode == C_CMD_GET; }

c_full_dma_cmd put_of(const c_idc_msg_hdr& message, const c_cstate_cmd& context) {
  c_full_dma_cmd put{};
  put.command.opcode = C_CMD_PUT;
  put.index_ext = context.index_ext;
  put.event_success_disable = context.event_success_disable;
  put.eq = context.eq;
  put.initiator = context.initiator;
  put.dfa = message.dfa;
  put.request_len = message.length - sizeof message;
  put.match_bits = message.match_bits;
  put.header_data = message.header_data;
  put.user_ptr = message.user_ptr;
  return put;
}

}  // namespace

Engine& Engine::only() {
  static auto* const engine = new Engine;
  return *engine;
}

void Engine::count_interfaces(int change) {
  Engine& engine = only();
  const std::lock_guard lock(engine.thread_mutex_);
  engine.interfaces_ += change;
  if (engine.interfaces_ == 0)
    engine.thread_ = {};
  else if (!engine.thread_.joinable())
    engine.thread_ = std::jthread([&engine](const std::stop_token& stop) { engine.run(stop); });
}

// A doorbell is only a store, so it must be polled.
void Engine::run(const std::stop_token& stop) {
  Time stirred{};
  Time pinged{};
  for (; !stop.stop_requested(); wire.wait(read_clock() - stirred < 20ms ? model().busy_period : 1ms)) {
    const std::lock_guard lock(mutex_);
    const Time now = read_clock();
    for (CommandQueue& queue : command_queues) {
      for (; queue.peek() != nullptr; queue.pop()) {
        obey(queue, *queue.peek());
        stirred = now;
      }
    }
    // A socket takes packets that its process never reads, so this finds the transfers that were lost with one.
    if (now - pinged > 500ms) {
      pinged = now;
      for (auto [number, header] : transfers_) {
        header.type = Header::ping;
        wire.request({header, {}});
      }
    }
    const auto on_packet = [&](const Packet& packet) {
      packet.header.type == Header::answer ? on_answer(packet) : on_request(packet);
    };
    if (wire.exchange(on_packet)) stirred = now;
  }
}

void Engine::obey(CommandQueue& queue, const c_cmdu& command) {
  const c_cmd kind = command.command;
  if (kind.opcode == C_CMD_NOOP || (queue.transmits && kind.cmd_type == C_CMD_TYPE_CQ)) return;
  if (!queue.transmits) {
    if (const auto found = portals.find(command.target.ptlte_index); found != portals.end())
      found->second.obey(command);
  } else if (kind.cmd_type == C_CMD_TYPE_IDC && kind.opcode == C_CMD_CSTATE) {
    queue.context = command.c_state;
  } else if (kind.cmd_type == C_CMD_TYPE_IDC && kind.opcode == C_CMD_SMALL_MESSAGE) {
    const c_full_dma_cmd put = put_of(command.idc_msg, queue.context);
    const auto* data = reinterpret_cast<const std::byte*>(&command.idc_msg + 1);
    start(queue.nic, put, {data, data + put.request_len});
  } else if (kind.cmd_type == C_CMD_TYPE_DMA &&
             (kind.opcode == C_CMD_PUT || kind.opcode == C_CMD_RENDEZVOUS_PUT || kind.opcode == C_CMD_GET)) {
    start(queue.nic, command.full_dma);
  } else {
    breach("a transmit command is not modelled");
  }
}

void Engine::start(uint32_t nic, const c_full_dma_cmd& command, std::vector<std::byte> immediate) {
  Packet packet{{.type = is_get(command) ? Header::get : Header::put,
                 .nic = nic,
                 .transfer = ++last_transfer_,
                 .command = command},
                std::move(immediate)};
  transfers_[last_transfer_] = packet.header;
  if (!is_get(command) && packet.payload.empty()) {
    const bool in_part = command.command.opcode == C_CMD_RENDEZVOUS_PUT;
    packet.payload.resize(std::min<uint32_t>(command.request_len, in_part ? command.eager_length : UINT32_MAX));
    if (packet.payload.size() > kMostPayload) breach("a put is longer than is modelled");
    if (!memory.read(nic, command.local_addr, packet.payload)) packet.header.result = C_RC_NO_TRANSLATION;
  }
  packet.header.result == C_RC_OK ? wire.request(std::move(packet)) : finish(packet.header);
}

void Engine::on_request(Packet packet) {
  const Header& header = packet.header;
  if (header.type == Header::ping) return;
  const uint32_t endpoint = header.command.dfa.unicast.endpoint_defined;
  const auto route = routes.find({uint32_t{header.command.dfa.unicast.nid}, endpoint % (1U << kPidBits),
                                  endpoint >> kPidBits << CXI_DFA_EXT_WIDTH | header.command.index_ext});
  c_return_code result = C_RC_PTLTE_NOT_FOUND;
  if (route != routes.end())
    result = header.type == Header::put ? route->second->on_put(packet, memory) : route->second->on_get(packet, memory);
  if (header.type == Header::put) wire.answer(header, result);
  if (header.type == Header::get) wire.answer(header, result, std::move(packet.payload));
}

void Engine::on_answer(const Packet& packet) {
  Header header = packet.header;
  if (!transfers_.contains(header.transfer)) return;
  if (header.result != C_RC_OK || !is_get(header.command)) return finish(header);
  if (!memory.write(header.nic, header.command.local_addr + header.offset, packet.payload)) {
    header.result = C_RC_NO_TRANSLATION;
    return finish(header);
  }
  header.offset += packet.payload.size();
  header.type = header.offset < header.command.request_len ? Header::get : Header::clear;
  wire.request({header, {}});
  if (header.type == Header::clear) finish(header);
}

void Engine::finish(const Header& answer) {
  const c_full_dma_cmd command = transfers_.extract(answer.transfer).mapped().command;
  const auto queue = event_queues.find(command.eq);
  if (queue == event_queues.end() || (answer.result == C_RC_OK && command.event_success_disable)) return;
  c_event_initiator_short event{};
  event.user_ptr = command.user_ptr;
  event.mlength = command.request_len;
  event.ptl_list = answer.list;
  event.event_type = is_get(command) ? C_EVENT_REPLY : C_EVENT_ACK;
  event.return_code = answer.result;
  queue->second.add(event);
}

void Engine::destroy(const EventQueue& queue) {
  const uint32_t number = queue.eqn;
  for (auto& [transfer, header] : transfers_)
    if (header.command.eq == number) header.command.eq = C_EQ_NONE;
  event_queues.erase(number);
}

}  // namespace braid::standin::cxi
