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
constexpr size_t kMostGrowths = 2;
constexpr size_t kMostPlaces = 1 << 18;
constexpr uint32_t kTenants = 1 << 12;
/// A NIC flushes in microseconds. If it does not, destroying the queue pair is proof enough.
constexpr Duration kLongestDrain = std::chrono::milliseconds(50);

}  // namespace

Completions::Seat Completions::add(QueuePairPath& path, int entries) {
  auto queue = std::ranges::find_if(queues_, [&](const Queue& each) { return !each.retired && each.room >= entries; });
  if (queue == queues_.end()) {
    const int size =
        std::min((kFirstEntries << 2 * std::min(queues_.size(), kMostGrowths)) - 1, adapter_.limits().max_cqe);
    const std::lock_guard lock(adapter_.making);
    std::shared_ptr<CompletionQueue> made = factory_.make_queue(std::max(size, entries));
    if (!made) throw_errno("make a completion queue", adapter_.where());
    queue = queues_.insert(queue, {std::move(made), size});
  }
  if (free_places_.empty()) {
    if (places_.size() == kMostPlaces)
      throw Error(Fault::system, "{} has {} queue pairs, which is the limit; lower BRAID_PATHS", adapter_.where(),
                  kMostPlaces);
    free_places_.push_back(places_.size());
    places_.emplace_back();
  }
  const uint32_t number = free_places_.front();
  free_places_.pop_front();
  Place& place = places_[number] = {&path, queue->queue.get(), entries, places_[number].tenant};
  queue->room -= entries;
  ++queue->paths;
  return {{.place = number, .tenant = place.tenant}, queue->queue};
}

void Completions::remove(WorkId id) {
  Place& place = places_[id.place];
  watched_.remove(*place.path);
  const auto queue = std::ranges::find_if(queues_, [&](const Queue& each) { return each.queue.get() == place.queue; });
  queue->room += place.entries;
  --queue->paths;
  place = {.tenant = (place.tenant + 1) % kTenants};
  despite_no_memory([&] { free_places_.push_back(id.place); });
}

void Completions::watch(QueuePairPath& path) { watched_.add(path); }

void Completions::deliver(const ibv_wc& completion, Arrivals* arrivals) {
  const auto id = std::bit_cast<WorkId>(completion.wr_id);
  if (const Place& place = places_[id.place]; place.tenant == id.tenant)
    place.path->on_completion(id, completion, arrivals);
}

void Completions::deliver_backlog(Arrivals* arrivals) {
  for (const ibv_wc& completion : backlog_) deliver(completion, arrivals);
  backlog_.clear();
}

bool Completions::take_batch(Queue& queue, Arrivals* arrivals) {
  std::array<ibv_wc, kBatch> batch;
  const int count = queue.queue->poll(batch);
  broken_ |= count < 0 && !queue.retired;
  for (int i = 0; i < count; ++i) deliver(batch[i], arrivals);
  return count == kBatch;
}

void Completions::progress(Arrivals* arrivals) {
  if (!backlog_.empty()) deliver_backlog(arrivals);
  for (Queue& queue : queues_) take_batch(queue, arrivals);
}

void Completions::poll(Arrivals* arrivals) {
  deliver_backlog(arrivals);
  for (Queue& queue : queues_)
    while (take_batch(queue, arrivals)) continue;
  if (std::exchange(broken_, false)) fail("a completion queue broke");
  watched_.visit([](QueuePairPath& path) { return path.check(); });
  std::erase_if(queues_, [](const Queue& queue) { return queue.retired && queue.paths == 0; });
}

bool Completions::drain(WorkId id, size_t outstanding) {
  CompletionQueue& queue = *places_[id.place].queue;
  const Time deadline = read_clock() + kLongestDrain;
  for (size_t seen = 0;;) {
    for (; seen < backlog_.size(); ++seen) {
      const auto other = std::bit_cast<WorkId>(backlog_[seen].wr_id);
      const bool counts = other.place == id.place && other.tenant == id.tenant && other.kind != WorkId::unsignalled;
      if (counts && --outstanding == 0) return true;
    }
    std::array<ibv_wc, kBatch> batch;
    const int count = queue.poll(batch);
    if (count < 0 || (count == 0 && read_clock() > deadline)) return false;
    backlog_.insert(backlog_.end(), batch.begin(), batch.begin() + count);
    if (count == 0) std::this_thread::yield();
  }
}

void Completions::fail(const char* cause) {
  for (Queue& queue : queues_) queue.retired = true;
  for (const Place& place : places_)
    if (place.path != nullptr) place.path->fail(cause);
}

}  // namespace braid::ib
