#include "gin/group.h"

#include <algorithm>

namespace braid::gin {

Group::Group(Listener& listener, std::vector<Handle> handles, uint32_t rank, Signals& signals, WorkList<Link>& working)
    : sent_(listener.station->port(), handles.size()),
      received_(listener.station->port(), handles.size()),
      signals_(signals),
      working_(working),
      lost_(handles.size()) {
  meeting_.emplace(listener, std::move(handles), rank, sent_, received_);
}

bool Group::meet() {
  if (!links_.empty()) return true;
  if (!meeting_ || !meeting_->advance()) return false;
  for (size_t rank = 0; rank < ranks(); ++rank)
    links_.emplace_back(meeting_->with(rank), rank, sent_, received_, windows_, signals_, working_);
  return true;
}

bool Group::idle() const { return std::ranges::all_of(links_, &Link::idle) && !windows_.used(); }

void Group::leave() {
  for (Link& link : links_) link.leave();
}

bool Group::has_left() const { return std::ranges::all_of(links_, &Link::ended); }

// That fails nothing here, as the others may be able to finish without it. But a kernel may be waiting for its signal.
bool Group::report_losses() {
  bool any = false;
  for (size_t rank = 0; meeting_ && rank < links_.size(); ++rank) {
    const Receiver& commands = *meeting_->with(rank).receivers[Hello::commands];
    if (lost_[rank] || !commands.failed() || links_[rank].peer_has_left()) continue;
    lost_[rank] = any = true;
    commands.peer().station().report(
        formatted("no more puts or signals can come from rank {}, so a kernel that waits "
                  "for one will hang: {}",
                  rank, commands.failure()->what()));
  }
  return any;
}

void Group::halt(const Error& error) {
  if (meeting_) meeting_->fail(error);
  meeting_.reset();
  links_.clear();
}

}  // namespace braid::gin
