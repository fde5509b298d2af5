#include "core/outbound.h"

#include "base/log.h"
#include "core/peer.h"
#include "core/sender.h"
#include "core/station.h"

namespace braid {

Outbound::Outbound(Peer& peer) : peer_(peer), epoch_(peer.station().tuning().first_sequence) {}

void Outbound::open() {
  if (state_ == State::closed) rebuild();
}

std::optional<size_t> Outbound::pick(size_t length) const {
  return state_ == State::up ? scheduler_.pick(length, peer_.station().now()) : std::nullopt;
}

std::optional<size_t> Outbound::named(Epoch epoch, size_t path, size_t length) const {
  if (state_ != State::up || epoch != epoch_ || path >= ends_.size() || !scheduler_.has_room(path, length)) return {};
  return path;
}

bool Outbound::post(size_t path, const Chunk& chunk) {
  blocked_ = !ends_[path].path->send_chunk(chunk);
  if (blocked_) return false;
  scheduler_.on_posted(path, chunk.bytes.size(), peer_.station().now());
  ++in_flight_;
  return true;
}

Outbound::End::End(Outbound& outbound, size_t position, NicPair pair)
    : owner(outbound),
      index(position),
      nics(pair),
      path(owner.peer_.station().port().open_path(Path::Role::sending, nics.local, index, *this)) {}

void Outbound::End::on_sent(uint32_t cookie) {
  Station& station = owner.peer_.station();
  const size_t length = static_cast<Sender*>(station.connection_at(Sender::connection_of(cookie)))->on_sent(cookie);
  owner.scheduler_.on_sent(index, length, station.now());
  --owner.in_flight_;
  ++owner.delivered_;
}

void Outbound::End::on_error(const char* cause) {
  if (owner.state_ == State::failed) return;
  owner.state_ = State::failed;
  owner.cause_ = cause;
}

void Outbound::close() {
  for (End& end : ends_) end.path->fence();
  if (in_flight_ > 0) peer_.station().collect();
  ends_.clear();
  in_flight_ = 0;
  blocked_ = false;
  state_ = State::closed;
  peer_.for_each<Sender>([](Sender& sender) { sender.on_paths_closed(); });
}

void Outbound::retire(const char* cause) {
  close();
  state_ = State::failed;
  cause_ = cause;
}

void Outbound::on_lost(const message::PathsLost& lost) {
  if (lost.epoch == epoch_) retire("the receiver closed them");
}

void Outbound::tick() {
  if (state_ != State::failed) return;
  log::info("rebuilding the paths {} -> {} ({})", peer_.station().identity().name(), peer_.name(), cause_);
  close();
  rebuild();
}

void Outbound::rebuild() {
  Station& station = peer_.station();
  const std::vector<NicPair> pairs = pair_nics(station.identity().nics, peer_.identity().nics);
  const size_t count = std::min(pairs.size() * station.tuning().paths_per_pair, kMaxPaths);
  message::Fence fence{++epoch_};
  for (size_t i = 0; i < count; ++i) {
    End& end = ends_.emplace_back(*this, i, pairs[i % pairs.size()]);
    fence.paths.push_back({end.nics.remote, end.path->address()});
  }
  scheduler_ = {count, station.tuning().path_queue_bytes};
  state_ = State::fencing;
  peer_.send(fence);
}

void Outbound::on_fenced(const message::Fenced& fenced) {
  if (state_ != State::fencing || fenced.epoch != epoch_) return;
  if (fenced.addresses.size() != ends_.size()) throw Error(Fault::remote, "it opened the wrong number of paths");
  for (End& end : ends_) end.path->connect(fenced.addresses[end.index]);
  message::Resume resume{epoch_};
  for (const message::ConnectionLedger& ledger : fenced.ledgers)
    if (auto* sender = peer_.find<Sender>(ledger.connection); sender != nullptr && sender->accepted())
      resume.delivered.push_back(sender->recover(ledger));
  state_ = State::up;
  peer_.send(resume);
}

}  // namespace braid
