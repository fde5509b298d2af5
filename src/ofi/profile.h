// How the providers differ.
#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>

#include <span>
#include <string_view>

#include "core/protocols.h"

namespace braid::ofi {

/// What an endpoint is for. See NicEndpoints.
enum class Duty { anchor, sending, receiving };

/// The queues of one endpoint. With no receives, it gets no receiving side at all.
struct Shape {
  size_t sends;
  size_t receives;
  size_t completions;
};

struct Profile {
  std::string_view name;
  const char* provider;  ///< Null for the one that FI_PROVIDER names.
  int memory_modes;
  size_t sends = 0;  ///< That an endpoint can hold, or 0 for the provider's default.
  size_t receives = 0;
  size_t completions;
  /// By duty, where a queue costs too much for each endpoint to have the largest.
  std::span<const Shape> shapes = {};
  /// How many receives an endpoint takes, where that is more than it is asked to hold.
  size_t most_receives = 0;
  /// How many buffers for frames are kept posted.
  size_t frame_receives = 512;
  /// The level at which a tagged send completes only once it has met its receive. Any weaker one would pass off a
  /// message for a cancelled receive as delivered.
  uint64_t matched;
  /// Whether closing an endpoint is documented to abort a receive that has been matched.
  bool close_fences = false;
  /// Whether the NIC goes on filling a matched receive after its endpoint is closed. It ends each one by itself.
  bool fills_after_close = false;
  /// Whether the level `matched` is unsafe for a message that needs no rendezvous, so that its receiver must send a
  /// receipt. Slingshot takes such a send off a list twice if software matches it, and crashes.
  bool needs_receipts = false;
  /// Whether a receive may be cancelled only while the NIC does the matching. See cxi/matcher.h.
  bool cancels_only_in_nic = false;
  /// Whether closing an endpoint aborts the process while the provider recovers from a lack of entries in the NIC.
  bool closes_only_at_rest = false;
  /// Whether a domain that fails to open can stay listed in its fabric, which must then never be closed.
  bool failed_domain_lingers = false;
  /// Whether it aborts the process on an error that belongs to no post, unless there is an event queue to take it.
  bool needs_events = false;
  Protocols protocols = kSimple;
  /// By the communicator's traffic class. With none, that is an IP type-of-service byte.
  std::span<const uint32_t> classes = {};
  const char* class_names = "";
  const char* no_endpoint_there = "the peer's endpoint is gone";
  const char* no_endpoint_here = "FI_LOG_LEVEL=warn says more";
  /// The same, where fi_enable says that there is no space.
  const char* no_endpoint_left = no_endpoint_here;

  const char* why_no_endpoint(int error) const { return error == FI_ENOSPC ? no_endpoint_left : no_endpoint_here; }
};

inline constexpr uint32_t kClasses[] = {FI_TC_BEST_EFFORT, FI_TC_LOW_LATENCY, FI_TC_BULK_DATA, FI_TC_DEDICATED_ACCESS};

// Each send or receive costs 256 bytes of contiguous kernel memory, each completion 128 bytes of pinned memory, and a
// receiving side its overflow buffers. A receive has up to four events: two for its message, and two if it is taken
// back.
inline constexpr Shape kCxiShapes[] = {{512, 512, 16384}, {2048, 0, 8192}, {512, 1024, 32768}};

// Nothing is promised about the order within 128 bytes, and sites have seen wrong sums with LL128.
inline constexpr Profile kCxi{
    .name = "cxi",
    .provider = "cxi",
    .memory_modes = FI_MR_ENDPOINT | FI_MR_ALLOCATED | FI_MR_PROV_KEY,
    .sends = 2048,
    .receives = 1024,
    .completions = 16384,
    .shapes = kCxiShapes,
    .most_receives = 15360,
    // Each holds one of the 16,384 entries that all processes on the NIC share.
    .frame_receives = 64,
    .matched = FI_MATCH_COMPLETE,
    .fills_after_close = true,
    .needs_receipts = true,
    .cancels_only_in_nic = true,
    .closes_only_at_rest = true,
    .failed_domain_lingers = true,
    .protocols = kSimple | kLl,
    .classes = kClasses,
    .class_names = "0 (best effort), 1 (low latency), 2 (bulk data) or 3 (dedicated access)",
    .no_endpoint_there = "the peer's endpoint is gone, or its VNI is another; compare SLINGSHOT_VNIS",
    .no_endpoint_here =
        "it lacks pinned memory, contiguous kernel memory, or queues within the limits of the job's service; check "
        "`ulimit -l` and `cxi_service list -v`, and FI_LOG_LEVEL=warn says which",
    .no_endpoint_left =
        "a Slingshot NIC has 511 endpoints for all processes, and the job's service may allow fewer, so keep fewer "
        "communicators open",
};

inline constexpr Profile kEfa{
    .name = "efa",
    .provider = "efa",
    .memory_modes = FI_MR_LOCAL | FI_MR_HMEM | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY,
    .completions = 16384,
    .matched = FI_DELIVERY_COMPLETE,
    .close_fences = true,
    .needs_events = true,
    .classes = std::span(kClasses).first(2),
    .class_names = "0 (best effort) or 1 (low latency)",
};

inline constexpr Profile kAnyProvider{
    .name = "ofi",
    .provider = nullptr,
    .memory_modes = kEfa.memory_modes,
    .completions = 16384,
    .matched = FI_DELIVERY_COMPLETE,
};

}  // namespace braid::ofi
