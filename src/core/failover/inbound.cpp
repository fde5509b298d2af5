#include "core/failover/inbound.h"

#include <algorithm>

#include "core/transfer/receiver.h"

namespace braid {

std::optional<size_t> Inbound::post(const Chunk& chunk) {
  if (!resumed_) return {};
  // A receive cannot wait for room: those before it may be for sends that come later.
  const size_t path = scheduler_.pick_anyway(chunk.bytes.size());
  if (!paths_[path]->receive_chunk(chunk)) return {};
  scheduler_.on_posted(path, chunk.bytes.size(), local_.now());
  return path;
}

NicSet Inbound::on_received(size_t path, size_t capacity) {
  // For a closed path, on_paths_closed has already told the receiver which NICs may have written.
  if (path >= paths_.size()) return 0;
  if (!scheduler_.idle(path)) scheduler_.on_sent(path, capacity, local_.now());
  return NicSet{1} << rail_of_[path]->nics().local;
}

void Inbound::on_pace(const PaceNote& note) {
  if (note.epoch == epoch_ && note.path < paths_.size()) scheduler_.set_pace(note.path, note.nanoseconds_per_mebibyte);
}

uint64_t Inbound::bytes_moved(const Rail& rail) const {
  uint64_t sum = 0;
  for (size_t i = 0; i < paths_.size(); ++i) sum += rail_of_[i] == &rail ? paths_[i]->bytes_moved() : 0;
  return sum;
}

void Inbound::close() {
  if (paths_.empty()) return;
  local_.collect();
  bool exposed = false;
  connections_.for_each<Receiver>([&](const Receiver& receiver) { exposed |= receiver.exposed(); });
  fence_paths(!exposed);
}

void Inbound::fail_exposed() {
  connections_.for_each<Receiver>([](Receiver& receiver) { receiver.on_unproved_fence(); });
}

void Inbound::fence_paths(bool empty) {
  if (paths_.empty()) return;
  // Data calls may run during a fence, and must post nothing.
  resumed_ = false;
  if (empty) std::ranges::for_each(paths_, &Path::mark_empty);
  for (const auto& path : paths_) path->fence();
  doubtful_ |= std::ranges::any_of(paths_, &Path::doubtful);
  const bool proved = std::ranges::all_of(paths_, &Path::fence_proved);
  local_.collect();
  unproved_ |= !proved;
  if (!proved) fail_exposed();
  paths_.clear();
  failed_ = answer_due_ = false;
  NicSet nics = 0;
  for (const Rail* rail : rail_of_) nics |= NicSet{1} << rail->nics().local;
  connections_.for_each<Receiver>([&](Receiver& receiver) { receiver.on_paths_closed(nics, doubtful_); });
}

void Inbound::retire() {
  if (paths_.empty()) return;
  fence_paths(false);
  channel_.send(message::PathsLost{epoch_});
}

bool Inbound::wind_down() {
  resumed_ = false;
  bool ready = true;
  for (const auto& path : paths_) ready &= path->wind_down();
  return ready;
}

void Inbound::tick() {
  if (asked_ && wind_down()) renew(*std::exchange(asked_, {}));
  const bool was_in_use = resumed_;
  if (failed_ && wind_down()) retire();
  // A wind-down may never end. The sender then waits for new paths, which has a deadline.
  if (failed_ && was_in_use) channel_.send(message::PathsLost{epoch_});
  answer_when_ready();
}

void Inbound::on_fence(const message::Fence& fence) {
  if (fence.paths.size() > kMaxPaths || fence.paths_per_rail == 0 || fence.paths.size() % fence.paths_per_rail != 0 ||
      std::ranges::any_of(fence.paths, [&](const message::PathEnd& end) { return end.rail >= rails_.size(); }))
    throw Error(Fault::remote, "it asked for a path that cannot exist");
  asked_ = fence;
  answer_due_ = false;
  tick();
}

void Inbound::renew(const message::Fence& fence) {
  if (accounted_ != fence.posted && local_.identity().mover == Mover::write) local_.collect();
  const bool empty = accounted_ == fence.posted;
  // A write needs only a grant, and buffers may have been granted since that fence.
  if (unproved_ && !empty) fail_exposed();
  fence_paths(empty);
  unproved_ = false;
  accounted_ = fence.posted;
  epoch_ = fence.epoch;
  rail_of_.clear();
  for (const message::PathEnd& end : fence.paths) {
    auto path = rails_[end.rail].open_path(Path::Role::receiving, paths_.size(), *this, worked_);
    if (!path) {
      fence_paths(true);
      return channel_.send(message::PathsLost{epoch_});
    }
    rail_of_.push_back(&rails_[end.rail]);
    paths_.push_back(std::move(path));
    paths_.back()->connect(end.address);
  }
  scheduler_ = {paths_.size() / fence.paths_per_rail, fence.paths_per_rail, SIZE_MAX};
  answer_due_ = true;
}

// What is sent to a path that is not ready is lost, and repeated only after the NIC's timeout.
void Inbound::answer_when_ready() {
  if (!answer_due_ || !std::ranges::all_of(paths_, &Path::ready)) return;
  answer_due_ = false;
  message::Fenced fenced{.epoch = epoch_, .doubtful = doubtful_};
  for (const auto& path : paths_) fenced.addresses.push_back(path->address());
  connections_.for_each<Receiver>([&](Receiver& receiver) { fenced.ledgers.push_back(receiver.ledger()); });
  channel_.send(fenced);
}

void Inbound::on_resume(const message::Resume& resume) {
  for (const message::ConnectionLedger& delivered : resume.delivered)
    if (auto* receiver = connections_.find<Receiver>(delivered.connection))
      for (const message::BufferLedger& known : delivered.buffers) receiver->on_delivered(known);
  resumed_ = resume.epoch == epoch_ && !paths_.empty();
  doubtful_ &= !resumed_;
  worked_ = true;
}

}  // namespace braid
