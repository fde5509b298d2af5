// Our declarations of libefa's interface, at the size that libfabric 1.22 to 2.6 use. Debian 12's header is too old.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

/// The library takes the place of libibverbs and libefa for these names.
#define INTERPOSED extern "C" [[gnu::visibility("default")]]

namespace braid::efa_device {

// Bits of DeviceAttributes::capabilities.
constexpr uint32_t kRdmaRead = 1 << 0;
constexpr uint32_t kRnrRetry = 1 << 1;
constexpr uint32_t kSourceGid = 1 << 2;
constexpr uint32_t kRdmaWrite = 1 << 3;
constexpr uint32_t kUnsolicitedWrites = 1 << 4;

/// The one bit of QueuePairAttributes::flags that the device knows.
constexpr uint16_t kTakesUnsolicitedWrites = 1 << 0;
/// What ibv_query_qp_data_in_order is asked, and what it answers.
constexpr uint32_t kAskForCapabilities = 1 << 0;
constexpr int kLinesInOrder = 1 << 1;
/// The AH number of a completion whose sender the receiver has no AH for.
constexpr uint16_t kUnknownAh = 0xffff;

/// The vendor error of a completion.
enum class Status : uint8_t {
  ok = 0,
  bad_local_key = 5,
  bad_local_length = 6,
  bad_remote_address = 7,
  bad_queue_pair = 9,
  receiver_not_ready = 10,
  bad_remote_length = 11,
  bad_remote_status = 12,
  unresponsive = 13,
  unknown_peer = 14,
  feature_mismatch = 18,
};

struct DeviceAttributes {
  uint64_t comp_mask;
  uint32_t most_sends;
  uint32_t most_receives;
  uint16_t most_send_segments;
  uint16_t most_receive_segments;
  uint16_t inline_bytes;
  uint16_t wide_inline_bytes;
  uint32_t capabilities;
  uint32_t most_rdma_bytes;
};

struct AhAttributes {
  uint64_t comp_mask;
  uint16_t number;
};

struct QueuePairAttributes {
  uint64_t comp_mask;
  uint32_t driver_type;
  uint16_t flags;
  uint8_t service_level;
};

struct CompletionReaders {
  uint64_t comp_mask;
  int (*read_source_gid)(CompletionReaders* readers, ibv_gid* gid);
  bool (*is_unsolicited)(CompletionReaders* readers);
};

}  // namespace braid::efa_device
