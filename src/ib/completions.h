#pragma once

#include <bit>
#include <deque>
#include <vector>

#include "base/work_list.h"
#include "ib/adapter.h"

namespace braid::ib {

class QueuePairPath;

/// What a work request is known by. An error's completion tells nothing else.
struct WorkId {
  enum Kind : uint32_t { unsignalled, send, receive, tally };

  uint32_t cookie;
  uint32_t kind : 2;
  uint32_t place : 18;
  uint32_t tenant : 12;  ///< Tells a path from those that had its place before.
};
static_assert(sizeof(WorkId) == sizeof(ibv_wc::wr_id));

/// The completion queues that one port's paths share on one NIC, so that a poll costs the same for any number of peers.
class Completions {
 public:
  /// A path's share.
  struct Seat {
    WorkId id;
    std::shared_ptr<CompletionQueue> queue;
  };

  Completions(Adapter& adapter, QueueFactory& factory) : adapter_(adapter), factory_(factory) {}

  /// Sets aside room for all that the path can have outstanding. An overrun would be fatal to the whole queue.
  Seat add(QueuePairPath& path, int entries);
  void remove(WorkId id);
  /// Has each poll ask the path whether it has failed, for as long as it is unsure.
  void watch(QueuePairPath& path);

  void progress(Arrivals* arrivals);
  void poll(Arrivals* arrivals);
  /// Waits a short while for this many signalled requests of a halted path, and returns whether they came. All that it
  /// finds is kept for the next poll.
  bool drain(WorkId id, size_t outstanding);
  /// Fails every path. Later ones get new queues.
  void fail(const char* cause);

 private:
  struct Queue {
    std::shared_ptr<CompletionQueue> queue;
    int room;
    size_t paths = 0;
    bool retired = false;
  };
  struct Place {
    QueuePairPath* path = nullptr;
    CompletionQueue* queue = nullptr;
    int entries = 0;
    uint32_t tenant = 0;
  };

  /// Returns whether there may be more.
  bool take_batch(Queue& queue, Arrivals* arrivals);
  void deliver(const ibv_wc& completion, Arrivals* arrivals);
  void deliver_backlog(Arrivals* arrivals);

  Adapter& adapter_;
  QueueFactory& factory_;
  std::vector<Queue> queues_;
  std::vector<Place> places_;
  std::deque<uint32_t> free_places_;
  std::vector<ibv_wc> backlog_;
  WorkList<QueuePairPath> watched_;
  bool broken_ = false;
};

}  // namespace braid::ib
