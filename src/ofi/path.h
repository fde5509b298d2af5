#pragma once

#include "core/transfer/notes.h"
#include "ofi/transport.h"

namespace braid::ofi {

/// A path end is only a name on a shared endpoint.
class OfiPath : public Path {
 public:
  OfiPath(OfiTransport& transport, NicEndpoints& endpoints, Endpoint& on, PathEvents& events)
      : endpoint(&on),
        transport_(transport),
        nic_endpoints_(endpoints),
        events_(events),
        id_(transport.add_path(*this, endpoints)),
        address_(sizeof id_) {
    put(reinterpret_cast<std::byte*>(address_.data()), id_);
    address_.insert(address_.end(), on.name().begin(), on.name().end());
  }
  ~OfiPath() override { transport_.remove_path(id_, nic_endpoints_); }

  PathAddress address() const override { return address_; }
  void connect(const PathAddress& peer) override {
    Bytes bytes = std::as_bytes(std::span(peer));
    const auto id = take<PathId>(bytes);
    if (!id || bytes.empty()) throw Error(Fault::remote, "it named a path that cannot exist");
    peer_id_ = *id;
    if (endpoint == nullptr) return;
    if (!endpoint->frozen()) {
      const PathAddress name(peer.begin() + sizeof(PathId), peer.end());
      peer_ = transport_.drain().lock().unlocked([&] { return endpoint->insert(name); });
      return;
    }
    std::exchange(endpoint, nullptr)
        ->add({.kind = Event::Kind::trouble, .path = id_, .error = "the NIC has not ended an earlier transfer"});
  }
  bool send_frame(Bytes /*frame*/, uint32_t /*cookie*/) override { return false; }
  bool send_chunk(const Chunk& /*chunk*/) override { return false; }
  bool receive_chunk(const Chunk& /*chunk*/) override { return false; }
  void fence() override {}
  bool fence_proved() const override { return doubt == Doubt::none; }

  bool is_on(const NicEndpoints& endpoints) const { return &endpoints == &nic_endpoints_; }

  /// For a frame or a chunk that this end has sent.
  virtual void on_sent(uint32_t value) { events_.on_sent(value); }
  virtual void on_frame(Bytes /*frame*/) {}
  virtual void send_receipt(uint32_t /*cookie*/) {}
  virtual void on_probed(bool /*answered*/) {}
  void on_error(const char* cause) {
    failed_ = true;
    events_.on_error(cause);
  }

  Endpoint* endpoint;         ///< Null once it has been closed.
  Doubt doubt = Doubt::none;  ///< How long a receive that was matched at the close may go on.

 protected:
  OfiTransport& transport_;
  NicEndpoints& nic_endpoints_;
  PathEvents& events_;
  PathId id_;
  PathAddress address_;
  PathId peer_id_ = 0;
  fi_addr_t peer_ = FI_ADDR_NOTAVAIL;
  bool failed_ = false;
};

}  // namespace braid::ofi
