#include "core/transfer/eager.h"

#include <algorithm>

namespace braid {
namespace {

/// Grants are turned off after this many small sends in a row. Turning them on again costs one round trip.
constexpr uint32_t kQuietStreak = 32;

/// Where a message can go early beside grants, none is sent until one is needed.
bool starts_with_grants(Filler filler) { return filler == Filler::chunk; }

}  // namespace

size_t credit_of(NoteKind kind, Bytes note) {
  const auto eager = kind == NoteKind::eager ? take<EagerNote>(note) : std::nullopt;
  return eager && eager->buffer == EagerNote::kEarly ? UnexpectedQueue::blocks_for(note.size()) : 0;
}

EagerSender::EagerSender(const Parts& parts, ConnectionId id, Filler filler)
    : Sender(parts, id),
      filler_(filler),
      grants_(starts_with_grants(filler) ? Grants::on : Grants::off),
      early_sent_(next_grant_),
      early_placed_(next_grant_) {}

void EagerSender::on_posted(const Send& send) {
  const bool same = is_small(send) && std::exchange(streak_tag_, send.tag) == send.tag;
  small_streak_ = same ? std::min(small_streak_ + 1, kQuietStreak) : 0;
}

bool EagerSender::on_note(NoteKind kind, Bytes note) {
  if (kind != NoteKind::ask) return Sender::on_note(kind, note);
  if (grants_ != Grants::ending) return false;
  grants_ = Grants::off;
  wake();
  return true;
}

bool EagerSender::on_grant(const GrantNote& grant) {
  if (grant.early_seen > early_sent_) return false;
  early_placed_ = std::max(early_placed_, grant.early_seen);
  return true;
}

bool EagerSender::claims_buffer(int tag) {
  if (early_placed_ == early_sent_ || tag != early_tag_) return false;
  ++early_placed_;
  return true;
}

bool EagerSender::is_small(const Send& send) const {
  if (remote_.identity().gpu_memory) return send.cut.size() == 0;
  const Config& config = local_.config();
  return send.cut.size() <= (local_.transport().serial ? config.serial.eager_bytes : config.eager_bytes);
}

bool EagerSender::needs_grant(const Send& send) const {
  return !is_small(send) || (early_placed_ != early_sent_ && send.tag != early_tag_) ||
         !notes_.has_credit(UnexpectedQueue::blocks_for(send.cut.size()));
}

bool EagerSender::copy(Send& send, const EagerNote& note) {
  std::byte* room = notes_.add(remote_id(), note, send.cut.size());
  if (room == nullptr) return false;
  std::copy_n(send.data, send.cut.size(), room);
  send.state = Send::State::copied;
  send.number = promise() - 1;
  rails_.count_copied(send.cut.size());
  if (send.profiled != nullptr) profile(send, BRAID_PROFILER_EAGER, rails_.carrier(), 0);
  return true;
}

Connection::Step EagerSender::step() {
  if (halted()) return Step::idle;
  const Step ready = ready_.empty() ? Step::idle : step_ready();
  if (waiting_.empty() && (grants_ != Grants::on || small_streak_ < kQuietStreak)) return ready;
  const Step waiting = step_waiting();
  if (ready == Step::advanced || waiting == Step::advanced) return Step::advanced;
  return ready == Step::idle ? waiting : ready;
}

Connection::Step EagerSender::step_waiting() {
  if (grants_ == Grants::ending) return Step::idle;
  const bool on = grants_ == Grants::on;
  const bool needed = !waiting_.empty() && needs_grant(sends_[waiting_.front()]);
  if (!waiting_.empty() && !needed && (!on || filler_ == Filler::chunk_or_note)) {
    Send& send = sends_[waiting_.front()];
    if (!copy(send, {next_grant_, EagerNote::kEarly, send.tag})) return Step::blocked;
    waiting_.pop();
    notes_.spend_credit(UnexpectedQueue::blocks_for(send.cut.size()));
    early_tag_ = send.tag;
    ++early_sent_;
    return Step::advanced;
  }
  const bool wanted = needed || (on && small_streak_ < kQuietStreak);
  if (wanted == on) return Step::idle;
  if (notes_.add(remote_id(), AskNote{wanted}) == nullptr) return Step::blocked;
  if (wanted) {
    grants_ = Grants::on;
    small_streak_ = 0;
  } else {
    grants_ = filler_ == Filler::chunk ? Grants::ending : Grants::off;
  }
  return Step::advanced;
}

EagerReceiver::EagerReceiver(const Parts& parts, ConnectionId id, ConnectionId sender, Filler filler)
    : Receiver(parts, id, sender, starts_with_grants(filler)),
      rails_(parts.rails),
      unexpected_(parts.unexpected),
      filler_(filler) {}

EagerReceiver::~EagerReceiver() {
  while (waiting_.first != UnexpectedQueue::kNone) {
    const UnexpectedQueue::Entry entry = unexpected_.take(waiting_, {});
    notes_.return_credit(UnexpectedQueue::blocks_for(unexpected_.size_of(entry)));
    unexpected_.release(entry, nullptr);
  }
}

Connection::Step EagerReceiver::step() {
  const Step granting = Receiver::step();
  if (!end_due_ || granting != Step::idle || halted()) return granting;
  end_due_ = notes_.add(remote_id(), AskNote{0}) == nullptr;
  return end_due_ ? Step::blocked : Step::idle;
}

void EagerReceiver::on_posted(Receive& receive) {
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

bool EagerReceiver::on_note(NoteKind kind, Bytes note) {
  if (failed()) return true;
  if (kind == NoteKind::eager) {
    const auto eager = take<EagerNote>(note);
    return eager && (note.empty() || !local_.identity().gpu_memory) && on_eager(*eager, note);
  }
  if (kind != NoteKind::ask) return on_own_note(kind, note);
  const auto ask = take<AskNote>(note);
  if (ask) on_ask(ask->wanted != 0);
  return ask.has_value();
}

void EagerReceiver::on_ask(bool wanted) {
  granting_ = wanted;
  if (!wanted && filler_ == Filler::chunk) {
    owed_ = next_;
    end_due_ = true;
  }
  wake();
}

bool EagerReceiver::on_eager(const EagerNote& note, Bytes message) {
  rails_.count_read(message.size());
  const auto fill = [&](Receive& receive, Buffer& buffer) {
    if (buffer.exposed && filler_ == Filler::chunk) return false;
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

}  // namespace braid
