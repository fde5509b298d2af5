#include "core/transfer/write_protocol.h"

#include <algorithm>

namespace braid {
namespace {

/// Grants are turned off after this many small sends in a row. Turning them on again costs one round trip.
constexpr uint32_t kQuietStreak = 32;

}  // namespace

size_t credit_of(NoteKind kind, Bytes note) {
  const auto eager = kind == NoteKind::eager ? take<EagerNote>(note) : std::nullopt;
  return eager && eager->buffer == EagerNote::kEarly ? UnexpectedQueue::blocks_for(note.size()) : 0;
}

void WriteSender::on_posted(const Send& send) {
  const bool same = is_small(send) && std::exchange(streak_tag_, send.tag) == send.tag;
  small_streak_ = same ? std::min(small_streak_ + 1, kQuietStreak) : 0;
}

bool WriteSender::on_grant(const GrantNote& grant) {
  if (grant.early_seen > early_sent_) return false;
  early_placed_ = std::max(early_placed_, grant.early_seen);
  return true;
}

bool WriteSender::claims_buffer(int tag) {
  if (early_placed_ == early_sent_ || tag != early_tag_) return false;
  ++early_placed_;
  return true;
}

bool WriteSender::is_small(const Send& send) const {
  if (remote_.identity().gpu_memory) return send.cut.size() == 0;
  const Config& config = local_.config();
  return send.cut.size() <= (local_.transport().serial ? config.serial.eager_bytes : config.eager_bytes);
}

bool WriteSender::may_go_early(const Send& send) const {
  return is_small(send) && (early_placed_ == early_sent_ || send.tag == early_tag_) &&
         notes_.has_credit(UnexpectedQueue::blocks_for(send.cut.size()));
}

bool WriteSender::copy(Send& send, const EagerNote& note) {
  std::byte* room = notes_.add(remote_id(), note, send.cut.size());
  if (room == nullptr) return false;
  std::copy_n(send.data, send.cut.size(), room);
  send.state = Send::State::copied;
  send.number = promise() - 1;
  rails_.count_copied(send.cut.size());
  if (send.profiled != nullptr) profile(send, BRAID_PROFILER_EAGER, rails_.carrier(), 0);
  return true;
}

Connection::Step WriteSender::step() {
  if (halted()) return Step::idle;
  const Step ready = step_ready();
  if (waiting_.empty() && (!asked_ || small_streak_ < kQuietStreak)) return ready;
  const Step waiting = step_waiting();
  if (ready == Step::advanced || waiting == Step::advanced) return Step::advanced;
  return ready == Step::idle ? waiting : ready;
}

Connection::Step WriteSender::step_waiting() {
  if (!waiting_.empty() && may_go_early(sends_[waiting_.front()])) {
    Send& send = sends_[waiting_.front()];
    if (!copy(send, {next_grant_, EagerNote::kEarly, send.tag})) return Step::blocked;
    waiting_.pop();
    notes_.spend_credit(UnexpectedQueue::blocks_for(send.cut.size()));
    early_tag_ = send.tag;
    ++early_sent_;
    return Step::advanced;
  }
  const bool wanted = !waiting_.empty() || (asked_ && small_streak_ < kQuietStreak);
  if (wanted == asked_) return Step::idle;
  if (notes_.add(remote_id(), AskNote{wanted}) == nullptr) return Step::blocked;
  asked_ = wanted;
  if (wanted) small_streak_ = 0;
  return Step::advanced;
}

Connection::Step WriteSender::step_ready() {
  if (ready_.empty()) return Step::idle;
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

WriteReceiver::~WriteReceiver() {
  while (waiting_.first != UnexpectedQueue::kNone) {
    const UnexpectedQueue::Entry entry = unexpected_.take(waiting_, {});
    notes_.return_credit(UnexpectedQueue::blocks_for(unexpected_.size_of(entry)));
    unexpected_.release(entry, nullptr);
  }
}

void WriteReceiver::on_posted(Receive& receive) {
  for (Buffer& buffer : receive.group()) {
    if (!has_unexpected()) return;
    const UnexpectedQueue::Entry entry = unexpected_.take(waiting_, buffer.posted.tag);
    if (entry == UnexpectedQueue::kNone) continue;
    const size_t size = unexpected_.size_of(entry);
    const bool wanted = fits(buffer, size);
    unexpected_.release(entry, wanted ? buffer.posted.memory.data() : nullptr);
    notes_.return_credit(UnexpectedQueue::blocks_for(size));
    if (wanted) complete(receive, buffer);
  }
}

bool WriteReceiver::on_note(NoteKind kind, Bytes note) {
  if (failed()) return true;
  if (kind == NoteKind::eager) {
    const auto eager = take<EagerNote>(note);
    return eager && (note.empty() || !local_.identity().gpu_memory) && on_eager(*eager, note);
  }
  if (kind == NoteKind::ask) {
    const auto ask = take<AskNote>(note);
    if (!ask) return false;
    granting_ = ask->wanted != 0;
    wake();
    return true;
  }
  const auto size = take<SizeNote>(note);
  if (kind != NoteKind::size || !size) return false;
  // A Resume may have overtaken this note and completed the buffer.
  if (Buffer* buffer = open_buffer(size->receive, size->buffer); buffer != nullptr && fits(*buffer, size->size))
    settle(at(size->receive), *buffer);
  return true;
}

bool WriteReceiver::on_eager(const EagerNote& note, Bytes message) {
  rails_.count_read(message.size());
  const auto fill = [&](Receive& receive, Buffer& buffer) {
    if (!fits(buffer, message.size())) return true;
    copy_lines(buffer.posted.memory.data(), message);
    complete(receive, buffer);
    return true;
  };
  if (note.buffer != EagerNote::kEarly) {
    Buffer* buffer = open_buffer(note.receive, note.buffer);
    return buffer != nullptr && fill(at(note.receive), *buffer);
  }

  ++early_seen_;
  for (Sequence number = std::max(note.receive, oldest_); number < next_; ++number)
    for (Buffer& buffer : at(number).group())
      if (buffer.open && buffer.posted.tag == note.tag) return fill(at(number), buffer);
  return unexpected_.push(waiting_, note.tag, message);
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
