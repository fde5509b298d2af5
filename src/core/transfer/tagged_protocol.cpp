#include "core/transfer/tagged_protocol.h"

namespace braid {

Connection::Step TaggedSender::step_ready() {
  Send& send = sends_[ready_.front()];
  if (send.state == Send::State::matched) begin_chunks(send, kMaxMessageBytes);
  const Target& target = targets_[send.target];
  return post_chunk(send, outbound_.named(target.epoch, target.buffer.path), false);
}

void TaggedSender::on_sent(uint32_t cookie, size_t path) {
  Sender::on_sent(cookie, path);
  const auto pace = outbound_.take_pace(path);
  if (!pace) return;
  // It is only advice, so it may be dropped for want of room.
  notes_.add(remote_id(), PaceNote{outbound_.epoch(), path, *pace});
  remote_.wake();
}

bool TaggedReceiver::on_own_note(NoteKind kind, Bytes note) {
  const auto pace = kind == NoteKind::pace ? take<PaceNote>(note) : std::nullopt;
  if (pace) inbound_.on_pace(*pace);
  return pace.has_value();
}

bool TaggedReceiver::expose(Receive& receive, size_t buffer) {
  const Posted& posted = receive.buffers[buffer].posted;
  const auto path = inbound_.post({posted.memory, posted.region, make_immediate(id(), receive.number, buffer)});
  if (path) receive.buffers[buffer].path = static_cast<uint8_t>(*path);
  return path.has_value();
}

void TaggedReceiver::on_received(Immediate immediate, size_t length) {
  Receive& receive = at(immediate.receive);
  Buffer* buffer = open_buffer(receive.number, immediate.buffer);
  if (buffer == nullptr) return;
  const NicSet nics = inbound_.on_received(buffer->path, buffer->posted.memory.size());
  note_writers(receive, *buffer, {.counted = nics != 0 ? nics : receive.fenced()});
  if (fits(*buffer, length)) add_chunk(immediate, *buffer, nics != 0 ? std::countr_zero(nics) : 0, length);
}

// The receives that were posted on those paths are gone, and must be posted and granted again.
void TaggedReceiver::on_paths_closed(NicSet nics, bool doubtful) {
  Receiver::on_paths_closed(nics, doubtful);
  for (Receive& receive : receives_)
    for (Buffer& buffer : receive.group()) buffer.exposed = false;
  next_grant_ = oldest_;
  wake();
}

}  // namespace braid
