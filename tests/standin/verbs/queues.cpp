// The calls on completion queues and queue pairs that RC and MRC share.
#include <algorithm>
#include <cstring>

#include "standin/verbs/nic.h"

namespace braid::standin {
namespace {

constexpr uint32_t kMaxPieces = 4;
constexpr uint32_t k24Bits = 0xffffff;

std::deque<QpRecord>& records() {
  static auto* const all = new std::deque<QpRecord>;
  return *all;
}

GidBytes lid_as_address(uint16_t lid) { return {static_cast<uint8_t>(lid >> 8), static_cast<uint8_t>(lid)}; }

bool is_ipv4(const GidBytes& gid) { return gid[0] == 0 && gid[10] == 0xff && gid[11] == 0xff; }

uint32_t garbage() { return static_cast<uint32_t>(dice().next()); }

}  // namespace

std::vector<QpRecord> queue_pairs() {
  std::vector<QpRecord> all;
  attempt([&] { all.assign(records().begin(), records().end()); });
  return all;
}

Cq::Cq(Opening& parent, ibv_context* verbs, int capacity, bool is_mrc)
    : ibv_cq{.context = verbs, .cqe = capacity}, opening(parent), mrc(is_mrc) {
  require(capacity >= 1, "a CQ has no room");
  if (capacity >= 1 << 22) refuse(EINVAL);
  ++opening.children;
  hand_out(this, mrc ? Handle::mrc_cq : Handle::cq);
}

void Cq::destroy() {
  require_unused(users, "a CQ");
  forget_events(opening, this);
  --opening.children;
  take_back(this);
  delete this;
}

int Cq::poll(int most, ibv_wc* out) {
  if (empty.load(std::memory_order_relaxed)) return 0;
  int count = 0;
  attempt([&] {
    if (overrun) count = -1;
    for (; !overrun && count < most && !entries.empty(); entries.pop_front()) {
      const auto& [wc, qp, frees] = entries.front();
      out[count++] = wc;
      if (qp == nullptr) continue;
      if (frees == 0) --qp->receives_unpolled;
      qp->sends_freed = std::max(qp->sends_freed, frees);
    }
    empty.store(entries.empty() && !overrun, std::memory_order_relaxed);
  });
  return count;
}

Qp::Qp(Opening& parent, Pd& domain, Cq& sends, Cq& arrivals, const ibv_qp_cap& cap, bool all_signalled)
    : ibv_qp{.context = domain.context, .pd = &domain, .send_cq = &sends, .recv_cq = &arrivals, .qp_type = IBV_QPT_RC},
      opening(parent),
      record(records().emplace_back(QpRecord{.device = parent.device.name, .mrc = sends.mrc, .cap = cap})),
      signal_all(all_signalled) {
  try {
    require(&sends.opening == &parent && &arrivals.opening == &parent && sends.context == domain.context,
            "a QP's PD and CQs belong to different contexts");
    const Device& device = parent.device;
    if (cap.max_inline_data > device.max_inline) refuse(EAGAIN);  // bnxt_re leaves errno as it was.
    if (std::max(cap.max_send_wr, cap.max_recv_wr) > device.depth ||
        std::max(cap.max_send_sge, cap.max_recv_sge) > kMaxPieces)
      refuse(EINVAL);
    attach(*this);
  } catch (...) {
    records().pop_back();
    throw;
  }
  record.number = qp_num;
  for (int* users : {&parent.children, &domain.users, &sends.users, &arrivals.users}) ++*users;
  hand_out(this, record.mrc ? Handle::mrc_qp : Handle::qp);
}

void Qp::destroy() {
  forget_events(opening, this);
  // Some providers purge the completions of a destroyed queue pair, and some leave them.
  const bool purge = dice().chance(50);
  for (Cq* cq : {static_cast<Cq*>(send_cq), static_cast<Cq*>(recv_cq)}) {
    if (purge) std::erase_if(cq->entries, [&](const Cq::Entry& entry) { return entry.qp == this; });
    for (Cq::Entry& entry : cq->entries) entry.qp = entry.qp == this ? nullptr : entry.qp;
    --cq->users;
  }
  if (hint_users != nullptr) --*hint_users;
  --pd_of(pd).users;
  --opening.children;
  record.destroyed = true;
  detach(*this);
  take_back(this);
  delete this;
}

void Qp::require_step(const ibv_qp_attr& to, int mask) const {
  const ibv_qp_state from = record.attr.qp_state;
  require((mask & IBV_QP_STATE) != 0, "a QP is modified without a state");
  require(to.qp_state != IBV_QPS_RESET, "RESET is no fence, and a QP that is used again may admit old packets");
  require(to.qp_state == IBV_QPS_ERR || (to.qp_state == from + 1 && to.qp_state <= IBV_QPS_RTS),
          "a QP is moved out of order, from state %d to %d", from, to.qp_state);
}

void Qp::connect(const ibv_qp_attr& to) {
  const Device& device = opening.device;
  const ibv_ah_attr& address = to.ah_attr;
  require(device.has_port(address.port_num) && (record.attr.port_num == 0 || record.attr.port_num == address.port_num),
          "the address names port %d, which is not the QP's", address.port_num);
  const Port& own = device.ports[address.port_num - 1];
  require(to.path_mtu >= IBV_MTU_256 && to.path_mtu <= own.mtu, "the path MTU is above the port's, or is none");
  require(record.attr.pkey_index < own.pkeys, "the pkey index is out of range");
  require(to.dest_qp_num <= k24Bits && to.rq_psn <= k24Bits, "a QP number or PSN has more than 24 bits");
  require(address.sl < 16 && address.grh.flow_label < 1 << 20, "the SL or the flow label is out of range");
  require(address.is_global != 0 || (own.infiniband && !record.mrc), "the address is not global");
  const size_t index = address.grh.sgid_index;
  if (address.is_global != 0) {
    require(index < own.gids.size() && own.gids[index].type != Gid::hole, "there is no GID at index %zu", index);
    require(own.infiniband || address.grh.hop_limit > 0, "the hop limit is 0");
  }
  route = {
      lid_as_address(own.lid), lid_as_address(address.dlid), own.net, record.attr.pkey_index, Gid::hole, record.mrc};
  if (!own.infiniband) {
    route.from = own.gids[index].bytes;
    route.type = own.gids[index].type;
    std::memcpy(route.to.data(), address.grh.dgid.raw, route.to.size());
    if (is_ipv4(route.from) != is_ipv4(route.to)) refuse(EINVAL);
  }
  if (!own.up) refuse(ETIMEDOUT);
  record.attr.port_num = address.port_num;
  expected_psn = to.rq_psn;
  live = true;
}

void Qp::modify(const ibv_qp_attr& to, int mask) {
  const auto has = [&](int bit) { return (mask & bit) != 0; };
  require(!has(IBV_QP_PORT) || opening.device.has_port(to.port_num), "there is no port %d", to.port_num);
  require(!has(IBV_QP_SQ_PSN) || to.sq_psn <= k24Bits, "a PSN has more than 24 bits");
  require((!has(IBV_QP_TIMEOUT) || to.timeout < 32) && (!has(IBV_QP_MIN_RNR_TIMER) || to.min_rnr_timer < 32) &&
              (!has(IBV_QP_RETRY_CNT) || to.retry_cnt < 8) && (!has(IBV_QP_RNR_RETRY) || to.rnr_retry < 8),
          "a timer or a retry count is out of range");
  require((!has(IBV_QP_MAX_QP_RD_ATOMIC) || to.max_rd_atomic <= 16) &&
              (!has(IBV_QP_MAX_DEST_RD_ATOMIC) || to.max_dest_rd_atomic <= 16),
          "more reads may overlap than the device allows");
  if (to.qp_state == IBV_QPS_RTR) connect(to);
  if (to.qp_state == IBV_QPS_RTS) first_psn = to.sq_psn;
  if (to.qp_state == IBV_QPS_ERR && record.attr.qp_state != IBV_QPS_ERR) {
    dies_at = read_clock() + std::chrono::microseconds(dice().between(0, opening.device.delay_us));
    wake(*this);
  }

  const auto keep = [&]<class T>(int bit, T ibv_qp_attr::*field) {
    if (has(bit)) record.attr.*field = to.*field;
  };
  keep(IBV_QP_STATE, &ibv_qp_attr::qp_state);
  keep(IBV_QP_ACCESS_FLAGS, &ibv_qp_attr::qp_access_flags);
  keep(IBV_QP_PKEY_INDEX, &ibv_qp_attr::pkey_index);
  keep(IBV_QP_PORT, &ibv_qp_attr::port_num);
  keep(IBV_QP_AV, &ibv_qp_attr::ah_attr);
  keep(IBV_QP_PATH_MTU, &ibv_qp_attr::path_mtu);
  keep(IBV_QP_DEST_QPN, &ibv_qp_attr::dest_qp_num);
  keep(IBV_QP_RQ_PSN, &ibv_qp_attr::rq_psn);
  keep(IBV_QP_SQ_PSN, &ibv_qp_attr::sq_psn);
  keep(IBV_QP_TIMEOUT, &ibv_qp_attr::timeout);
  keep(IBV_QP_RETRY_CNT, &ibv_qp_attr::retry_cnt);
  keep(IBV_QP_RNR_RETRY, &ibv_qp_attr::rnr_retry);
  keep(IBV_QP_MIN_RNR_TIMER, &ibv_qp_attr::min_rnr_timer);
  keep(IBV_QP_MAX_QP_RD_ATOMIC, &ibv_qp_attr::max_rd_atomic);
  keep(IBV_QP_MAX_DEST_RD_ATOMIC, &ibv_qp_attr::max_dest_rd_atomic);
  if (has(IBV_QP_TIMEOUT)) record.retries = {to.timeout == 0 ? 0 : 4096ULL << to.timeout, to.retry_cnt};
  state = to.qp_state;
}

void Qp::post_one(const ibv_send_wr& wr) {
  const bool reads = wr.opcode == IBV_WR_RDMA_READ;
  const bool immediate = wr.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
  const bool is_inline = (wr.send_flags & IBV_SEND_INLINE) != 0;
  require(record.attr.qp_state >= IBV_QPS_RTS, "a send is posted before RTS");
  require(wr.opcode == IBV_WR_RDMA_WRITE || immediate || (reads && !record.mrc && record.to_itself()),
          "opcode %d is no write, nor a read on an RC QP that is connected to itself", wr.opcode);
  require(!reads || (!is_inline && record.attr.max_rd_atomic > 0 && record.attr.max_dest_rd_atomic > 0),
          "a read is inline, or its QP allows none to be outstanding");
  require(wr.num_sge >= 0 && static_cast<uint32_t>(wr.num_sge) <= record.cap.max_send_sge, "a send has too many SGEs");
  if (sends_posted - sends_freed >= record.cap.max_send_wr || dice().chance(opening.device.full)) {
    ++record.found_full;
    refuse(ENOMEM);
  }

  const unsigned rights = reads ? IBV_ACCESS_LOCAL_WRITE : 0;
  Work request{.wr = wr, .pieces = {wr.sg_list, wr.sg_list + wr.num_sge}};
  if (signal_all) request.wr.send_flags |= IBV_SEND_SIGNALED;
  for (const ibv_sge& piece : request.pieces) {
    require(piece.length > 0, "an SGE is empty, which some NICs take for 2 GiB");
    request.length += piece.length;
    const auto* start = reinterpret_cast<const std::byte*>(piece.addr);
    if (is_inline) {
      require(request.length <= record.cap.max_inline_data, "a send is over the inline limit");
      request.inlined.insert(request.inlined.end(), start, start + piece.length);
    } else if (find_region({pd, piece.lkey, piece.addr, piece.length, rights}, false) == nullptr) {
      refuse(EINVAL);
    }
  }
  require(request.length <= 1U << 30, "a send is over the port's 1 GiB");
  request.number = ++sends_posted;
  if (immediate) request.immediates = ++immediates_in_flight;

  record.reads += reads ? 1 : 0;
  record.writes += wr.opcode == IBV_WR_RDMA_WRITE ? 1 : 0;
  record.immediates += immediate ? 1 : 0;
  record.inlined += is_inline ? 1 : 0;
  record.signalled += (request.wr.send_flags & IBV_SEND_SIGNALED) != 0 ? 1 : 0;
  record.bytes += request.length;
  works.push_back(std::move(request));
}

void Qp::post(ibv_send_wr* list, ibv_send_wr** bad) {
  ++record.doorbells;
  if (dies_at != Time::max()) fail(IBV_WC_WR_FLUSH_ERR);  // What is posted in ERROR never succeeds.
  wake(*this);
  for (; list != nullptr; list = list->next) {
    *bad = list;
    post_one(*list);
  }
  *bad = nullptr;
}

void Qp::post(ibv_recv_wr* list, ibv_recv_wr** bad) {
  if (dies_at != Time::max()) fail(IBV_WC_WR_FLUSH_ERR);
  if (record.attr.qp_state == IBV_QPS_ERR) wake(*this);
  for (; list != nullptr; list = list->next) {
    *bad = list;
    require(record.attr.qp_state >= (record.mrc ? IBV_QPS_RTR : IBV_QPS_INIT), "a receive is posted before %s",
            record.mrc ? "RTR" : "INIT");
    require(static_cast<uint32_t>(list->num_sge) <= record.cap.max_recv_sge, "a receive has too many SGEs");
    if (receives_unpolled >= record.cap.max_recv_wr) {
      ++record.found_full;
      refuse(ENOMEM);
    }
    ++receives_unpolled;
    receives.push_back(list->wr_id);
  }
  *bad = nullptr;
}

void Qp::complete(Cq& cq, ibv_wc wc, uint64_t frees) {
  if (cq.overrun) return;
  cq.empty.store(false, std::memory_order_relaxed);
  if (cq.entries.size() >= static_cast<size_t>(cq.cqe)) {
    breach("a CQ of %d entries is overrun", cq.cqe);
    cq.overrun = true;
    opening.events.raise({.element = {.cq = &cq}, .event_type = IBV_EVENT_CQ_ERR});
    wake_all();
    return;
  }
  wc.qp_num = qp_num;
  if (wc.status != IBV_WC_SUCCESS) {
    wc.opcode = dice().one_of<ibv_wc_opcode>({IBV_WC_SEND, IBV_WC_RDMA_WRITE, IBV_WC_RECV, IBV_WC_RECV_RDMA_WITH_IMM});
    wc.imm_data = garbage();
    wc.wc_flags = garbage();
  }
  if (wc.status != IBV_WC_SUCCESS || record.mrc || wc.opcode == IBV_WC_RDMA_WRITE) wc.byte_len = garbage();
  cq.entries.push_back({wc, this, frees});
}

void Qp::fail(ibv_wc_status status) {
  record.attr.qp_state = IBV_QPS_ERR;
  live = false;
  dies_at = Time::max();
  flights.clear();
  ahead.clear();
  for (const Work& each : std::exchange(works, {})) {
    complete(*static_cast<Cq*>(send_cq), {.wr_id = each.wr.wr_id, .status = status}, each.number);
    status = IBV_WC_WR_FLUSH_ERR;
  }
  for (const uint64_t id : std::exchange(receives, {}))
    complete(*static_cast<Cq*>(recv_cq), {.wr_id = id, .status = IBV_WC_WR_FLUSH_ERR}, 0);
}

}  // namespace braid::standin
