#include "gin/group.h"

#include <algorithm>

namespace braid::gin {
namespace {

constexpr size_t kRanksInLook = 16;

std::string warning_of_loss(uint32_t rank, const char* cause) {
  return formatted("no more puts or signals can come from rank {}, so a kernel that waits for one will hang: {}", rank,
                   cause);
}

}  // namespace

Group::Group(Listener& listener, std::vector<Handle> handles, uint32_t rank, Signals& signals,
             WorkList<RankChannel>& working)
    : local_(*listener.context), rank_(rank), signals_(signals), working_(working), members_(handles.size()) {
  wanted_.reserve(ranks());
  connected_.reserve(ranks());
  bootstrap_.emplace(listener, std::move(handles), rank);
}

bool Group::meet() {
  if (!bootstrap_) return false;
  bool met = true;
  for (const size_t neighbour : {(rank_ + 1) % ranks(), (rank_ + ranks() - 1) % ranks()}) {
    bootstrap_->call(static_cast<uint32_t>(neighbour));
    met &= members_[neighbour].channel != nullptr;
  }
  if (!met) bootstrap_->expect_calls();
  return met;
}

void Group::add(Operation& operation) {
  if (operation.local != nullptr) ++operation.local->users;
  Member& member = members_[operation.rank];
  if (member.channel) return member.channel->add(operation);
  if (member.waiting.front() == nullptr) wanted_.push_back(operation.rank);
  member.waiting.push(operation);
}

void Group::connect() {
  if (!bootstrap_) return;
  for (; !wanted_.empty(); wanted_.pop_back()) bootstrap_->call(wanted_.back());
  for (const uint32_t rank : bootstrap_->advance()) {
    auto& [channel, waiting, lost] = members_[rank];
    channel = std::make_unique<RankChannel>(bootstrap_->with(rank), windows_, signals_, loss_, working_);
    connected_.push_back(rank);
    while (waiting.front() != nullptr) channel->add(waiting.pop());
    if (leaving_) channel->leave();
  }
}

bool Group::all_channels(bool (RankChannel::*holds)() const) const {
  return std::ranges::all_of(connected_, [&](uint32_t rank) { return (*members_[rank].channel.*holds)(); });
}

bool Group::idle() const {
  return all_channels(&RankChannel::idle) && !windows_.used() &&
         std::ranges::none_of(members_, [](const Member& member) { return member.waiting.front() != nullptr; });
}

void Group::leave() {
  leaving_ = true;
  for (const uint32_t rank : connected_) members_[rank].channel->leave();
}

bool Group::has_left() const { return !connecting() && all_channels(&RankChannel::ended); }

// That fails nothing here, as the others may be able to finish without it. But a kernel may be waiting for its signal.
void Group::look_at(uint32_t rank) {
  const Receiver& commands = *bootstrap_->with(rank).receivers[Hello::commands];
  Member& member = members_[rank];
  if (member.lost || !commands.failed() || member.channel->peer_has_left()) return;
  member.lost = bereft_ = true;
  loss_ = loss_.value_or(rank);
  local_.report(warning_of_loss(rank, commands.failure()->what()));
}

bool Group::report_losses() {
  for (size_t left = std::min(kRanksInLook, connected_.size()); left > 0; --left)
    look_at(connected_[looked_++ % connected_.size()]);
  if (!loss_ || *loss_ >= ranks() || std::exchange(loss_told_, true)) return bereft_;
  for (const uint32_t rank : connected_) members_[rank].channel->tell_of_loss(*loss_);
  // With a connection of its own, a rank judges for itself.
  if (*loss_ != rank_ && !members_[*loss_].channel) {
    bereft_ = true;
    local_.report(warning_of_loss(*loss_, "another rank has lost it; see its log, and those of the ranks next to it"));
  }
  return bereft_;
}

void Group::halt(const Error& error) {
  if (bootstrap_) bootstrap_->fail(error);
  bootstrap_.reset();
  connected_.clear();
  for (Member& member : members_) member = {};
}

}  // namespace braid::gin
