#include "ofi/nic_endpoints.h"

#include <sys/mman.h>

namespace braid::ofi {

void NicEndpoints::Unmap::operator()(std::byte* pages) const { ::munmap(pages, bytes); }

NicEndpoints::NicEndpoints(const Offer& offer, const Interface& interface, uint32_t traffic_class, Duration patience)
    : domain(offer, interface, traffic_class),
      frame_bytes_(offer.profile->frame_bytes()),
      receive_slots_(static_cast<uint32_t>(std::min(offer.profile->frame_receives, domain.info().rx_attr->size))),
      anchor(domain, receive_slots_ + kSendSlots + Flusher::kMostReads),
      sending(domain, domain.info().tx_attr->size, Duty::sending),
      receiving(domain,
                offer.mover == Mover::tagged ? std::max(offer.profile->most_receives, domain.info().rx_attr->size)
                                             : receive_slots_,
                Duty::receiving) {
  // Pages of their own, which a fork may hide from the child.
  const size_t bytes = (receive_slots_ + kSendSlots + 2) * frame_bytes_;
  void* pages = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  checked(pages == MAP_FAILED ? -1 : 0, "map buffers for frames");
  buffers_ = {static_cast<std::byte*>(pages), Unmap{bytes}};
  if (domain.has_mode(FI_MR_LOCAL)) {
    const uint64_t access = FI_SEND | FI_RECV | (offer.gpu != nullptr ? FI_READ : 0);
    registration_ = domain.register_memory({{buffers_.get(), bytes}}, access, nullptr);
    descriptor_ = fi_mr_desc(registration_.get());
  }
  anchor.create();
  anchor.enable();
  if (offer.gpu != nullptr) flusher.emplace(anchor, nowhere(), patience);

  for (uint32_t number = 0; number < receive_slots_; ++number) unposted_.push_back(number);
  for (uint32_t number = 0; number < kSendSlots; ++number) unsent_.push_back(receive_slots_ + number);
  receipts_.reserve(offer.profile->needs_receipts ? offer.profile->most_receives : 0);
  post_receives();
}

void NicEndpoints::take_writes(bool takes) {
  spent_ = takes ? receive_slots_ : 0;
  post_receives();
}

void NicEndpoints::post_receives() {
  const auto receive = [&](void* context) {
    return fi_recv(anchor.get(), slot(unposted_.back()), frame_bytes_, descriptor_, FI_ADDR_UNSPEC, context);
  };
  while (!unposted_.empty() && anchor.post({Event::Kind::frame_received, 0, unposted_.back()}, receive))
    unposted_.pop_back();
  const auto receive_nothing = [&](void* context) {
    return fi_recv(receiving.get(), nowhere().byte, frame_bytes_, descriptor_, FI_ADDR_UNSPEC, context);
  };
  while (spent_ > 0 && receiving.post({Event::Kind::receive_spent}, receive_nothing)) --spent_;
  post_receipts();
}

void NicEndpoints::send_receipt(fi_addr_t peer, PathId reader, uint32_t cookie) {
  receipts_.emplace_back(peer, Receipt{reader, cookie});
  post_receipts();
}

// One that is lost leaves its path silent, and the fence then tells the sender.
void NicEndpoints::post_receipts() {
  while (!receipts_.empty() &&
         send_frame(std::as_bytes(std::span(&receipts_.back().second, 1)), {}, receipts_.back().first, 0, 0))
    receipts_.pop_back();
}

std::optional<uint32_t> NicEndpoints::cookie_in(Bytes frame) {
  const auto receipt = take<Receipt>(frame);
  return receipt && frame.empty() ? std::optional(static_cast<uint32_t>(receipt->cookie)) : std::nullopt;
}

bool NicEndpoints::send_frame(Bytes header, Bytes body, fi_addr_t peer, PathId path, uint8_t sent) {
  if (unsent_.empty()) return false;
  std::byte* frame = slot(unsent_.back());
  // Under GCC 12 std::ranges::copy would go byte by byte.
  std::copy_n(body.data(), body.size(), std::copy_n(header.data(), header.size(), frame));
  const bool posted = anchor.post({Event::Kind::frame_sent, path, unsent_.back() << 8 | sent}, [&](void* context) {
    return fi_send(anchor.get(), frame, header.size() + body.size(), descriptor_, peer, context);
  });
  if (posted) unsent_.pop_back();
  return posted;
}

uint8_t NicEndpoints::on_frame_sent(const Event& event) {
  unsent_.push_back(event.value >> 8);
  return static_cast<uint8_t>(event.value);
}

}  // namespace braid::ofi
