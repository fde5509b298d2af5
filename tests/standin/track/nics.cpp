#include "standin/track/nics.h"

#include <sys/uio.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>

namespace braid::standin::track {
namespace {

using namespace std::chrono_literals;

/// Real packets are far smaller, but each of these costs a copy.
constexpr uint32_t kPacketBytes = bus::kLargestCopy;
constexpr uint32_t kCommandsInTurn = 16;
/// NCCL's and braid's min_rnr_timer.
constexpr auto kRnrDelay = 640us;

bool has_immediate(const Request& request) {
  return request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM || request.opcode == IBV_WR_SEND_WITH_IMM;
}

/// A process that has died, or has unmapped what is pinned, loses the bytes.
template <class Call>
void copy_with(Call call, pid_t process, uint64_t address, std::byte* own, size_t length) {
  const iovec here{own, length};
  const iovec there{reinterpret_cast<void*>(address), length};
  if (call(process, &here, 1, &there, 1, 0) < 0 && errno != ESRCH && errno != EFAULT)
    throw std::runtime_error(std::string("cannot reach another process's memory: ") + std::strerror(errno) +
                             "; all must be of one user, and kernel.yama.ptrace_scope at most 1");
}

}  // namespace

Nics::QueuePair* Nics::find(uint32_t number) {
  const auto found = pairs_.find(number);
  return found != pairs_.end() ? &found->second : nullptr;
}

std::optional<Nics::Place> Nics::locate(pid_t process, const ibv_sge& range, uint32_t access) const {
  if (range.length == 0) return Place{process, 0};
  const auto found = regions_.find(range.lkey);
  if (found == regions_.end()) return {};
  const Registered& region = found->second;
  if (region.process != process || (region.access & access) != access || range.addr < region.address ||
      range.addr - region.address + range.length > region.length)
    return {};
  return Place{is_gpu_key(range.lkey) ? 0 : process, region.target + (range.addr - region.address)};
}

void Nics::complete(uint32_t queue, const ibv_wc& entry) {
  Completions& entries = shared_.completion_queues[queue];
  if (entries.full()) throw std::runtime_error("a completion queue overran");
  entries.push(entry);
}

bool Nics::step() {
  wire_.advance(now());
  place_all();
  bool posted = false;
  for (uint32_t number = 0; number < decltype(shared_.processes)::kSize; ++number) {
    const pid_t process = shared_.processes.owner(number);
    if (process == 0) continue;
    Commands& commands = shared_.processes[number];
    for (uint64_t left = std::min<uint64_t>(commands.count(), kCommandsInTurn); left > 0; --left, commands.drop()) {
      obey(process, commands.front());
      posted = true;
    }
  }
  return posted;
}

void Nics::maintain() {
  for (const uint32_t number : std::exchange(resending_, {})) {
    QueuePair* pair = find(number);
    if (pair == nullptr || !pair->resend_at) continue;
    if (wire_.now() < *pair->resend_at) {
      resending_.push_back(number);
    } else if (pair->timeouts > pair->connection.retries) {
      fail(*pair, IBV_WC_RETRY_EXC_ERR);
    } else {
      pair->resend_at.reset();
      for (Work& work : pair->works)
        if (!work.delivered) transmit(*pair, work);
    }
  }

  const uint32_t number = next_to_check_++ % decltype(shared_.processes)::kSize;
  const pid_t process = shared_.processes.owner(number);
  if (process == 0 || shared_.processes[number].count() > 0 || is_alive(process)) return;
  settle();
  std::erase_if(pairs_, [&](const auto& entry) { return entry.second.process == process; });
  std::erase_if(regions_, [&](const auto& entry) { return entry.second.process == process; });
  shared_.processes.release(number);
}

void Nics::obey(pid_t process, const Command& command) {
  switch (command.kind) {
    case Command::add_region:
      regions_[command.region.key] = {command.region, process};
      return;
    case Command::remove_region:
      settle();
      regions_.erase(command.region.key);
      return;
    case Command::create:
      pairs_.emplace(command.subject, QueuePair{command.subject, process, command.shape});
      return;
    case Command::modify:
      return modify(pairs_.at(command.subject), command.connection);
    case Command::destroy:
      settle();
      pairs_.erase(command.subject);
      return;
    case Command::send:
    case Command::receive:
      return post(pairs_.at(command.subject), command);
    case Command::transit:
      const Transit transit = command.passage;
      return wire_.send(command.subject, {transit.from_port, transit.to_port, command.subject}, transit.length,
                        [this, transit] {
                          counts_.bytes_in.at(transit.to_port) += transit.length;
                          complete(transit.queue, {.wr_id = transit.id});
                        });
  }
}

void Nics::modify(QueuePair& pair, const Connection& connection) {
  if (connection.state == IBV_QPS_RESET) {
    settle();
    pair.works.clear();
    pair.receives.clear();
  }
  if (connection.state == IBV_QPS_RESET || connection.state == IBV_QPS_ERR) fail(pair, IBV_WC_WR_FLUSH_ERR);
  pair.connection = connection;
}

void Nics::post(QueuePair& pair, const Command& command) {
  const Request& request = command.request;
  if (command.kind == Command::receive) {
    pair.receives.push_back(request.id);
  } else {
    const size_t copied = request.copied ? request.local.length : 0;
    pair.works.push_back({request, {command.bytes.begin(), command.bytes.begin() + copied}});
  }
  if (pair.connection.state == IBV_QPS_ERR)
    fail(pair, IBV_WC_WR_FLUSH_ERR);
  else if (command.kind == Command::send && !pair.resend_at)
    transmit(pair, pair.works.back());
}

void Nics::transmit(const QueuePair& pair, Work& work) {
  const Connection& connection = pair.connection;
  Wire::Route route{pair.shape.port, connection.remote_port,
                    Wire::label_of(connection.flow_label, pair.number, connection.remote)};
  if (work.request.opcode == IBV_WR_RDMA_READ) std::swap(route.from, route.to);
  uint32_t left = work.request.local.length - work.arrived;
  do {
    const uint32_t length = std::min(left, kPacketBytes);
    left -= length;
    wire_.send(pair.number, route, length, [this, &work, length, number = pair.number, attempt = pair.attempt] {
      if (QueuePair* sender = find(number); sender != nullptr && sender->attempt == attempt)
        arrive(*sender, work, length);
    });
  } while (left > 0);
}

void Nics::arrive(QueuePair& pair, Work& work, uint32_t length) {
  const Request& request = work.request;
  const uint32_t port = pair.connection.remote_port;
  QueuePair* remote = find(pair.connection.remote);
  const bool linked = port == pair.shape.port || (shared_.is_up(port) && shared_.is_up(pair.shape.port));
  if (!linked || remote == nullptr || remote->shape.port != port ||
      (remote->connection.state != IBV_QPS_RTR && remote->connection.state != IBV_QPS_RTS))
    return lose(pair, work, length, true);
  pair.timeouts = 0;
  const bool last = work.arrived + length == request.local.length;
  const bool takes_receive = last && has_immediate(request);
  if (takes_receive && remote->receives.empty()) return lose(pair, work, length, false);

  const bool reads = request.opcode == IBV_WR_RDMA_READ;
  auto near = request.copied ? Place{shared_.server, reinterpret_cast<uintptr_t>(work.bytes.data())}
                             : locate(pair.process, request.local, reads ? IBV_ACCESS_LOCAL_WRITE : 0);
  auto far = locate(remote->process, {request.remote_address, request.local.length, request.remote_key},
                    reads ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE);
  if (!near || !far) {
    ++pair.attempt;
    pair.resend_at = Wire::Time::max();
    settle();
    return acknowledge(pair, near ? IBV_WC_REM_ACCESS_ERR : IBV_WC_LOC_PROT_ERR);
  }
  near->address += work.arrived;
  far->address += work.arrived;
  work.arrived += length;
  work.delivered = last;
  counts_.bytes_in.at(reads ? pair.shape.port : port) += length;
  if (pair.packets.empty()) placing_.push_back(&pair);
  pair.packets.push_back({reads ? *near : *far, reads ? *far : *near, length, wire_.now(), last ? &work : nullptr, {}});
  if (!takes_receive) return;
  pair.packets.back().receive = remote->receives.front();
  remote->receives.pop_front();
}

// Go-back-N. A receiver that is not ready is tried for ever.
void Nics::lose(QueuePair& pair, Work& work, uint32_t length, bool times_out) {
  if (!pair.shape.reliable) {
    work.arrived += length;
    settle();
    if (work.arrived == work.request.local.length) acknowledge(pair, IBV_WC_SUCCESS);
    return;
  }
  const uint8_t exponent = pair.connection.timeout;
  const Wire::Time timeout(exponent == 0 ? HUGE_VAL : std::ldexp(4096, exponent));
  ++pair.attempt;
  pair.timeouts += times_out ? 1 : 0;
  pair.resend_at = wire_.now() + (times_out ? timeout : kRnrDelay);
  resending_.push_back(pair.number);
}

void Nics::acknowledge(const QueuePair& pair, ibv_wc_status status) {
  wire_.delay([this, status, number = pair.number, life = pair.life] {
    QueuePair* sender = find(number);
    if (sender == nullptr || sender->life != life) return;
    if (status != IBV_WC_SUCCESS) return fail(*sender, status);
    const Request& request = sender->works.front().request;
    ibv_wc entry{.wr_id = request.id, .opcode = IBV_WC_RDMA_WRITE, .byte_len = request.local.length, .qp_num = number};
    if (request.opcode == IBV_WR_RDMA_READ) entry.opcode = IBV_WC_RDMA_READ;
    if (request.opcode == IBV_WR_SEND_WITH_IMM) entry.opcode = IBV_WC_SEND;
    if (request.signalled) complete(sender->shape.send_queue, entry);
    sender->works.pop_front();
  });
}

void Nics::fail(QueuePair& pair, ibv_wc_status status) {
  settle();
  for (const Work& work : std::exchange(pair.works, {}))
    complete(pair.shape.send_queue,
             {.wr_id = work.request.id, .status = std::exchange(status, IBV_WC_WR_FLUSH_ERR), .qp_num = pair.number});
  for (const uint64_t id : std::exchange(pair.receives, {}))
    complete(pair.shape.receive_queue, {.wr_id = id, .status = IBV_WC_WR_FLUSH_ERR, .qp_num = pair.number});
  pair.connection.state = IBV_QPS_ERR;
  ++pair.life;
  ++pair.attempt;
  pair.timeouts = 0;
  pair.resend_at.reset();
}

// Copies on the GPU run side by side, as with relaxed ordering. Host memory and completions keep the order.
void Nics::place(QueuePair& pair) {
  const auto on_gpu = [](const Packet& packet) { return packet.to.process == 0 || packet.from.process == 0; };
  const auto fetch = [&](const Packet& packet, std::byte* into) {
    if (packet.from.process == shared_.server)
      std::copy_n(reinterpret_cast<const std::byte*>(packet.from.address), packet.length, into);
    else
      copy_with(::process_vm_readv, packet.from.process, packet.from.address, into, packet.length);
  };
  for (Packet& packet : pair.packets) {
    if (packet.lane || !on_gpu(packet)) continue;
    if (!(packet.lane = bus::Lane::take())) break;
    const Place& to = packet.to;
    const Place& from = packet.from;
    if (from.process != 0) fetch(packet, packet.lane->bounce(to.address));
    packet.lane->start(to.process == 0 ? to.address : packet.lane->bounce_on_bus(from.address),
                       from.process == 0 ? from.address : packet.lane->bounce_on_bus(to.address), packet.length);
  }
  for (; !pair.packets.empty(); pair.packets.pop_front()) {
    const Packet& packet = pair.packets.front();
    if (on_gpu(packet) && !(packet.lane && packet.lane->done())) return;
    if (packet.to.process != 0 && packet.length > 0) {
      static std::array<std::byte, kPacketBytes> buffer;
      if (!packet.lane) fetch(packet, buffer.data());
      std::byte* bytes = packet.lane ? packet.lane->bounce(packet.from.address) : buffer.data();
      copy_with(::process_vm_writev, packet.to.process, packet.to.address, bytes, packet.length);
    }
    finish(pair, packet);
  }
}

void Nics::finish(QueuePair& pair, const Packet& packet) {
  ++counts_.packets;
  counts_.late += now() - packet.arrival;
  if (packet.ends == nullptr) return;
  acknowledge(pair, IBV_WC_SUCCESS);
  if (!packet.receive) return;
  const Request& request = packet.ends->request;
  const QueuePair& remote = pairs_.at(pair.connection.remote);
  ibv_wc entry{.wr_id = *packet.receive,
               .opcode = request.opcode == IBV_WR_SEND_WITH_IMM ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM,
               .byte_len = request.local.length,
               .qp_num = remote.number,
               .wc_flags = IBV_WC_WITH_IMM};
  entry.imm_data = request.immediate;
  complete(remote.shape.receive_queue, entry);
}

void Nics::place_all() {
  std::erase_if(placing_, [&](QueuePair* pair) {
    place(*pair);
    return pair->packets.empty();
  });
}

void Nics::settle() {
  while (!placing_.empty()) place_all();
}

}  // namespace braid::standin::track
