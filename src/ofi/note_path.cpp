#include "ofi/note_path.h"

namespace braid::ofi {

void NotePath::connect(const PathAddress& peer) {
  OfiPath::connect(peer);
  if (endpoint == nullptr || !nic_endpoints_.domain.offer.outlasts_errors) return;
  redial_ = &transport_.redial(nic_endpoints_, peer_);
  may_begin_ = redial_->allow();
}

bool NotePath::send_frame(Bytes frame, uint32_t cookie) {
  if (endpoint == nullptr || (!may_begin_ && expected_ == 0)) return false;
  const Header header{peer_id_, posted_};
  const auto place = static_cast<uint8_t>(posted_ % kWindow);
  if (posted_ - reported_ == kWindow ||
      !nic_endpoints_.send_frame(std::as_bytes(std::span(&header, 1)), frame, peer_, id_, place))
    return false;
  sent_[place] = {cookie, false};
  ++posted_;
  return true;
}

void NotePath::on_sent(uint32_t value) {
  sent_[value].done = true;
  while (reported_ < posted_ && sent_[reported_ % kWindow].done) events_.on_sent(sent_[reported_++ % kWindow].cookie);
}

void NotePath::on_frame(Bytes frame) {
  const auto header = take<Header>(frame);
  if (!header || frame.empty() || header->number < expected_) return;
  // The peer sends a second frame only once it has heard this end.
  if (header->number == 1 && redial_ != nullptr) redial_->on_success();
  if (header->number - expected_ >= kMostEarly) return on_error("frames were lost");
  if (header->number > expected_) {
    std::copy_n(frame.data(), frame.size(), &early_[header->number % kMostEarly * frame_bytes_]);
    early_lengths_[header->number % kMostEarly] = static_cast<uint32_t>(frame.size());
    return;
  }
  while (!frame.empty()) {
    events_.on_frame(frame);
    const size_t place = ++expected_ % kMostEarly;
    frame = {&early_[place * frame_bytes_], std::exchange(early_lengths_[place], 0)};
  }
}

}  // namespace braid::ofi
