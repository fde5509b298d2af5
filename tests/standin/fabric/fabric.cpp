// The wire: how posted frames and chunks move.
#include "standin/fabric/fabric.h"

#include <algorithm>
#include <string_view>

#include "standin/fabric/violation.h"

namespace braid::sim {

size_t digest_of(Bytes bytes) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

void Fabric::report(End& end, Event::Kind kind, uint32_t value, size_t length) {
  if (!end.fenced) end.site->events.push_back({kind, &end, value, length});
}

void Fabric::step() {
  for (End* end : live_) {
    if (end->peer == nullptr) continue;
    end->ready = end->ready || dice_.chance(hazards.become_ready);
    if (end->stopped) continue;
    if (end->peer->fenced && (fences_hold || !end->fenced || end->role == Path::Role::notes)) {
      if (!end->fenced && !passes(*end->peer, *end)) continue;
      end->stopped = true;
      if (end->notices_closed) report(*end, Event::Kind::error);
    } else if (end->role == Path::Role::notes) {
      move_frames(*end);
    } else {
      std::erase_if(end->transfers, [&](Transfer& transfer) { return can_move(*end) && move_chunk(*end, transfer); });
    }
  }
  std::erase_if(live_, [](const End* end) { return end->fenced && (end->stopped || end->transfers.empty()); });
}

bool Fabric::idle() const {
  const auto resting = [&](const End* end) {
    if (end->peer == nullptr) return true;
    if (!end->ready) return false;
    return end->stopped || end->transfers.empty() || end->peer->fenced || !passes(*end, *end->peer);
  };
  const auto told_all = [&](const Site& site) {
    return std::ranges::all_of(site.events, [&](const Event& event) { return held_back(event); });
  };
  return std::ranges::all_of(live_, resting) && std::ranges::all_of(sites_, told_all);
}

bool Fabric::passes(const End& from, const End& to) const {
  return from.routed && (!cuts_.any() || cuts_.passes(from.site->nics[from.nic].nic.ip, to.site->nics[to.nic].nic.ip));
}

bool Fabric::fits(const End& from, size_t bytes) const {
  return cuts_.fits(from.site->nics[from.nic].nic.ip, from.peer->site->nics[from.peer->nic].nic.ip, bytes);
}

bool Fabric::held_back(const Event& event) const {
  return event.kind == Event::Kind::chunk_sent && !passes(*event.end->peer, *event.end);
}

bool Fabric::can_move(const End& end) {
  return !end.stopped && dice_.chance(std::min(end.site->nics[end.nic].pace, end.peer->site->nics[end.peer->nic].pace));
}

void Fabric::move_frames(End& end) {
  for (Transfer& frame : end.transfers) {
    if (frame.left) continue;
    if (end.fenced || !dice_.chance(hazards.move_frame)) break;
    require(digest_of(frame.source) == frame.digest, "a frame changed while its path could read it");
    frame.wire.assign(frame.source.begin(), frame.source.end());
    frame.left = true;
    report(end, Event::Kind::frame_sent, frame.chunk.cookie);
  }
  if (!passes(end, *end.peer)) return;
  auto frame = end.transfers.begin();
  const auto arrives = [&] {
    return frame->left && fits(end, frame->wire.size()) && can_move(end) && dice_.chance(hazards.move_frame);
  };
  for (; frame != end.transfers.end() && arrives(); ++frame)
    end.peer->site->events.push_back({.kind = Event::Kind::frame, .end = end.peer, .frame = std::move(frame->wire)});
  end.transfers.erase(end.transfers.begin(), frame);
}

size_t Fabric::piece(size_t left) {
  return std::min(left, dice_.between(hazards.piece_bytes / 2, hazards.piece_bytes));
}

bool Fabric::move_chunk(End& end, Transfer& transfer) {
  std::vector<std::byte>& wire = transfer.wire;
  if (!end.fenced && dice_.chance(hazards.read_chunk)) {
    const Bytes bytes = transfer.source.subspan(wire.size(), piece(transfer.source.size() - wire.size()));
    require(sources.covers(bytes), "a source was read after its send was done or deregistered");
    wire.insert(wire.end(), bytes.begin(), bytes.end());
    tally.bytes_read += bytes.size();
  }
  if (!passes(end, *end.peer) || !fits(end, transfer.source.size()) || !dice_.chance(hazards.write_chunk)) return false;

  End& to = *end.peer;
  if (hazards.hollow_chunks > 0) {
    --hazards.hollow_chunks;
    end.stopped = to.doubtful = true;
    report(end, Event::Kind::chunk_sent, transfer.chunk.cookie);
    report(to, Event::Kind::error);
    return true;
  }
  if (!transfer.destination) transfer.destination = find_destination(to, transfer);
  if (!transfer.destination) {
    end.stopped = true;
    report(end, Event::Kind::error);
    return false;
  }
  const std::span<std::byte> place =
      transfer.destination->subspan(transfer.written, piece(wire.size() - transfer.written));
  require(destinations.covers(place), "a buffer was written before it was posted, or after it was given back");
  std::copy_n(wire.data() + transfer.written, place.size(), place.data());
  transfer.written += place.size();
  tally.bytes_written += place.size();
  to.moved += place.size();
  if (passes(to, end)) end.moved += place.size();
  if (transfer.written < transfer.source.size()) return false;

  const bool tagged = to.site->mover == Mover::tagged;
  report(to, tagged ? Event::Kind::received : Event::Kind::written, transfer.chunk.immediate, transfer.written);
  report(end, Event::Kind::chunk_sent, transfer.chunk.cookie);
  return true;
}

// The key is looked at only once, so a write that has begun outlives its region.
std::optional<std::span<std::byte>> Fabric::find_destination(End& to, const Transfer& transfer) {
  const Chunk& chunk = transfer.chunk;
  const size_t size = transfer.source.size();
  if (to.site->mover == Mover::tagged) {
    const auto posted = std::ranges::find(to.receives, chunk.immediate, &Chunk::immediate);
    require(posted != to.receives.end(), "a tagged chunk met no receive on its path");
    const std::span<std::byte> buffer = posted->bytes;
    require(size <= buffer.size(), "a tagged chunk is longer than its receive");
    to.receives.erase(posted);
    return buffer;
  }
  const auto key = to.site->keys.find(chunk.key);
  require(key != to.site->keys.end() && key->second.nic == to.nic, "a write has a key that is not for its NIC");
  const Region* region = key->second.region;
  if (region == nullptr) return {};
  const uint64_t offset = chunk.address - region->address;
  require(offset <= region->memory.size() && size <= region->memory.size() - offset, "a write leaves its region");
  return region->memory.subspan(offset, size);
}

void Fabric::break_path(Path::Role role, Told told, bool stops) {
  std::vector<End*> candidates;
  for (End* end : live_)
    if (end->role == role && !end->fenced) candidates.push_back(end);
  if (candidates.empty()) return;
  End& end = *candidates[dice_.below(candidates.size())];
  end.stopped |= stops;
  if (told != Told::other_end || end.peer == nullptr) report(end, Event::Kind::error);
  if (end.peer == nullptr) return;
  end.peer->stopped |= stops;
  if (told != Told::this_end) report(*end.peer, Event::Kind::error);
}

void Fabric::forget_paths(Path::Role role) {
  for (End* end : live_) end->stopped |= end->role == role;
}

size_t Fabric::lose_frames() {
  size_t lost = 0;
  for (End* end : live_) lost += std::erase_if(end->transfers, [](const Transfer& transfer) { return transfer.left; });
  return lost;
}

size_t Fabric::open_paths() const {
  return std::ranges::count_if(live_, [](const End* end) { return !end->fenced; });
}

}  // namespace braid::sim
