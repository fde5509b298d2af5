// How the providers differ, as far as data can say it. The values are in their folders.
#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>

#include <chrono>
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

enum class Matcher { nic, software, unknown };

constexpr int kUsualMemoryModes = FI_MR_LOCAL | FI_MR_HMEM | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;

struct Profile {
  std::string_view name;
  bool is_provider_name = true;  ///< Otherwise FI_PROVIDER names the provider.
  int memory_modes;
  uint64_t capabilities = 0;  ///< Needed with either mover.
  size_t sends = 0;           ///< That an endpoint can hold, or 0 for the provider's default.
  size_t receives = 0;
  size_t completions;
  /// By duty, where a queue costs too much for each endpoint to have the largest.
  std::span<const Shape> shapes = {};
  /// How many receives an endpoint takes, where that is more than it is asked to hold.
  size_t most_receives = 0;
  /// How many buffers for frames are kept posted.
  size_t frame_receives = 512;
  /// The largest eager message. Each of those buffers must hold one.
  size_t eager_bytes = 1 << 10;
  /// About what it costs to send a frame and take it in.
  std::chrono::nanoseconds post_time = std::chrono::microseconds(1);
  /// The level at which a tagged send completes only once it has met its receive. Any weaker one would pass off a
  /// message for a cancelled receive as delivered.
  uint64_t matched;
  /// Whether the NIC goes on filling a matched receive after its endpoint is closed. It ends each one by itself.
  bool fills_after_close = false;
  /// Whether it ends a process whose message meets an endpoint that is being closed.
  bool close_kills_senders = false;
  /// Whether the level `matched` is unsafe for a message that needs no rendezvous, so that its receiver must send a
  /// receipt.
  bool needs_receipts = false;
  /// For a provider that can cancel a receive only while the NIC does the matching: finds who does it now. The queue
  /// must be empty, and the answer holds until it is next read.
  Matcher (*find_matcher)(fid_ep* endpoint, fid_cq* queue) = nullptr;
  /// Whether it can register a DMA-BUF that braid hands it.
  bool imports_dmabuf = true;
  /// How many transports a process may have on one NIC. Further communicators share one more.
  size_t most_transports = SIZE_MAX;
  /// Whether a domain that fails to open can stay listed in its fabric, which must then never be closed.
  bool failed_domain_lingers = false;
  /// Whether it aborts the process on an error that belongs to no post, unless there is an event queue to take it.
  bool needs_events = false;
  /// Whether the completion of a peer's write tells its length.
  bool measures_writes = false;
  Protocols protocols = kSimple;
  /// By the communicator's traffic class. With none, that is an IP type-of-service byte.
  std::span<const uint32_t> classes = {};
  const char* class_names = "";
  const char* needed_for_writes = "";
  const char* needed_for_gpus = "";
  const char* no_endpoint_there = "the peer's endpoint is gone";
  const char* no_endpoint_here = "FI_LOG_LEVEL=warn says more";
  /// Advice for the error when fi_enable finds no space.
  const char* no_endpoint_left = no_endpoint_here;

  size_t frame_bytes() const { return eager_bytes + (1 << 10); }
  const char* why_no_endpoint(int error) const { return error == FI_ENOSPC ? no_endpoint_left : no_endpoint_here; }
};

inline constexpr uint32_t kClasses[] = {FI_TC_BEST_EFFORT, FI_TC_LOW_LATENCY, FI_TC_BULK_DATA, FI_TC_DEDICATED_ACCESS};

}  // namespace braid::ofi
