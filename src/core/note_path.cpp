#include "core/note_path.h"

#include "core/peer.h"
#include "core/station.h"

namespace braid {

NotePath::NotePath(Peer& peer, NoteStream& stream)
    : peer_(peer), stream_(stream), epoch_(peer.station().tuning().first_sequence) {}

// One end posts first, so that a provider that connects on first use is never asked to by both at once.
bool NotePath::leads() const { return peer_.station().identity().id <= peer_.identity().id; }

void NotePath::open(Epoch epoch) {
  close();
  const std::vector<Nic>& here = peer_.station().identity().nics;
  const std::vector<Nic>& there = peer_.identity().nics;
  const size_t nic = leads() ? pair_nics(here, there).front().local : pair_nics(there, here).front().remote;
  epoch_ = epoch;
  path_ = peer_.station().port().open_path(Path::Role::notes, nic, 0, *this);
  peer_.send(message::NotePath{epoch_, path_->address()});
}

void NotePath::close() {
  path_.reset();
  connected_ = heard_ = failed_ = false;
  stream_.rewind();
}

void NotePath::on_offer(const message::NotePath& offer) {
  if (offer.epoch > epoch_) open(offer.epoch);
  if (offer.epoch < epoch_ || connected_ || !path_) return;
  path_->connect(offer.address);
  connected_ = true;
  stream_.greet();
  peer_.wake();
}

void NotePath::tick() {
  if (failed_) open();
  stream_.acknowledge();
  if (stream_.needs_flush()) peer_.wake();
}

bool NotePath::flush() {
  if (!connected_ || failed_ || !(heard_ || leads())) return false;
  stream_.flush(*path_);
  return stream_.needs_flush();
}

void NotePath::on_sent(uint32_t cookie) {
  if (failed_) return;
  stream_.on_sent(cookie);
  if (stream_.needs_flush()) peer_.wake();
}

void NotePath::on_frame(Bytes frame) {
  const auto notes = stream_.on_frame(frame);
  if (!notes) return on_error("frames were lost");
  heard_ = true;
  peer_.on_notes(*notes);
  if (stream_.needs_flush()) peer_.wake();
}

}  // namespace braid
