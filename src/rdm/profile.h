// How the providers differ.
#pragma once

#include <rdma/fi_domain.h>

#include <span>
#include <string_view>

#include "core/protocols.h"

namespace braid::rdm {

struct Profile {
  std::string_view name;
  const char* provider;  ///< Null for the one that FI_PROVIDER names.
  int memory_modes;
  size_t sends = 0;  ///< That an endpoint can hold, or 0 for the provider's default.
  size_t receives = 0;
  size_t completions;
  /// The level at which a tagged send completes only once it has met its receive. Any weaker one would pass off a
  /// message for a cancelled receive as delivered.
  uint64_t matched;
  /// Whether closing an endpoint is documented to abort a receive that has been matched.
  bool close_fences = false;
  /// Whether it aborts the process on an error that belongs to no post, unless there is an event queue to take it.
  bool needs_events = false;
  Protocols protocols = kSimple;
  /// By the communicator's traffic class. With none, that is an IP type-of-service byte.
  std::span<const uint32_t> classes = {};
  const char* class_names = "";
  const char* no_endpoint_there = "the peer's endpoint is gone";
  const char* no_endpoint_here = "FI_LOG_LEVEL=warn says more";
};

inline constexpr uint32_t kClasses[] = {FI_TC_BEST_EFFORT, FI_TC_LOW_LATENCY, FI_TC_BULK_DATA, FI_TC_DEDICATED_ACCESS};

// Nothing is promised about the order within 128 bytes, and sites have seen wrong sums with LL128.
inline constexpr Profile kCxi{
    .name = "cxi",
    .provider = "cxi",
    .memory_modes = FI_MR_ENDPOINT | FI_MR_ALLOCATED | FI_MR_PROV_KEY,
    .sends = 2048,
    .receives = 15360,
    .completions = 131072,
    .matched = FI_MATCH_COMPLETE,
    .protocols = kSimple | kLl,
    .classes = kClasses,
    .class_names = "0 (best effort), 1 (low latency), 2 (bulk data) or 3 (dedicated access)",
    .no_endpoint_there = "the peer's endpoint is gone, or its VNI is another; compare SLINGSHOT_VNIS",
    .no_endpoint_here = "a Slingshot NIC has 511 endpoints for all processes, so keep fewer communicators open",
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

}  // namespace braid::rdm
