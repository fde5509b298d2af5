#include "mrc/native.h"

#include <algorithm>
#include <bit>

#include "mrc/api.h"

namespace braid::mrc {
namespace {

using ib::Owned;

/// 1.024 us times 2 to this power is 4 ms. Each of the doubling retries waits twice as long as the last.
constexpr uint8_t kUsualTimeout = 12;
constexpr uint8_t kLongestTimeout = 24;
/// One more would be for ever, and a failed path would never say so.
constexpr int kMostDoublings = 24;

struct Api : Calls {
  uint32_t version;
};

int error_of(int result) { return result < 0 ? errno : result; }

std::string version_text(uint32_t version) {
  return formatted("{}.{}.{}", version >> 24, version >> 16 & UINT8_MAX, version & UINT16_MAX);
}

uint16_t immediates_within(const DeviceLimits& limits, const Settings& settings) {
  constexpr uint64_t kEnough = 32;
  return std::min<uint64_t>({settings.mrc_immediates.value_or(kEnough), limits.immediates_in, limits.immediates_out});
}

Api load_version(const ib::Library& library) {
  Api api{};
  uint32_t oldest = 0;
  uint32_t vendor = 0;
  library.need(api.query_version, "mrc_query_version");
  api.query_version(&api.version, &oldest, &vendor, &vendor);
  // Earlier versions have other structures under the same names.
  if (api.version < kOldestApi || oldest > kNewestApi)
    library.refuse(
        formatted("{} has versions {} to {} of the MRC interface, and braid {} to {}, so it needs a shim "
                  "in BRAID_MRC_SHIM",
                  library.name(), version_text(oldest), version_text(api.version), version_text(kOldestApi),
                  version_text(kNewestApi)));
  api.version = std::min(api.version, kNewestApi);
  return api;
}

Api load(const ib::Library& library) {
  Api api = load_version(library);
  if (api.version == kOldestApi)
    library.need(api.query_device, "mrc_query_device");
  else
    library.need(api.query_device_ex, "mrc_query_device_ex");
  library.need(api.create_context, "mrc_create_context");
  library.need(api.destroy_context, "mrc_destroy_context");
  library.need(api.create_cq, "mrc_create_cq");
  library.need(api.poll_cq, "mrc_poll_cq");
  library.need(api.destroy_cq, "mrc_destroy_cq");
  library.need(api.create_qp_hint, "mrc_create_qp_hint");
  library.need(api.destroy_qp_hint, "mrc_destroy_qp_hint");
  library.need(api.create_qp, "mrc_create_qp");
  library.need(api.modify_qp, "mrc_modify_qp");
  library.need(api.get_qpn, "mrc_get_qpn");
  library.need(api.post_send, "mrc_post_send");
  library.need(api.post_recv, "mrc_post_recv");
  library.need(api.destroy_qp, "mrc_destroy_qp");
  return api;
}

struct NativeQueue final : ib::CompletionQueue {
  NativeQueue(const Api& calls, Owned<Cq> made) : api(calls), cq(std::move(made)) {}
  int poll(std::span<ibv_wc> completions) override {
    return api.poll_cq(cq.get(), static_cast<int>(completions.size()), completions.data());
  }

  const Api& api;
  Owned<Cq> cq;
};

struct Native final : ib::QueueFactory {
  Native(const Api& calls, const Settings& given, Owned<Context> opened, const DeviceLimits& found)
      : api(calls), settings(given), context(std::move(opened)), limits(found), hint(nullptr, api.destroy_qp_hint) {
    // Only advice, so it may be refused.
    HintValues values{static_cast<int>(ib::paths_per_pair(settings, false)), 1, 1};
    if (limits.hints > 0) hint.reset(api.create_qp_hint(context.get(), &values));
  }

  std::unique_ptr<ib::CompletionQueue> make_queue(int entries) override {
    Owned<Cq> cq(api.create_cq(context.get(), entries, nullptr, nullptr, 0), api.destroy_cq);
    return cq ? std::make_unique<NativeQueue>(api, std::move(cq)) : nullptr;
  }
  std::unique_ptr<ib::QueuePair> make_pair(const ib::PairShape& shape) override;

  const Api api;
  const Settings& settings;
  Owned<Context> context;
  DeviceLimits limits;
  Owned<Hint> hint;
};

class NativePair final : public ib::QueuePair {
 public:
  NativePair(const Native& device, Owned<Qp> qp) : device_(device), api_(device.api), qp_(std::move(qp)) {}

  int init(const ib::PairShape& shape) {
    values_ = {.entropy_profile = *device_.settings.mrc_entropy_profile,
               .congestion_profile = *device_.settings.mrc_congestion_profile,
               .hint = device_.hint.get()};
    if (const int error = error_of(api_.get_qpn(qp_.get(), &number_))) return error;
    const ibv_qp_attr attributes = ib::init_attributes(shape, device_.settings);
    const int error = move(attributes, IBV_QPS_INIT, ib::kInitFields, kHint | kEntropyProfile | kCongestionProfile);
    // Libraries in the field want the fields of RC, which the interface forbids, and few of its own.
    like_rc_ = error == EINVAL;
    const int profiles = (values_.entropy_profile != 0 ? kEntropyProfile : 0) |
                         (values_.congestion_profile != 0 ? kCongestionProfile : 0);
    return like_rc_ ? move(attributes, IBV_QPS_INIT, ib::kRcInitFields, kHint | profiles) : error;
  }

  void describe(ib::QueuePairInfo& mine) override {
    const DeviceLimits& limits = device_.limits;
    mine.number = number_;
    mine.immediates = immediates_within(limits, device_.settings);
    mine.window = limits.window;
    mine.abilities = limits.abilities;
  }

  int connect(ibv_qp_attr route, ib::QueuePairInfo& mine, const ib::QueuePairInfo& theirs) override {
    agree(mine, theirs);
    if (const int error = like_rc_ ? move(route, IBV_QPS_RTR, ib::kRcReceiveFields, 0)
                                   : move(route, IBV_QPS_RTR, ib::kReceiveFields, kImmediatesIn | kWindowIn | kManners))
      return error;
    return like_rc_ ? move(route, IBV_QPS_RTS, ib::kRcSendFields, kTimeout)
                    : move(route, IBV_QPS_RTS, ib::kSendFields, kImmediatesOut | kWindowOut | kRetries | kTimeout);
  }

  int post(ibv_send_wr& first) override {
    ibv_send_wr* refused = nullptr;
    return error_of(api_.post_send(qp_.get(), &first, &refused));
  }
  int post(ibv_recv_wr& first) override {
    ibv_recv_wr* refused = nullptr;
    return error_of(api_.post_recv(qp_.get(), &first, &refused));
  }
  int halt() override { return move({}, IBV_QPS_ERR, IBV_QP_STATE, 0); }

 private:
  void agree(const ib::QueuePairInfo& mine, const ib::QueuePairInfo& theirs) {
    const Settings& settings = device_.settings;
    values_.immediates_in = mine.immediates;
    values_.immediates_out = std::min(mine.immediates, theirs.immediates);
    values_.window_in = mine.window;
    // A peer under a shim cannot tell its window.
    const uint32_t step = std::max<uint32_t>(device_.limits.window_step, 1);
    const uint32_t window = std::min(mine.window, theirs.window != 0 ? theirs.window : step);
    values_.window_out = window < step ? window : window / step * step;
    values_.manners = ((theirs.abilities & kTrimNack) == 0 ? kPeerLacksTrimNack : 0) |
                      ((theirs.abilities & kServiceTime) == 0 ? kPeerLacksServiceTime : 0) |
                      ((theirs.abilities & mine.abilities & kDynamicWindow) != 0 ? kUseDynamicWindow : 0);

    // RC's unit is four times MRC's, and its 0 is for ever. With no say in the retries, the timeout must be RC's.
    const int as_rc = ib::ack_timeout(settings) == 0 ? kLongestTimeout : ib::ack_timeout(settings) + 2;
    values_.timeout = std::min<int>(settings.ib_timeout || like_rc_ ? as_rc : kUsualTimeout, kLongestTimeout);
    values_.linear_retries = *settings.ib_retries;
    const auto waits = static_cast<int>(std::bit_width(*settings.path_timeout_ns >> 10));
    values_.doubling_retries = std::clamp(waits - values_.timeout, 0, kMostDoublings);
  }

  int move(ibv_qp_attr attributes, ibv_qp_state state, int verbs_fields, int fields) {
    attributes.qp_state = state;
    return error_of(api_.modify_qp(qp_.get(), &attributes, verbs_fields, &values_, fields));
  }

  const Native& device_;
  const Api& api_;
  Owned<Qp> qp_;
  uint32_t number_ = 0;
  QpValues values_{};
  bool like_rc_ = false;
};

std::unique_ptr<ib::QueuePair> Native::make_pair(const ib::PairShape& shape) {
  Cq* cq = static_cast<NativeQueue&>(shape.queue).cq.get();
  QpShape wanted{.send_cq = cq, .receive_cq = cq, .capacity = shape.capacity, .pd = shape.pd};
  Owned<Qp> qp(api.create_qp(context.get(), &wanted), api.destroy_qp);
  if (!qp) return nullptr;
  shape.capacity = wanted.capacity;
  auto pair = std::make_unique<NativePair>(*this, std::move(qp));
  const int error = pair->init(shape);
  if (error != 0) pair.reset();
  errno = error;
  return pair;
}

std::unique_ptr<ib::QueueFactory> open_device(const Api& api, ibv_context* device, const Settings& settings) {
  ContextVersions versions{api.version, 0};
  Owned<Context> context(api.create_context(device, &versions), api.destroy_context);
  if (!context) return nullptr;
  DeviceLimits limits{};
  int supported = 0;
  const int result = api.version == kOldestApi ? api.query_device(device, &limits, &supported)
                                               : api.query_device_ex(device, context.get(), &limits, &supported);
  return result == 0 && supported != 0 ? std::make_unique<Native>(api, settings, std::move(context), limits) : nullptr;
}

}  // namespace

// A shim keeps the limit to itself, but has just made this same query.
uint16_t immediates_under_shim(const std::string& library, ibv_context* device, const Settings& settings) {
  try {
    const ib::Library below(library);
    Api api = load_version(below);
    below.need(api.query_device, "mrc_query_device");
    DeviceLimits limits{};
    int supported = 0;
    if (api.query_device(device, &limits, &supported) == 0 && immediates_within(limits, settings) > 0)
      return immediates_within(limits, settings);
  } catch (const Error&) {
    // Its structures are those of a version that braid does not know.
  }
  return settings.mrc_immediates.value_or(1);
}

ib::Dialect native_dialect(const ib::Library& library, const ib::Verbs& verbs) {
  const Api api = load(library);
  return {formatted("MRC {} through {}", version_text(api.version), library.name()), true, verbs,
          [api](ibv_context* device, const Settings& settings) { return open_device(api, device, settings); }};
}

}  // namespace braid::mrc
