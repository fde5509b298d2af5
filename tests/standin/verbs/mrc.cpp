// The face that stands in for a vendor's MRC library.
#include "mrc/api.h"
#include "standin/verbs/nic.h"

using namespace braid::standin;
namespace api = braid::mrc;

struct api::Context : Opening {
  ibv_context* verbs;
  uint32_t hints = 0;
};

struct api::Hint {
  api::Context& context;
  int users = 0;
};

namespace {

constexpr uint32_t kMaxHints = 1024;

struct Step {
  Masks verbs;
  Masks mrc;

  bool allows(int verbs_mask, int mrc_mask) const { return verbs.allow(verbs_mask) && mrc.allow(mrc_mask); }
};

Step step_to(ibv_qp_state state, bool microsoft) {
  constexpr int kInit = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS;
  constexpr int kRtr = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
  constexpr int kRts = IBV_QP_STATE | IBV_QP_SQ_PSN;
  constexpr Step kHeader[] = {{{kInit, 0}, {api::kHint | api::kEntropyProfile | api::kCongestionProfile, 0}},
                              {{kRtr, 0}, {api::kImmediatesIn | api::kWindowIn | api::kManners, 0}},
                              {{kRts, 0}, {api::kImmediatesOut | api::kWindowOut | api::kTimeout | api::kRetries, 0}}};
  // What is optional is what the shim passes on from an RC program, or leaves out.
  constexpr Step kMicrosoft[] = {
      {{kInit | IBV_QP_PORT, 0}, {api::kHint, 0}},
      {{kRtr | IBV_QP_MIN_RNR_TIMER, IBV_QP_MAX_DEST_RD_ATOMIC}, {0, 0}},
      {{kRts | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY, IBV_QP_MAX_QP_RD_ATOMIC}, {0, api::kTimeout}}};
  if (state == IBV_QPS_ERR) return {{IBV_QP_STATE, 0}, {0, 0}};
  return (microsoft ? kMicrosoft : kHeader)[state - IBV_QPS_INIT];
}

/// The library's own traits are those of the first device.
MrcProfile library() {
  describe_devices();
  return devices().empty() ? MrcProfile() : devices().front()->mrc;
}

enum Documented { kMinusOne, kErrnoValue };

int result(Documented documented, const std::function<void()>& call) {
  const int error = attempt(call);
  if (error == 0) return 0;
  MrcProfile::Errors errors{};
  attempt([&] { errors = library().errors; });
  const bool minus_one =
      errors == MrcProfile::Errors::as_documented ? documented == kMinusOne : errors == MrcProfile::Errors::minus_one;
  errno = minus_one ? error : EDOM;
  return minus_one ? -1 : error;
}

api::Context& known(api::Context* context) {
  require_known(context, Handle::mrc_context);
  return *context;
}

Cq& known(api::Cq* cq) {
  require_known(cq, Handle::mrc_cq);
  return *reinterpret_cast<Cq*>(cq);
}

Qp& known(api::Qp* qp) {
  require_known(qp, Handle::mrc_qp);
  return *reinterpret_cast<Qp*>(qp);
}

void describe(ibv_context* context, api::DeviceLimits& limits, int& supported) {
  const MrcProfile& profile = context_of(context).device.mrc;
  supported = profile.present ? 1 : 0;
  if (!profile.present) return;
  const auto immediates = static_cast<uint16_t>(profile.immediates);
  limits = {
      1,         immediates,  immediates, static_cast<uint8_t>(profile.mpr), static_cast<uint8_t>(profile.mpr_step),
      kMaxHints, profile.caps};
}

void check_values(const Qp& qp, const api::QpValues& values, int mask) {
  const MrcProfile& profile = qp.opening.device.mrc;
  const auto limit = [&](int bit, const char* name, int value, int least, int most) {
    require((mask & bit) == 0 || (value >= least && value <= most && (least == 0 || value % least == 0)),
            "%s is %d, and must be from %d to %d", name, value, least, most);
  };
  limit(api::kImmediatesOut, "max_wimm", values.immediates_out, 1, profile.immediates);
  limit(api::kImmediatesIn, "max_wimm_dest", values.immediates_in, 1, profile.immediates);
  limit(api::kWindowOut, "mpr, in steps of its least,", values.window_out, profile.mpr_step, profile.mpr);
  limit(api::kWindowIn, "mpr_dest, in steps of its least,", values.window_in, profile.mpr_step, profile.mpr);
  limit(api::kTimeout, "the timeout", values.timeout, 0, 24);
  limit(api::kRetries, "the linear retry count", values.linear_retries, 0, 7);
  limit(api::kRetries, "the exponential retry count", values.doubling_retries, 0, Retries::kForEver);
  limit(api::kManners, "the mask of caps", static_cast<int>(values.manners), 0, 7);
  require((mask & api::kManners) == 0 || (values.manners & api::kUseDynamicWindow & ~profile.caps) == 0,
          "dynamic MPR is used on a device that lacks it");
  if ((mask & api::kHint) == 0 || values.hint == nullptr) return;
  require_known(values.hint, Handle::mrc_hint);
  require(&values.hint->context == &qp.opening, "a hint belongs to another context");
}

void keep_values(Qp& qp, const api::QpValues& values, int mask) {
  MrcSettings& settings = qp.record.settings;
  Retries& retries = qp.record.retries;
  if ((mask & api::kImmediatesOut) != 0) settings.max_wimm = values.immediates_out;
  if ((mask & api::kImmediatesIn) != 0) settings.max_wimm_dest = values.immediates_in;
  if ((mask & api::kWindowOut) != 0) settings.mpr = values.window_out;
  if ((mask & api::kWindowIn) != 0) settings.mpr_dest = values.window_in;
  if ((mask & api::kEntropyProfile) != 0) settings.ev_profile = values.entropy_profile;
  if ((mask & api::kCongestionProfile) != 0) settings.cc_profile = values.congestion_profile;
  if ((mask & api::kTimeout) != 0) retries.period_ns = 1024ULL << values.timeout;
  if ((mask & api::kRetries) != 0) retries = {retries.period_ns, values.linear_retries, values.doubling_retries};
  if ((mask & api::kManners) != 0) {
    settings.caps = values.manners;
    // Two of the bits turn off what is on by default, and one turns on what is off.
    qp.needed_caps = qp.opening.device.mrc.caps & (values.manners ^ (api::kTrimNack | api::kServiceTime));
  }
  if ((mask & api::kHint) != 0 && values.hint != nullptr) {
    settings.hinted = true;
    qp.hint_users = &++values.hint->users;
  }
}

}  // namespace

STANDIN_EXPORT void mrc_query_version(uint32_t* newest, uint32_t* oldest, uint32_t* newest_vendor,
                                      uint32_t* oldest_vendor) {
  attempt([&] {
    *newest = library().version;
    *oldest = library().oldest;
    *newest_vendor = api::api_version(1, 0, 0);
    *oldest_vendor = 0;
  });
}

STANDIN_EXPORT int mrc_query_device(ibv_context* verbs, api::DeviceLimits* limits, int* supported) {
  return result(kMinusOne, [&] { describe(verbs, *limits, *supported); });
}

STANDIN_EXPORT int mrc_query_device_ex(ibv_context* verbs, api::Context* context, api::DeviceLimits* limits,
                                       int* supported) {
  return result(kMinusOne, [&] {
    require(library().version >= api::api_version(1, 0, 1), "this version has no mrc_query_device_ex");
    require(known(context).verbs == verbs, "an MRC context belongs to another verbs context");
    describe(verbs, *limits, *supported);
  });
}

STANDIN_EXPORT api::Context* mrc_create_context(ibv_context* verbs, api::ContextVersions* versions) {
  api::Context* context = attempt_to_make([&] {
    Context& parent = context_of(verbs);
    if (!parent.device.mrc.present) refuse(EOPNOTSUPP);
    const uint32_t used = versions != nullptr ? versions->api : 0;
    require(used == 0 || (used >= library().oldest && used <= library().version), "API %#x is not offered", used);
    ++parent.children;
    auto* made = new api::Context{{parent.device}, verbs};
    hand_out(made, Handle::mrc_context);
    return made;
  });
  if (context != nullptr) open(*context);
  return context;
}

STANDIN_EXPORT int mrc_destroy_context(api::Context* context) {
  return result(kMinusOne, [&] {
    close(known(context), context);
    --context_of(context->verbs).children;
    delete context;
  });
}

STANDIN_EXPORT api::Cq* mrc_create_cq(api::Context* context, int entries, void* /*user*/, api::Channel* channel,
                                      int vector) {
  return attempt_to_make([&] {
    require(channel == nullptr && vector == 0, "there are no completion channels");
    api::Context& parent = known(context);
    return reinterpret_cast<api::Cq*>(new Cq(parent, parent.verbs, entries, true));
  });
}

STANDIN_EXPORT int mrc_poll_cq(api::Cq* cq, int most, ibv_wc* out) {
  return reinterpret_cast<Cq*>(cq)->poll(most, out);
}

STANDIN_EXPORT int mrc_destroy_cq(api::Cq* cq) {
  return result(kErrnoValue, [&] { known(cq).destroy(); });
}

STANDIN_EXPORT api::Hint* mrc_create_qp_hint(api::Context* context, api::HintValues* values) {
  return attempt_to_make([&] {
    require(values->pairs_per_peer >= 0 && values->peers_at_once >= 0 && values->incast >= 0, "a hint is negative");
    if (known(context).hints == kMaxHints) refuse(ENOMEM);
    ++context->hints;
    ++context->children;
    auto* hint = new api::Hint{*context};
    hand_out(hint, Handle::mrc_hint);
    return hint;
  });
}

STANDIN_EXPORT int mrc_destroy_qp_hint(api::Hint* hint) {
  return result(kMinusOne, [&] {
    require_known(hint, Handle::mrc_hint);
    require_unused(hint->users, "a hint");
    --hint->context.hints;
    --hint->context.children;
    take_back(hint);
    delete hint;
  });
}

STANDIN_EXPORT api::Qp* mrc_create_qp(api::Context* context, api::QpShape* shape) {
  return attempt_to_make([&] {
    constexpr uint64_t kWrites = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
    require((shape->send_operations & ~kWrites) == 0, "a QP asks for operations other than writes");
    require(shape->protocol <= 1, "there is no protocol %#x", shape->protocol);
    auto* qp = new Qp(known(context), pd_of(shape->pd), known(shape->send_cq), known(shape->receive_cq),
                      shape->capacity, shape->signal_all != 0);
    const MrcProfile& profile = context->device.mrc;
    qp->record.settings = {profile.immediates, profile.immediates, profile.mpr, profile.mpr};
    return reinterpret_cast<api::Qp*>(qp);
  });
}

STANDIN_EXPORT int mrc_modify_qp(api::Qp* handle, ibv_qp_attr* attr, int verbs_mask, api::QpValues* values, int mask) {
  bool port_down = false;
  const int outcome = result(kErrnoValue, [&] {
    Qp& qp = known(handle);
    const bool microsoft = qp.opening.device.mrc.microsoft;
    qp.require_step(*attr, verbs_mask);
    if (!step_to(attr->qp_state, microsoft).allows(verbs_mask, mask)) {
      // Trying the masks of one profile is the only way to learn that a library has the other.
      require(step_to(attr->qp_state, !microsoft).allows(verbs_mask, mask), "masks %#x and %#x are wrong for state %d",
              verbs_mask, mask, attr->qp_state);
      refuse(EINVAL);
    }
    if (mask != 0) check_values(qp, *values, mask);
    const Device& device = qp.opening.device;
    const uint8_t port = attr->ah_attr.port_num;
    port_down = attr->qp_state == IBV_QPS_RTR && device.has_port(port) && !device.ports[port - 1].up;
    qp.modify(*attr, verbs_mask);
    if (mask != 0) keep_values(qp, *values, mask);
  });
  const int error = errno;
  if (port_down) sleep(1);
  errno = error;
  return outcome;
}

STANDIN_EXPORT int mrc_get_qpn(api::Qp* qp, uint32_t* number) {
  return result(kMinusOne, [&] { *number = known(qp).qp_num; });
}

STANDIN_EXPORT int mrc_post_send(api::Qp* qp, ibv_send_wr* list, ibv_send_wr** bad) {
  return result(kErrnoValue, [&] { known(qp).post(list, bad); });
}

STANDIN_EXPORT int mrc_post_recv(api::Qp* qp, ibv_recv_wr* list, ibv_recv_wr** bad) {
  return result(kMinusOne, [&] { known(qp).post(list, bad); });
}

STANDIN_EXPORT int mrc_destroy_qp(api::Qp* qp) {
  return result(kErrnoValue, [&] { known(qp).destroy(); });
}

/// MRC's event is laid out as that of verbs. There is no descriptor to make non-blocking.
STANDIN_EXPORT int mrc_get_async_event(api::Context* context, ibv_async_event* event) {
  if (const int outcome = result(kMinusOne, [&] { known(context); })) return outcome;
  return context->events.take(*event) == 0 ? 0 : -1;
}

STANDIN_EXPORT void mrc_ack_async_event(ibv_async_event* event) {
  attempt([&] { acknowledge(*event); });
}
