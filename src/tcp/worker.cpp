#include "tcp/worker.h"

#include "base/thread.h"

namespace braid::ofi {
namespace {

constexpr int kRetryMilliseconds = 1;
/// Waiting is edge-triggered. Should the provider ever leave work with no edge to follow, this bounds the delay.
constexpr int kLongestSleepMilliseconds = 500;
constexpr size_t kUsualRefused = 1024;

}  // namespace

Worker::Worker(Duration spin) : spin_(spin) {
  refused_.reserve(kUsualRefused);
  thread_ = start_thread("braid-worker", [this] { run(); });
}

Worker::~Worker() {
  stopping_ = true;
  doorbell_.ring();
  thread_.join();
}

void Worker::attach(Channel& channel) {
  const std::lock_guard lock(lane_.lock());
  channels_.push_back(&channel);
}

void Worker::detach(Channel& channel) {
  const std::lock_guard lock(lane_.lock());
  std::erase(channels_, &channel);
}

void Worker::wake() {
  if (sleeping_ && sleeping_.exchange(false)) doorbell_.ring();
}

bool Worker::post_queued() {
  bool any = std::erase_if(refused_, [&](const Post& post) { return lane_.post(post); }) > 0;
  for (Channel* channel : channels_) {
    any |= channel->posts.drain([&](const Post& post) {
      if (!lane_.post(post)) refused_.push_back(post);
    });
  }
  return any;
}

bool Worker::work() {
  const std::unique_lock lock(lane_.lock(), std::try_to_lock);
  if (!lock) {
    sched_yield();
    return true;
  }
  bool any = post_queued();
  any |= lane_.poll();
  retrying_ = !refused_.empty();
  for (Channel* channel : channels_) retrying_ |= channel->inbox.retry();
  return any;
}

void Worker::run() noexcept {
  Time idle_since = read_clock();
  while (!stopping_) {
    const bool drowsy = read_clock() - idle_since > spin_;
    if (drowsy) sleeping_ = true;
    const bool worked = work();
    if (worked) {
      idle_since = read_clock();
    } else if (drowsy) {
      if (!poller_.wait(retrying_ ? kRetryMilliseconds : kLongestSleepMilliseconds).empty()) idle_since = read_clock();
    }
    if (drowsy) sleeping_ = false;
    // When ranks share cores, a thread with work must not wait for one that only polls.
    if (!worked && !drowsy) sched_yield();
  }
}

}  // namespace braid::ofi
