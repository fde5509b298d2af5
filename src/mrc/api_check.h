// Compiled only by `configure --with-mrc=DIR`. It compiles if api.h describes the same binary interface as mrc.h.
#pragma once

#include <mrc.h>

#include <cstddef>
#include <type_traits>

#include "mrc/api.h"

namespace braid::mrc {

#define SAME_FIELD(Ours, ours, theirs)                                          \
  static_assert(offsetof(Ours, ours) == offsetof(Theirs<Ours>::type, theirs) && \
                sizeof Ours().ours == sizeof Theirs<Ours>::type().theirs)
#define SAME_VALUE(ours, theirs) static_assert(static_cast<long>(ours) == static_cast<long>(theirs))
#define SAME_CALL(name) static_assert(std::is_same_v<Theirs<decltype(Calls::name)>::type, decltype(&mrc_##name)>)
#define SAME_TYPE(Ours, theirs) \
  template <>                   \
  struct Theirs<Ours> {         \
    using type = struct theirs; \
  }
#define SAME_STRUCT(Ours, theirs) \
  SAME_TYPE(Ours, theirs);        \
  static_assert(sizeof(Ours) == sizeof(struct theirs))

/// A type of ours in the vendor's words.
template <class T>
struct Theirs {
  using type = T;
};
template <class T>
struct Theirs<T*> {
  using type = typename Theirs<T>::type*;
};
template <class Result, class... Arguments>
struct Theirs<Result(Arguments...)> {
  using type = typename Theirs<Result>::type(typename Theirs<Arguments>::type...);
};

SAME_TYPE(Context, mrc_context);
SAME_TYPE(Cq, mrc_cq);
SAME_TYPE(Channel, mrc_comp_channel);
SAME_TYPE(Qp, mrc_qp);
SAME_TYPE(Hint, mrc_qp_hint);
SAME_STRUCT(DeviceLimits, mrc_device_attr);
SAME_STRUCT(ContextVersions, mrc_context_attr);
SAME_STRUCT(HintValues, mrc_qp_hint_init_attr);
SAME_STRUCT(QpShape, mrc_qp_init_attr);
SAME_STRUCT(QpValues, mrc_qp_attr);

SAME_FIELD(DeviceLimits, protocols, mrc_protocol_version);
SAME_FIELD(DeviceLimits, immediates_out, wimm_attr.max_wimm);
SAME_FIELD(DeviceLimits, immediates_in, wimm_attr.max_wimm_dest);
SAME_FIELD(DeviceLimits, window, mpr_attr.max_mpr);
SAME_FIELD(DeviceLimits, window_step, mpr_attr.mpr_resolution);
SAME_FIELD(DeviceLimits, hints, qp_attr.max_qp_hint);
SAME_FIELD(DeviceLimits, abilities, cap);
SAME_FIELD(ContextVersions, api, mrc_api_version_used);
SAME_FIELD(ContextVersions, vendor_api, mrc_vendor_api_version_used);
SAME_FIELD(HintValues, pairs_per_peer, attr.num_qps_per_peer);
SAME_FIELD(HintValues, peers_at_once, attr.num_send_peers);
SAME_FIELD(HintValues, incast, attr.num_remote_recv_peers);
SAME_FIELD(QpShape, send_cq, send_cq);
SAME_FIELD(QpShape, receive_cq, recv_cq);
SAME_FIELD(QpShape, capacity, cap);
SAME_FIELD(QpShape, signal_all, sq_sig_all);
SAME_FIELD(QpShape, pd, pd);
SAME_FIELD(QpShape, send_operations, send_ops_flags);
SAME_FIELD(QpShape, protocol, protocol_version);
SAME_FIELD(QpValues, window_out, mpr.mpr);
SAME_FIELD(QpValues, window_in, mpr.mpr_dest);
SAME_FIELD(QpValues, immediates_out, wimm.max_wimm);
SAME_FIELD(QpValues, immediates_in, wimm.max_wimm_dest);
SAME_FIELD(QpValues, timeout, timeout);
SAME_FIELD(QpValues, entropy_profile, profile.ev_profile_id);
SAME_FIELD(QpValues, congestion_profile, profile.cc_profile_id);
SAME_FIELD(QpValues, linear_retries, retry.linear_cnt);
SAME_FIELD(QpValues, doubling_retries, retry.exp_cnt);
SAME_FIELD(QpValues, hint, qp_hint);
SAME_FIELD(QpValues, manners, cap);

SAME_VALUE(api_version(1, 2, 3), MRC_API_VER(1, 2, 3));
SAME_VALUE(kTrimNack, MRC_DEVICE_CAP_TRIM_NACK);
SAME_VALUE(kDynamicWindow, MRC_DEVICE_CAP_DYNAMIC_MPR);
SAME_VALUE(kServiceTime, MRC_DEVICE_CAP_SVC_TIME);
SAME_VALUE(kPeerLacksTrimNack, MRC_QP_CAP_TRIM_NACK_DEST_UNSUPPORTED);
SAME_VALUE(kUseDynamicWindow, MRC_QP_CAP_DYNAMIC_MPR);
SAME_VALUE(kPeerLacksServiceTime, MRC_QP_CAP_SVC_TIME_DEST_UNSUPPORTED);
SAME_VALUE(kImmediatesOut, MRC_QP_MAX_WIMM);
SAME_VALUE(kImmediatesIn, MRC_QP_MAX_WIMM_DEST);
SAME_VALUE(kWindowOut, MRC_QP_MPR);
SAME_VALUE(kWindowIn, MRC_QP_MPR_DEST);
SAME_VALUE(kTimeout, MRC_QP_TIMEOUT);
SAME_VALUE(kEntropyProfile, MRC_QP_EV_PROFILE_ID);
SAME_VALUE(kCongestionProfile, MRC_QP_CC_PROFILE_ID);
SAME_VALUE(kHint, MRC_QP_HINT);
SAME_VALUE(kRetries, MRC_QP_RETRY_CNT);
SAME_VALUE(kManners, MRC_QP_CAP);

SAME_CALL(query_version);
SAME_CALL(query_device);
SAME_CALL(create_context);
SAME_CALL(destroy_context);
SAME_CALL(create_cq);
SAME_CALL(poll_cq);
SAME_CALL(destroy_cq);
SAME_CALL(create_qp_hint);
SAME_CALL(destroy_qp_hint);
SAME_CALL(create_qp);
SAME_CALL(modify_qp);
SAME_CALL(get_qpn);
SAME_CALL(post_send);
SAME_CALL(post_recv);
SAME_CALL(destroy_qp);
#if MRC_API_VER_USED >= MRC_API_VER(1, 0, 1)
SAME_CALL(query_device_ex);
#endif

}  // namespace braid::mrc
