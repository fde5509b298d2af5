// Posts and completions as plain data, so that they can pass between threads.
#pragma once

#include <cstddef>
#include <cstdint>

namespace braid::ofi {

/// Names an endpoint within the process. What is queued for one that has been closed finds no owner and is dropped.
using EndpointId = uint32_t;

struct Post {
  enum class Kind : uint8_t { send, receive, write, send_tagged, receive_tagged };
  Kind kind;
  EndpointId endpoint;
  uint32_t cookie;
  uint32_t immediate;
  std::byte* data;
  size_t length;
  uint64_t address;
  uint64_t key;
};

struct Completion {
  enum class Kind : uint8_t { sent, received, received_tagged, written, failed };
  Kind kind;
  EndpointId endpoint;
  uint32_t value;  ///< The post's cookie; for `written`, the immediate; for `failed`, the error.
  uint32_t length;
};

/// TCP has 64 bits for a context and for remote data, so both carry the endpoint beside the value.
constexpr uint64_t pack(EndpointId endpoint, uint32_t value) { return uint64_t{endpoint} << 32 | value; }

constexpr Completion unpack(Completion::Kind kind, uint64_t packed, size_t length) {
  return {kind, static_cast<EndpointId>(packed >> 32), static_cast<uint32_t>(packed), static_cast<uint32_t>(length)};
}

}  // namespace braid::ofi
