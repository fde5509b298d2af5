#include "ib/completions.h"

#include <algorithm>
#include <thread>

#include "ib/queue_pair_path.h"

namespace braid::ib {
namespace {

constexpr int kBatch = 16;
/// Each further queue is four times the last, so that there are never many to poll. NICs add an entry and
/// round up to a power of two, so one less is asked for.
constexpr int kFirstEntries = 4096;
constexpr size_t kMostGrowths = 4;
/// The data path polls a queue from which nothing is expected once in this many times.
constexpr uint32_t kRarely = 16;
constexpr size_t kMostPlaces = 1 << 18;
constexpr uint32_t kGenerations = 1 << 12;

}  // namespace

Completions::Share Completions::add(QueuePairPath& path, int entries) {
  auto queue =
      std::ranges::find_if(queues_, [&](const Queue& each) { return !each.retired_ && each.room_ >= entries; });
  if (queue == queues_.end()) {
    const auto in_use = static_cast<size_t>(std::ranges::count(queues_, false, &Queue::retired_));
    const int size = std::min((kFirstEntries << 2 * std::min(in_use, kMostGrowths)) - 1, adapter_.limits().max_cqe);
    std::shared_ptr<CompletionQueue> made = lock_.unlocked([&] {
      const std::lock_guard lock(adapter_.making);
      auto owned = factory_.make_queue(std::max(size, entries));
      if (!owned) throw_errno("make a completion queue", adapter_.where());
      return owned;
    });
    queue = queues_.emplace(queue, std::move(made), size);
  }
  if (free_places_.empty()) {
    if (places_.size() == kMostPlaces)
      throw Error(Fault::system, "{} has {} queue pairs, which is the limit; lower BRAID_PATHS", adapter_.where(),
                  kMostPlaces);
    places_.emplace_back();
    free_places_.push_back(places_.size() - 1);
  }
  const uint32_t number = free_places_.front();
  free_places_.pop_front();
  const Place& place = places_[number] = {&path, &*queue, entries, places_[number].generation};
  queue->room_ -= entries;
  ++queue->paths_;
  return {{.place = number, .generation = place.generation}, &*queue};
}

void Completions::remove(WorkId id) {
  Place& place = places_[id.place];
  place.queue->room_ += place.entries;
  --place.queue->paths_;
  place = {.generation = (place.generation + 1) % kGenerations};
  despite_no_memory([&] { free_places_.push_back(id.place); });
}

void Completions::watch(QueuePairPath& path) { watched_.add(path); }

Completions::Place* Completions::place_of(WorkId id) {
  Place& place = places_[id.place];
  return place.generation == id.generation ? &place : nullptr;
}

void Completions::deliver_backlog(Arrivals* arrivals) {
  while (backlog_delivered_ < backlog_.size()) {
    const ibv_wc completion = backlog_[backlog_delivered_++];
    const auto id = std::bit_cast<WorkId>(completion.wr_id);
    if (Place* place = place_of(id)) {
      place->in_backlog -= id.kind != WorkId::unsignalled ? 1 : 0;
      place->path->on_completion(id, completion, arrivals);
    }
    lock_.pause();
  }
  backlog_.clear();
  backlog_delivered_ = 0;
}

bool Completions::take_batch(Queue& queue, Arrivals* arrivals) {
  std::array<ibv_wc, kBatch> batch;
  const int count = queue.queue->poll(batch);
  if (count == 0) return false;
  broken_ |= count < 0 && !queue.retired_;
  queue.expect();
  for (int i = 0; i < count; ++i) {
    const auto id = std::bit_cast<WorkId>(batch[i].wr_id);
    if (const Place* place = place_of(id)) place->path->on_completion(id, batch[i], arrivals);
  }
  return count == kBatch;
}

void Completions::progress(Arrivals* arrivals) {
  if (!backlog_.empty()) deliver_backlog(arrivals);
  if (queues_.size() == 1) {
    take_batch(queues_.front(), arrivals);
    return;
  }
  const bool all = ++polls_ % kRarely == 0;
  for (Queue& queue : queues_) {
    if (queue.polls_due_ == 0 && !all) continue;
    queue.polls_due_ -= queue.polls_due_ > 0 ? 1 : 0;
    take_batch(queue, arrivals);
  }
}

void Completions::poll(Arrivals* arrivals) {
  deliver_backlog(arrivals);
  for (Queue& queue : queues_)
    while (take_batch(queue, arrivals)) lock_.pause();
}

bool Completions::maintain() {
  if (std::exchange(broken_, false)) fail("a completion queue broke");
  watched_.visit([&](QueuePairPath& path) {
    lock_.pause();
    return path.check();
  });
  std::erase_if(queues_, [](const Queue& queue) { return queue.retired_ && queue.paths_ == 0; });
  return !watched_.empty();
}

bool Completions::drain(WorkId id, const size_t& outstanding, Time deadline) {
  const Place& mine = places_[id.place];
  for (; mine.in_backlog < outstanding; lock_.pause()) {
    std::array<ibv_wc, kBatch> batch;
    const int count = mine.queue->queue->poll(batch);
    if (count < 0 || (count == 0 && read_clock() > deadline)) return false;
    backlog_.insert(backlog_.end(), batch.begin(), batch.begin() + count);
    for (const ibv_wc& completion : std::span(batch).first(count)) {
      const auto other = std::bit_cast<WorkId>(completion.wr_id);
      if (Place* place = place_of(other); place != nullptr && other.kind != WorkId::unsignalled) ++place->in_backlog;
    }
    if (count == 0) lock_.unlocked([] { std::this_thread::yield(); });
  }
  return true;
}

void Completions::fail(const char* cause) {
  for (Queue& queue : queues_) queue.retired_ = true;
  for (const Place& place : places_) {
    if (place.path != nullptr) place.path->fail(cause);
    lock_.pause();
  }
}

}  // namespace braid::ib
