#include <thread>
#include <vector>

#include "base/fixed_queue.h"
#include "base/handoff_queue.h"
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

TEST(handoff_queue_is_bounded_and_ordered_across_its_wrap) {
  HandoffQueue<int, 4> queue(UINT64_MAX - 5);
  for (int round = 0; round < 3; ++round) {
    for (const int item : {1, 2, 3, 4}) ck_assert(queue.push(item));
    ck_assert(!queue.push(5));
    std::vector<int> got;
    ck_assert(queue.drain([&](int item) { got.push_back(item); }));
    ck_assert(!queue.drain([&](int item) { got.push_back(item); }));
    ck_assert((got == std::vector{1, 2, 3, 4}));
  }
}

TEST(handoff_queue_loses_nothing_between_two_threads) {
  constexpr int kItems = 20'000;
  HandoffQueue<int, 256> queue(UINT64_MAX - kItems / 2);
  std::thread producer([&] {
    for (int item = 0; item < kItems; ++item)
      while (!queue.push(item)) std::this_thread::yield();
  });
  int next = 0;
  int wrong = 0;
  while (next < kItems)
    if (!queue.drain([&](int item) { wrong += item != next++; })) std::this_thread::yield();
  producer.join();
  ck_assert_int_eq(wrong, 0);
}

struct Item : Listed {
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
  list.remove(items[1]);
  list.remove(items[1]);
  ck_assert((contents(list) == std::vector{0, 2}));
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
