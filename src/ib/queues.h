// The calls that differ between RC and MRC.
#pragma once

#include <algorithm>
#include <cerrno>
#include <functional>
#include <span>

#include "core/module.h"
#include "core/session/handle.h"
#include "ib/verbs.h"

namespace braid::ib {

/// One end of a path, as it is told to the other.
struct QueuePairInfo {
  static constexpr int16_t kUnset = -1;

  IpAddress gid{};
  uint64_t buffer = 0;  ///< Where the other end may write, with `key`.
  uint32_t key = 0;
  uint32_t number = 0;  ///< Of the queue pair.
  uint32_t psn = 0;
  uint32_t label = 0;
  uint32_t mtu = 0;  ///< An ibv_mtu.
  uint16_t lid = 0;
  int16_t level = kUnset;
  int16_t traffic_class = kUnset;
  uint16_t immediates = 0;  ///< The most that it allows in flight.
  ShortName host;
  ShortName nic;

  // RC: the vendor's options, if the vendor is not 0.
  uint32_t vendor = 0;
  uint32_t options = 0;
  // MRC.
  uint32_t window = 0;
  uint32_t abilities = 0;
  uint32_t reserved = 0;
};
static_assert(std::has_unique_object_representations_v<QueuePairInfo>);

class CompletionQueue {
 public:
  virtual ~CompletionQueue() = default;
  /// Negative if the queue is broken.
  virtual int poll(std::span<ibv_wc> completions) = 0;
};

/// Calls that can fail return an errno value.
class QueuePair {
 public:
  /// Of a path for chunks, the sending end makes an offer and the receiving end answers it.
  enum class Part { alone, offers, answers };

  virtual ~QueuePair() = default;
  /// Fills in its number and terms.
  virtual void describe(QueuePairInfo& mine) = 0;
  /// Makes it ready to receive and send, which can take a second. `route` holds the address, the MTU and both
  /// ends' numbers.
  virtual int connect(ibv_qp_attr route, QueuePairInfo& mine, const QueuePairInfo& theirs) = 0;
  virtual int post(ibv_send_wr& first) = 0;
  virtual int post(ibv_recv_wr& first) = 0;
  /// Has its packets take the route of another flow label from now on.
  virtual int relabel(uint32_t /*label*/) { return EOPNOTSUPP; }
  /// Moves it to the error state, in which it drops what comes and flushes what was posted. EOPNOTSUPP if only
  /// destroying it can do that.
  virtual int halt() = 0;
};

struct PairShape {
  ibv_pd* pd;
  CompletionQueue& queue;
  ibv_qp_cap& capacity;  ///< Comes back with what was granted.
  uint8_t port;
  QueuePair::Part part;
  bool read_from;
};

/// Makes the queues of one open device. Both calls return null, with errno set, on failure.
class QueueFactory {
 public:
  virtual ~QueueFactory() = default;
  virtual std::unique_ptr<CompletionQueue> make_queue(int entries) = 0;
  /// In the INIT state.
  virtual std::unique_ptr<QueuePair> make_pair(const PairShape& shape) = 0;
};

struct Dialect {
  std::string description;
  /// MRC sprays each queue pair over many routes, has no way to wait for a receive, and is not known to tell lengths.
  bool mrc;
  /// Opens and closes devices.
  Verbs verbs;
  /// Returns null for a device that lacks the transport.
  std::function<std::unique_ptr<QueueFactory>(ibv_context* context, const Settings& settings)> open;
};

/// NCCL's setting counts for each connection, of which a peer has several, so it can only raise the number.
inline size_t paths_per_pair(const Settings& settings, bool routed_by_label) {
  return settings.paths.value_or(std::max<size_t>(settings.ib_paths.value_or(0), routed_by_label ? 8 : 2));
}

/// The ACK timeout as RC counts it: 4.096 us times 2 to this power.
uint8_t ack_timeout(const Settings& settings);

/// The verbs attributes of each step that RC and MRC both take.
constexpr int kInitFields = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS;
constexpr int kReceiveFields = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
constexpr int kSendFields = IBV_QP_STATE | IBV_QP_SQ_PSN;
/// What RC adds to them, but for reads. Some MRC libraries want these too.
constexpr int kRcInitFields = kInitFields | IBV_QP_PORT;
constexpr int kRcReceiveFields = kReceiveFields | IBV_QP_MIN_RNR_TIMER;
constexpr int kRcSendFields = kSendFields | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY;

ibv_qp_attr init_attributes(const PairShape& shape, const Settings& settings);

/// `under_shim` keeps to what a library that turns RC into MRC allows, with that many immediates in flight.
std::unique_ptr<QueueFactory> make_rc(const Verbs& verbs, ibv_context* context, const Settings& settings,
                                      std::optional<uint16_t> under_shim = {});

std::unique_ptr<Backend> make_backend(const BackendOptions& options, const Verbs& plain, Dialect dialect);

}  // namespace braid::ib
