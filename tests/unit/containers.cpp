#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "base/fixed_queue.h"
#include "base/progress_lock.h"
#include "base/signal_list.h"
#include "base/work_list.h"
#include "suite.h"

namespace braid {
namespace {

TEST(fixed_queue_keeps_order_around_a_take_at_any_rotation) {
  FixedQueue<int, 4> queue;
  for (int rotation = 0; rotation < 5; ++rotation) {
    for (const int item : {1, 2, 3, 4}) queue.push(item);
    ck_assert(queue.full() && queue.front() == 1 && queue.back() == 4);
    ck_assert_int_eq(queue.take(queue.find([](int item) { return item > 2; })), 3);
    ck_assert_uint_eq(queue.find([](int item) { return item == 3; }), queue.size());
    queue.push(5);
    for (const int item : {1, 2, 4, 5}) ck_assert_int_eq(queue.pop(), item);
    ck_assert(queue.empty());
  }
}

struct Due;

struct Job : Signalled<Due> {
  std::atomic<int> given = 0;
  int seen = 0;
};

TEST(signal_list_loses_no_signal_from_other_threads) {
  constexpr int kRounds = 100'000;
  std::array<Job, 4> jobs;
  SignalList<Job, Due> list;
  const auto give = [&] {
    for (int i = 0; i < kRounds; ++i) {
      ++jobs[i % jobs.size()].given;
      list.signal(jobs[i % jobs.size()]);
    }
  };
  const auto take = [&] {
    for (list.gather(); !list.empty();) {
      Job& job = list.pop();
      job.seen = job.given;
    }
  };
  std::atomic<bool> done = false;
  std::thread taker([&] {
    while (!done) take();
  });
  std::thread other(give);
  give();
  other.join();
  done = true;
  taker.join();
  take();
  for (const Job& job : jobs) ck_assert_int_eq(job.seen, 2 * kRounds / static_cast<int>(jobs.size()));
}

TEST(data_calls_run_only_while_the_exclusive_holder_blocks) {
  ProgressLock lock;
  const auto data_call_runs = [&] {
    bool ran = false;
    std::thread([&] { ran = std::unique_lock(lock, std::try_to_lock).owns_lock(); }).join();
    return ran;
  };
  const auto set_up_runs = [&] {
    bool ran = false;
    std::thread([&] { ran = std::unique_lock(lock.exclusive, std::try_to_lock).owns_lock(); }).join();
    return ran;
  };
  {
    const std::lock_guard held(lock.exclusive);
    ck_assert(!data_call_runs());
    lock.unlocked([&] { ck_assert(data_call_runs() && !set_up_runs()); });
    ck_assert(!data_call_runs());
  }
  const std::unique_lock in_data_call(lock, std::try_to_lock);
  lock.unlocked([&] { ck_assert(in_data_call.owns_lock() && !data_call_runs()); });
}

struct Item : Listed<> {
  explicit Item(int number) : id(number) {}
  int id;
};

std::vector<int> contents(WorkList<Item>& list) {
  std::vector<int> ids;
  list.visit([&](const Item& item) {
    ids.push_back(item.id);
    return true;
  });
  return ids;
}

TEST(work_list_holds_each_item_once_in_order_of_arrival) {
  std::array items{Item(0), Item(1), Item(2)};
  WorkList<Item> list;
  for (const int i : {2, 0, 2, 1}) list.add(items[i]);
  ck_assert((contents(list) == std::vector{2, 0, 1}));
  list.rotate();
  ck_assert((contents(list) == std::vector{0, 1, 2}));
  WorkList<Item>::remove(items[1]);
  WorkList<Item>::remove(items[1]);
  ck_assert((contents(list) == std::vector{0, 2}));
}

TEST(item_that_is_removed_or_destroyed_during_a_visit_is_not_visited) {
  Item first(0);
  Item second(1);
  std::optional<Item> third(2);
  WorkList<Item> list;
  for (Item* item : {&first, &second, &*third}) list.add(*item);
  list.visit([&](const Item& item) {
    ck_assert_int_eq(item.id, 0);
    WorkList<Item>::remove(second);
    third.reset();
    return true;
  });
  ck_assert((contents(list) == std::vector{0}));
}

TEST(item_woken_during_its_own_visit_stays_for_the_next) {
  Item item(0);
  WorkList<Item> list;
  list.add(item);
  int visits = 0;
  list.visit([&](Item& visited) {
    ++visits;
    list.add(visited);
    return false;
  });
  ck_assert(visits == 1 && !list.empty());
  list.visit([](const Item&) { return false; });
  ck_assert(list.empty());
}

}  // namespace
}  // namespace braid
