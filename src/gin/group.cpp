#include "gin/group.h"

#include <algorithm>

namespace braid::gin {

Group::Group(Listener& listener, std::vector<Handle> handles, uint32_t rank, Signals& signals,
             WorkList<RankChannel>& working)
    : sent_(listener.context->transport(), handles.size()),
      received_(listener.context->transport(), handles.size()),
      signals_(signals),
      working_(working),
      lost_(handles.size()) {
  bootstrap_.emplace(listener, std::move(handles), rank, sent_, received_);
}

bool Group::meet() {
  if (!channels_.empty()) return true;
  if (!bootstrap_ || !bootstrap_->advance()) return false;
  for (size_t rank = 0; rank < ranks(); ++rank)
    channels_.emplace_back(bootstrap_->with(rank), rank, sent_, received_, windows_, signals_, working_);
  return true;
}

bool Group::idle() const { return std::ranges::all_of(channels_, &RankChannel::idle) && !windows_.used(); }

void Group::leave() {
  for (RankChannel& link : channels_) link.leave();
}

bool Group::has_left() const { return std::ranges::all_of(channels_, &RankChannel::ended); }

// That fails nothing here, as the others may be able to finish without it. But a kernel may be waiting for its signal.
bool Group::report_losses() {
  bool any = false;
  for (size_t rank = 0; bootstrap_ && rank < channels_.size(); ++rank) {
    const Receiver& commands = *bootstrap_->with(rank).receivers[Hello::commands];
    if (lost_[rank] || !commands.failed() || channels_[rank].peer_has_left()) continue;
    lost_[rank] = any = true;
    commands.local().report(
        formatted("no more puts or signals can come from rank {}, so a kernel that waits "
                  "for one will hang: {}",
                  rank, commands.failure()->what()));
  }
  return any;
}

void Group::halt(const Error& error) {
  if (bootstrap_) bootstrap_->fail(error);
  bootstrap_.reset();
  channels_.clear();
}

}  // namespace braid::gin
