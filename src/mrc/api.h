// Our own declarations of the part of the MRC programming interface, version 1.0, that braid calls.
// `configure --with-mrc=DIR` holds them against a vendor's header.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

namespace braid::mrc {

constexpr uint32_t api_version(uint32_t major, uint32_t minor, uint32_t patch) {
  return major << 24 | minor << 16 | patch;
}
constexpr uint32_t kOldestApi = api_version(1, 0, 0);
constexpr uint32_t kNewestApi = api_version(1, 0, 1);

struct Context;
struct Cq;
struct Channel;
struct Qp;
struct Hint;

/// What a NIC can do.
constexpr uint32_t kTrimNack = 1;
constexpr uint32_t kDynamicWindow = 2;
constexpr uint32_t kServiceTime = 4;
/// What a queue pair is told of its peer.
constexpr uint32_t kPeerLacksTrimNack = 1;
constexpr uint32_t kUseDynamicWindow = 2;
constexpr uint32_t kPeerLacksServiceTime = 4;

/// A window is counted in units of 128 packets.
struct DeviceLimits {
  uint32_t protocols;
  uint16_t immediates_out;
  uint16_t immediates_in;
  uint8_t window;
  uint8_t window_step;
  uint32_t hints;
  uint32_t abilities;
};

struct ContextVersions {
  uint32_t api;
  uint32_t vendor_api;
};

struct HintValues {
  int pairs_per_peer;
  int peers_at_once;
  int incast;
  uint8_t vendor[128];
};

struct QpShape {
  void* user;
  Cq* send_cq;
  Cq* receive_cq;
  ibv_qp_cap capacity;
  int signal_all;
  ibv_pd* pd;
  uint64_t send_operations;
  uint32_t protocol;
};

struct QpValues {
  uint8_t window_out;
  uint8_t window_in;
  uint16_t immediates_out;
  uint16_t immediates_in;
  uint8_t timeout;  ///< 1.024 us times 2 to this power, at most 24.
  uint64_t entropy_profile;
  uint64_t congestion_profile;
  uint8_t linear_retries;    ///< At most 7.
  uint8_t doubling_retries;  ///< 25 is for ever.
  Hint* hint;
  uint32_t manners;
  uint8_t vendor[128];
};

/// Which of the QpValues a call sets.
enum Field : int {
  kImmediatesOut = 1 << 0,
  kImmediatesIn = 1 << 1,
  kWindowOut = 1 << 2,
  kWindowIn = 1 << 3,
  kTimeout = 1 << 4,
  kEntropyProfile = 1 << 5,
  kCongestionProfile = 1 << 6,
  kHint = 1 << 7,
  kRetries = 1 << 8,
  kManners = 1 << 9,
};

/// Each is exported as `mrc_` and its name here. Some fail with -1 and errno, some with an errno value.
struct Calls {
  void (*query_version)(uint32_t* newest, uint32_t* oldest, uint32_t* newest_vendor, uint32_t* oldest_vendor);
  int (*query_device)(ibv_context*, DeviceLimits*, int* supported);
  int (*query_device_ex)(ibv_context*, Context*, DeviceLimits*, int* supported);  ///< From 1.0.1.
  Context* (*create_context)(ibv_context*, ContextVersions*);
  int (*destroy_context)(Context*);
  Cq* (*create_cq)(Context*, int entries, void* user, Channel*, int vector);
  int (*poll_cq)(Cq*, int most, ibv_wc*);
  int (*destroy_cq)(Cq*);
  Hint* (*create_qp_hint)(Context*, HintValues*);
  int (*destroy_qp_hint)(Hint*);
  Qp* (*create_qp)(Context*, QpShape*);
  int (*modify_qp)(Qp*, ibv_qp_attr*, int verbs_fields, QpValues*, int fields);
  int (*get_qpn)(Qp*, uint32_t*);
  int (*post_send)(Qp*, ibv_send_wr*, ibv_send_wr** refused);
  int (*post_recv)(Qp*, ibv_recv_wr*, ibv_recv_wr** refused);
  int (*destroy_qp)(Qp*);
};

}  // namespace braid::mrc
