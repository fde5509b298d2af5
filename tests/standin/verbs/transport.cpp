// The reliable protocol between two queue pairs. RC and MRC share its selective repeat. They differ in that an MRC
// requester sends its window in any order and its responder places a packet on sight, while RC places in order.
#include <algorithm>
#include <numeric>

#include "standin/verbs/nic.h"

namespace braid::standin {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kPsns = 1 << 24;
constexpr size_t kWindow = 64;
constexpr size_t kWindowBytes = 256 << 10;
/// A few early probes count as no retries. They hide the losses of single paths, and those of full socket buffers.
constexpr Duration kFirstProbe = 2ms;
constexpr Duration kLastProbe = 32ms;

uint32_t distance(uint32_t from, uint32_t to) { return (to - from) % kPsns; }

/// The floor is for the sake of a NIC that is a thread.
Duration length_of_try(const Retries& retries, int tries) {
  if (retries.period_ns == 0) return 24h;
  const uint64_t longest = std::max<uint64_t>(retries.period_ns, 1024ULL << 24);
  const int doublings = std::clamp(tries - retries.linear, 0, 24);
  return std::max<Duration>(Duration(std::min(retries.period_ns << doublings, longest)), 1ms);
}

}  // namespace

Time Qp::work(Time now) {
  const bool overrun = static_cast<Cq*>(send_cq)->overrun || static_cast<Cq*>(recv_cq)->overrun;
  if (overrun && live) opening.events.raise({.element = {.qp = this}, .event_type = IBV_EVENT_QP_FATAL});
  if (overrun || now >= dies_at) fail(IBV_WC_WR_FLUSH_ERR);
  if (!live) {
    const bool dead = record.attr.qp_state == IBV_QPS_ERR && dies_at == Time::max();
    if (dead && !(works.empty() && receives.empty())) fail(IBV_WC_WR_FLUSH_ERR);
    return dies_at;
  }
  if (owes_ack) send_ack(IBV_WC_SUCCESS);
  retire();
  cut_flights(now);
  if (!flights.empty()) mind_timer(now);
  if (flights.empty()) return dies_at;
  if (now >= paced_until && transmit(now)) return now;
  return std::min(
      {dies_at, try_ends, socket->blocked ? Time::max() : probe_at, paced_until > now ? paced_until : Time::max()});
}

void Qp::receive(Datagram& datagram, Time now) {
  if (record.attr.qp_state < IBV_QPS_RTR && datagram.packet.kind == Packet::data) ++record.too_early;
  Route back = datagram.packet.route;
  std::swap(back.from, back.to);
  if (!live || back != route || !port().up) return;
  if (datagram.packet.kind == Packet::ack) return take_ack(datagram.packet, now);
  take_request(datagram);
}

bool Qp::send(Packet& packet, Bytes payload) const {
  packet.qp = record.attr.dest_qp_num;
  packet.route = route;
  return socket->send(*this, packet, payload);
}

// As requester

void Qp::restart_timer(Time now) {
  tries = 0;
  probe_gap = kFirstProbe;
  probe_at = now + probe_gap;
  try_ends = now + length_of_try(record.retries, 0);
}

void Qp::mind_timer(Time now) {
  if (now >= try_ends) {
    const Retries& retries = record.retries;
    if (++tries > retries.linear + retries.exponential && retries.exponential != Retries::kForEver)
      return fail(IBV_WC_RETRY_EXC_ERR);
    try_ends = now + length_of_try(retries, tries);
    probe_at = now;
  }
  if (now < probe_at) return;
  Packet probe{.psn = first_psn, .serial = ++serial, .kind = Packet::probe};
  if (!send(probe)) return;
  probe_gap = std::min(4 * probe_gap, 4 * kLastProbe);
  probe_at = probe_gap <= kLastProbe ? now + probe_gap : Time::max();
}

void Qp::cut_flights(Time now) {
  if (works_cut >= works.size()) return;
  if (flights.empty()) restart_timer(now);
  const size_t most = opening.device.on_loopback() ? 32 << 10 : 8 << 10;
  size_t bytes = 0;
  for (const Flight& flight : flights) bytes += flight.size;
  while (works_cut < works.size() && flights.size() < kWindow && bytes < kWindowBytes) {
    Work& next = works[works_cut];
    if (next.wr.opcode == IBV_WR_RDMA_READ) return;
    const size_t size = std::min<uint64_t>(most, next.length - bytes_cut);
    flights.push_back({&next, bytes_cut, size});
    bytes += size;
    bytes_cut += size;
    if (bytes_cut < next.length) continue;
    ++works_cut;
    bytes_cut = 0;
  }
}

/// The source is read anew for each transmission, as a NIC does.
bool Qp::gather(const Flight& flight, std::vector<std::byte>& payload) {
  if (!flight.work->inlined.empty()) {
    payload = flight.work->inlined;
    return true;
  }
  payload.resize(flight.size);
  uint64_t skip = flight.offset;
  Bytes rest = payload;
  for (const ibv_sge& piece : flight.work->pieces) {
    const uint64_t skipped = std::min<uint64_t>(skip, piece.length);
    const size_t size = std::min<uint64_t>(piece.length - skipped, rest.size());
    const Region* region = find_region({pd, piece.lkey, piece.addr, piece.length, 0}, true);
    if (region == nullptr) return false;
    dma_read(*region, piece.addr + skipped, rest.first(size));
    skip -= skipped;
    rest = rest.subspan(size);
  }
  return true;
}

bool Qp::transmit(Time now) {
  std::array<uint8_t, kWindow> waiting{};
  size_t count = 0;
  for (size_t index = 0; index < flights.size(); ++index) {
    if (flights[index].serial == 0 && !flights[index].arrived) waiting[count++] = index;
  }
  if (count == 0 || socket->blocked) return false;
  const uint32_t index = waiting[record.mrc ? dice().below(count) : 0];
  Flight& flight = flights[index];
  const Work& request = *flight.work;
  static auto& payload = *new std::vector<std::byte>;
  if (!gather(flight, payload)) {
    fail(IBV_WC_LOC_PROT_ERR);
    return true;
  }
  const bool limits_set = record.mrc && !opening.device.mrc.microsoft;
  Packet packet{.psn = (first_psn + index) % kPsns,
                .serial = ++serial,
                .first_try = !flight.tried,
                .has_immediate = request.immediates > 0 && flight.offset + flight.size == request.length,
                .immediate = request.wr.imm_data,
                .rkey = request.wr.wr.rdma.rkey,
                .address = request.wr.wr.rdma.remote_addr,
                .length = request.length,
                .offset = flight.offset,
                .mtu = record.attr.path_mtu,
                .ece = record.ece,
                .immediates = request.immediates,
                .max_wimm = limits_set ? record.settings.max_wimm : 0,
                .mpr = limits_set ? record.settings.mpr : 0,
                .needed_caps = needed_caps};
  if (!send(packet, payload)) return false;
  flight.serial = serial;
  flight.tried = true;
  const double megabits = flow_megabits(record.attr.ah_attr.grh.flow_label);
  if (megabits > 0)
    paced_until = now + Duration(static_cast<int64_t>(static_cast<double>(flight.size) * 8e3 / megabits));
  return true;
}

void Qp::take_ack(const Packet& ack, Time now) {
  const uint32_t done = distance(first_psn, ack.psn);
  if (done > flights.size() || ack.serial > serial) return;
  bool progress = done > 0;
  for (uint32_t count = 0; count < done; ++count, flights.pop_front()) {
    const Flight& flight = flights.front();
    flight.work->arrived = flight.offset + flight.size == flight.work->length;
  }
  first_psn = ack.psn;
  for (size_t index = 0; index < flights.size(); ++index) {
    Flight& flight = flights[index];
    if ((ack.arrived >> index & 1) != 0 && !std::exchange(flight.arrived, true)) progress = true;
    if (flight.arrived || flight.serial == 0 || flight.serial > ack.serial) continue;
    flight.serial = 0;
    probe_gap = kFirstProbe;
    probe_at = now + probe_gap;
  }
  if (progress || ack.not_ready) restart_timer(now);
  if (done > 0) not_ready_tries = 0;
  retire();
  if (ack.verdict != IBV_WC_SUCCESS) return fail(ack.verdict);
  // The acknowledgements of one burst count as one refusal.
  if (!ack.not_ready || ack.serial <= not_ready_serial) return;
  not_ready_serial = serial;
  ++record.not_ready;
  if (record.attr.rnr_retry != 7 && ++not_ready_tries > record.attr.rnr_retry) fail(IBV_WC_RNR_RETRY_EXC_ERR);
}

void Qp::retire() {
  for (; !works.empty(); works.pop_front()) {
    const Work& oldest = works.front();
    const bool reads = oldest.wr.opcode == IBV_WR_RDMA_READ;
    if (!(reads ? read(oldest) : oldest.arrived)) return;
    if (!reads) --works_cut;
    if (oldest.immediates > 0) --immediates_in_flight;
    if ((oldest.wr.send_flags & IBV_SEND_SIGNALED) == 0) continue;
    complete(*static_cast<Cq*>(send_cq),
             {.wr_id = oldest.wr.wr_id,
              .opcode = reads ? IBV_WC_RDMA_READ : IBV_WC_RDMA_WRITE,
              .byte_len = static_cast<uint32_t>(oldest.length)},
             oldest.number);
  }
}

/// Only a queue pair that is connected to itself reads, so no packet is needed.
bool Qp::read(const Work& request) {
  const auto failed = [&](ibv_wc_status status) {
    fail(status);
    return false;
  };
  if (route.from != route.to || record.attr.sq_psn != record.attr.rq_psn ||
      (record.attr.qp_access_flags & IBV_ACCESS_REMOTE_READ) == 0) {
    breach("a QP reads from itself without its own address, its own PSN or REMOTE_READ");
    return failed(IBV_WC_REM_ACCESS_ERR);
  }
  if (opening.device.gpu_fault == "silent") return false;
  if (opening.device.gpu_fault == "denied") return failed(IBV_WC_REM_OP_ERR);
  uint64_t address = request.wr.wr.rdma.remote_addr;
  for (const ibv_sge& piece : request.pieces) {
    const Region* from =
        find_region({pd, request.wr.wr.rdma.rkey, address, piece.length, IBV_ACCESS_REMOTE_READ}, true);
    const Region* to = find_region({pd, piece.lkey, piece.addr, piece.length, IBV_ACCESS_LOCAL_WRITE}, true);
    if (from == nullptr || to == nullptr) return failed(from == nullptr ? IBV_WC_REM_ACCESS_ERR : IBV_WC_LOC_PROT_ERR);
    flush_writes(*from);
    std::vector<std::byte> bytes(piece.length);
    dma_read(*from, address, bytes);
    dma_write(*to, piece.addr, bytes);
    address += piece.length;
  }
  return true;
}

// As responder

void Qp::take_request(Datagram& datagram) {
  const Packet& packet = datagram.packet;
  const uint32_t lead = distance(expected_psn, packet.psn);
  if (lead >= kWindow && kPsns - lead > std::min<uint64_t>(packets_done, 16 * kWindow)) return;
  serial_seen = std::max(serial_seen, packet.serial);
  owes_ack = true;
  if (packet.kind == Packet::data && lead < kWindow) {
    if (!agrees(packet)) return reject(IBV_WC_REM_INV_REQ_ERR, IBV_EVENT_QP_REQ_ERR);
    // A repeat is placed again, until all before it have come.
    if (record.mrc && !place(datagram)) return;
    if (record.mrc) datagram.payload.clear();
    ahead.emplace(packets_done + lead, std::move(datagram));
  }
  deliver();
}

bool Qp::agrees(const Packet& packet) const {
  const auto holds = [](bool rule, const char* otherwise, uint32_t theirs, uint32_t ours) {
    if (!rule) breach("%s: the requester has %u and the responder %u", otherwise, theirs, ours);
    return rule;
  };
  const auto within = [&](int theirs, int ours, const char* otherwise) {
    return !record.mrc || holds(theirs <= ours, otherwise, theirs, ours);
  };
  const uint32_t caps = opening.device.mrc.caps;
  const int most = packet.max_wimm > 0 ? packet.max_wimm : record.settings.max_wimm_dest;
  return holds(packet.mtu == record.attr.path_mtu, "the path MTUs differ", packet.mtu, record.attr.path_mtu) &&
         holds(packet.ece == record.ece, "the ECE options differ", packet.ece, record.ece) &&
         holds((packet.needed_caps & ~caps) == 0, "caps are used that the peer lacks", packet.needed_caps, caps) &&
         within(packet.max_wimm, record.settings.max_wimm_dest, "max_wimm is above the peer's limit") &&
         within(packet.mpr, record.settings.mpr_dest, "mpr is above the peer's limit") &&
         within(packet.immediates, most, "too many immediates are in flight");
}

bool Qp::place(Datagram& datagram) {
  const Packet& packet = datagram.packet;
  const bool writable = (record.attr.qp_access_flags & IBV_ACCESS_REMOTE_WRITE) != 0;
  if (!writable) breach("a QP without REMOTE_WRITE is written to");
  if (writable && packet.length == 0) return true;
  const Region* region =
      writable ? find_region({pd, packet.rkey, packet.address, packet.length, IBV_ACCESS_REMOTE_WRITE}, true) : nullptr;
  if (region == nullptr) {
    reject(IBV_WC_REM_ACCESS_ERR, IBV_EVENT_QP_ACCESS_ERR);
    return false;
  }
  // A datagram stands for several packets of the path's MTU.
  const size_t mtu = 128U << packet.mtu;
  const Bytes payload = datagram.payload;
  std::vector<size_t> order((payload.size() + mtu - 1) / mtu);
  std::iota(order.begin(), order.end(), 0);
  if (record.mrc || (region->record.access & IBV_ACCESS_RELAXED_ORDERING) != 0) dice().shuffle<size_t>(order);
  for (const size_t index : order) {
    const size_t start = index * mtu;
    dma_write(*region, packet.address + packet.offset + start,
              payload.subspan(start, std::min(mtu, payload.size() - start)));
  }
  return true;
}

void Qp::deliver() {
  for (; !ahead.empty() && ahead.begin()->first == packets_done; ahead.erase(ahead.begin())) {
    Datagram& next = ahead.begin()->second;
    if (next.packet.has_immediate && receives.empty()) {
      if (!record.mrc) return;
      // A queue pair that is being fenced need not be given receives.
      if (record.attr.qp_state != IBV_QPS_ERR) breach("an immediate found no receive");
      return reject(IBV_WC_REM_OP_ERR, IBV_EVENT_QP_FATAL);
    }
    if (!record.mrc && !place(next)) return;
    ++packets_done;
    expected_psn = (expected_psn + 1) % kPsns;
    if (!next.packet.has_immediate) continue;
    ibv_wc wc{.wr_id = receives.front(),
              .opcode = IBV_WC_RECV_RDMA_WITH_IMM,
              .byte_len = static_cast<uint32_t>(next.packet.length),
              .wc_flags = IBV_WC_WITH_IMM};
    wc.imm_data = next.packet.immediate;
    receives.pop_front();
    complete(*static_cast<Cq*>(recv_cq), wc, 0);
  }
}

void Qp::send_ack(ibv_wc_status verdict) {
  Packet ack{.psn = expected_psn, .serial = serial_seen, .kind = Packet::ack, .verdict = verdict};
  for (const auto& [number, datagram] : ahead) ack.arrived |= 1ULL << (number - packets_done);
  ack.not_ready = (ack.arrived & 1) != 0;
  owes_ack = !send(ack);
}

void Qp::reject(ibv_wc_status verdict, ibv_event_type event) {
  send_ack(verdict);
  opening.events.raise({.element = {.qp = this}, .event_type = event});
  fail(IBV_WC_WR_FLUSH_ERR);
}

}  // namespace braid::standin
