// Reliable connections through the verbs calls.
#include <algorithm>
#include <bit>

#include "ib/queues.h"

namespace braid::ib {
namespace {

struct RcQueue final : CompletionQueue {
  explicit RcQueue(Owned<ibv_cq> made) : cq(std::move(made)) {}
  int poll(std::span<ibv_wc> completions) override {
    return ibv_poll_cq(cq.get(), static_cast<int>(completions.size()), completions.data());
  }

  Owned<ibv_cq> cq;
};

class Rc final : public QueueFactory {
 public:
  Rc(Verbs calls, ibv_context* context, const Settings& given, std::optional<uint16_t> shim)
      : verbs(std::move(calls)), settings(given), under_shim(shim), context_(context) {
    if (!shim) find_in_mlx5(*context->device, set_udp_port, "mlx5dv_modify_qp_udp_sport");
  }

  std::unique_ptr<CompletionQueue> make_queue(int entries) override {
    Owned<ibv_cq> cq(verbs.create_cq(context_, entries, nullptr, nullptr, 0), verbs.destroy_cq);
    return cq ? std::make_unique<RcQueue>(std::move(cq)) : nullptr;
  }
  std::unique_ptr<QueuePair> make_pair(const PairShape& shape) override;

  bool negotiates() const { return !under_shim && *settings.ib_ece != 0 && verbs.set_ece != nullptr; }

  const Verbs verbs;
  const Settings& settings;
  const std::optional<uint16_t> under_shim;  ///< The immediates that it may have in flight.
  int (*set_udp_port)(ibv_qp*, uint16_t) = nullptr;

 private:
  ibv_context* context_;
};

class RcPair final : public QueuePair {
 public:
  RcPair(const Rc& rc, Owned<ibv_qp> qp, Part part) : rc_(rc), qp_(std::move(qp)), part_(part) {}

  void describe(QueuePairInfo& mine) override {
    mine.number = qp_->qp_num;
    if (rc_.under_shim) mine.immediates = *rc_.under_shim;
    if (part_ == Part::offers && rc_.negotiates()) read_options(mine);
  }

  int connect(ibv_qp_attr route, QueuePairInfo& mine, const QueuePairInfo& theirs) override {
    // Another vendor's options are refused, which is no error.
    ibv_ece options{theirs.vendor, theirs.options};
    const bool agreed = theirs.vendor != 0 && rc_.negotiates() && rc_.verbs.set_ece(qp_.get(), &options) == 0;
    const bool reads = !rc_.under_shim;
    if (const int error = move(route, IBV_QPS_RTR, kRcReceiveFields | (reads ? IBV_QP_MAX_DEST_RD_ATOMIC : 0)))
      return error;
    if (agreed && part_ == Part::answers) read_options(mine);
    return move(route, IBV_QPS_RTS, kRcSendFields | (reads ? IBV_QP_MAX_QP_RD_ATOMIC : 0));
  }

  int post(ibv_send_wr& first) override {
    ibv_send_wr* refused = nullptr;
    return ibv_post_send(qp_.get(), &first, &refused);
  }
  int post(ibv_recv_wr& first) override {
    ibv_recv_wr* refused = nullptr;
    return ibv_post_recv(qp_.get(), &first, &refused);
  }
  int relabel(uint32_t label) override {
    return rc_.set_udp_port != nullptr ? rc_.set_udp_port(qp_.get(), ibv_flow_label_to_udp_sport(label)) : EOPNOTSUPP;
  }
  // For this state a shim hands its library attributes that it has never set.
  int halt() override { return rc_.under_shim ? EOPNOTSUPP : move({}, IBV_QPS_ERR, IBV_QP_STATE); }

  int move(ibv_qp_attr attributes, ibv_qp_state state, int fields) {
    attributes.qp_state = state;
    const int result = rc_.verbs.modify_qp(qp_.get(), &attributes, fields);
    return result < 0 ? errno : result;
  }

 private:
  void read_options(QueuePairInfo& mine) {
    ibv_ece options{};
    if (rc_.verbs.query_ece(qp_.get(), &options) != 0) return;
    mine.vendor = options.vendor_id;
    mine.options = options.options;
  }

  const Rc& rc_;
  Owned<ibv_qp> qp_;
  Part part_;
};

std::unique_ptr<QueuePair> Rc::make_pair(const PairShape& shape) {
  ibv_cq* cq = static_cast<RcQueue&>(shape.queue).cq.get();
  ibv_qp_init_attr wanted{.send_cq = cq, .recv_cq = cq, .cap = shape.capacity, .qp_type = IBV_QPT_RC};
  // A shim ends the process if this is too much.
  if (under_shim) wanted.cap.max_inline_data = 0;
  Owned<ibv_qp> qp(verbs.create_qp(shape.pd, &wanted), verbs.destroy_qp);
  if (!qp) return nullptr;
  shape.capacity = wanted.cap;
  auto pair = std::make_unique<RcPair>(*this, std::move(qp), shape.part);
  const int error = pair->move(init_attributes(shape, settings), IBV_QPS_INIT, kRcInitFields);
  if (error != 0) pair.reset();
  errno = error;
  return pair;
}

}  // namespace

// A lost packet is then repeated a few times before braid's own timer gives the path up.
uint8_t ack_timeout(const Settings& settings) {
  constexpr uint64_t kUnitNanoseconds = 4096;
  return settings.ib_timeout.value_or(std::bit_width(*settings.path_timeout_ns / 4 / kUnitNanoseconds) - 1);
}

ibv_qp_attr init_attributes(const PairShape& shape, const Settings& settings) {
  return {.qp_state = IBV_QPS_INIT,
          .qp_access_flags = unsigned{IBV_ACCESS_REMOTE_WRITE} | (shape.read_from ? IBV_ACCESS_REMOTE_READ : 0),
          .pkey_index = static_cast<uint16_t>(*settings.ib_pkey),
          .port_num = shape.port};
}

std::unique_ptr<QueueFactory> make_rc(const Verbs& verbs, ibv_context* context, const Settings& settings,
                                      std::optional<uint16_t> under_shim) {
  return std::make_unique<Rc>(verbs, context, settings, under_shim);
}

}  // namespace braid::ib
