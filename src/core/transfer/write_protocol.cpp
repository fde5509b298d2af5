#include "core/transfer/write_protocol.h"

#include <algorithm>

namespace braid {

Connection::Step WriteSender::step_ready() {
  Send& send = sends_[ready_.front()];
  const GrantedBuffer& buffer = targets_[send.target].buffer;
  const auto size = static_cast<uint32_t>(send.cut.size());

  if (send.state == Send::State::matched) {
    if (is_small(send)) {
      if (!copy(send, {send.number, buffer.index, send.tag})) return Step::blocked;
      ready_.pop();
      return ready_.empty() ? Step::idle : Step::advanced;
    }
    if (size != buffer.capacity && !remote_.identity().measures_writes) {
      if (notes_.add(remote_id(), SizeNote{send.number, buffer.index, size}) == nullptr) return Step::blocked;
      promise();
    }
    begin_chunks(send, outbound_.chunk_bytes_for(size));
  }
  return post_chunk(send, outbound_.pick(send.cut.length(send.next_chunk)), size == buffer.capacity);
}

bool WriteReceiver::on_own_note(NoteKind kind, Bytes note) {
  const auto size = take<SizeNote>(note);
  if (kind != NoteKind::size || !size) return false;
  // A Resume may have overtaken this note and completed the buffer.
  if (Buffer* buffer = open_buffer(size->receive, size->buffer); buffer != nullptr && fits(*buffer, size->size))
    settle(at(size->receive), *buffer);
  return true;
}

void WriteReceiver::on_written(Immediate immediate, size_t nic, size_t length) {
  inbound_.on_written();
  Receive& receive = at(immediate.receive);
  Buffer* buffer = open_buffer(receive.number, immediate.buffer);
  if (buffer == nullptr) return;
  note_writers(receive, *buffer, {.counted = NicSet{1} << nic});
  const bool measured = local_.identity().measures_writes;
  if (immediate.fills)
    buffer->size = buffer->posted.memory.size();
  else if (measured && length == 0)
    return fail_unmeasured(nic);
  add_chunk(immediate, *buffer, nic, measured ? length : 0);
}

void WriteReceiver::fail_unmeasured(size_t nic) {
  fail(Error(Fault::system,
             "{}: {} reported a write without its length; report this as a bug, with its driver's version", name(),
             local_.identity().nics[nic].name));
}

// As with a Resume, the sender is believed only behind a fence.
void WriteReceiver::finish_by(const message::Close& close) {
  const auto is_open = [&](const message::BufferLedger& known) {
    return open_buffer(known.receive, known.buffer) != nullptr;
  };
  if (!can_fence() || std::ranges::none_of(close.delivered, is_open)) return;
  inbound_.retire();
  if (inbound_.unproved()) return;
  for (const message::BufferLedger& known : close.delivered)
    if (is_open(known) && !open_buffer(known.receive, known.buffer)->doubted) on_delivered(known);
}

}  // namespace braid
