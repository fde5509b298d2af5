#pragma once

#include <bit>
#include <deque>
#include <list>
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
  uint32_t generation : 12;  ///< Tells a path from those that had its place before.
};
static_assert(sizeof(WorkId) == sizeof(ibv_wc::wr_id));

/// The completion queues that one transport's paths share on one NIC. There are few, and the data path polls only
/// those that are expected to have something, so its cost is the same for any number of peers.
class Completions {
 public:
  class Queue {
   public:
    Queue(std::shared_ptr<CompletionQueue> made, int size) : queue(std::move(made)), room_(size) {}
    void expect() { polls_due_ = kPollsWhenExpected; }

    std::shared_ptr<CompletionQueue> queue;

   private:
    friend class Completions;
    static constexpr uint32_t kPollsWhenExpected = 32;

    int room_;
    size_t paths_ = 0;
    uint32_t polls_due_ = 0;
    bool retired_ = false;
  };

  /// A path's share. The queue lasts until `remove`.
  struct Share {
    WorkId id;
    Queue* queue;
  };

  Completions(Adapter& adapter, QueueFactory& factory, ProgressLock& lock)
      : adapter_(adapter), factory_(factory), lock_(lock) {}

  /// Sets aside room for all that the path can have outstanding. An overrun would be fatal to the whole queue.
  Share add(QueuePairPath& path, int entries);
  void remove(WorkId id);
  /// Has `maintain` ask the path whether it has failed, for as long as it is unsure.
  void watch(QueuePairPath& path);

  void progress(Arrivals* arrivals);
  void poll(Arrivals* arrivals);
  /// Returns whether a path is still connecting.
  bool maintain();
  /// Waits a short while for the signalled requests of a halted path, and returns whether all came. All that it finds
  /// is kept for the next poll. Data calls may run meanwhile, and lower `outstanding`.
  bool drain(WorkId id, const size_t& outstanding, Time deadline);
  /// Fails every path. Later ones get new queues.
  void fail(const char* cause);

 private:
  struct Place {
    QueuePairPath* path = nullptr;
    Queue* queue = nullptr;
    int entries = 0;
    uint32_t generation = 0;
    size_t in_backlog = 0;  ///< Of its signalled requests.
  };

  /// Returns whether there may be more.
  bool take_batch(Queue& queue, Arrivals* arrivals);
  /// Null if the path is gone.
  Place* place_of(WorkId id);
  void deliver_backlog(Arrivals* arrivals);

  Adapter& adapter_;
  QueueFactory& factory_;
  ProgressLock& lock_;
  std::list<Queue> queues_;
  std::vector<Place> places_;
  std::deque<uint32_t> free_places_;
  std::vector<ibv_wc> backlog_;
  size_t backlog_delivered_ = 0;
  WorkList<QueuePairPath> watched_;
  uint32_t polls_ = 0;
  bool broken_ = false;
};

}  // namespace braid::ib
