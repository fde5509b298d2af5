// A process has one listening port. It takes control links, and the streams of a back end that runs on TCP.
#pragma once

#include "base/descriptor.h"
#include "base/ip_address.h"
#include "core/limits.h"

namespace braid {

/// The first bytes of a stream. Nothing more of it is read unless the token is expected.
struct StreamHello {
  static constexpr uint32_t kMagic = 0x73647262;  // "brds"

  uint32_t magic = kMagic;
  uint32_t version = kWireVersion;
  uint64_t token = 0;
};

class StreamAcceptor {
 public:
  class Taker {
   public:
    /// Runs on the control thread, and must not block.
    virtual void on_accepted(Descriptor socket) noexcept = 0;

   protected:
    ~Taker() = default;
  };

  /// Where the process listens on this address of its own.
  virtual SocketAddress address_on(const OwnAddress& own) = 0;
  /// After `address_on`. Calls that come in by this NIC are answered by it, whatever the routing table prefers.
  virtual void answer_by(const IpAddress& ip, const std::string& nic) = 0;
  /// Hands the first stream with this token to the taker.
  virtual void expect(uint64_t token, Taker& taker) = 0;
  /// On return the taker is not being called, and will not be.
  virtual void forget(uint64_t token) noexcept = 0;

 protected:
  ~StreamAcceptor() = default;
};

}  // namespace braid
