#include "unit/sim/plan.h"

#include <algorithm>

namespace braid::sim {
namespace {

size_t random_size(Dice& dice, size_t eager_bytes, size_t chunk_bytes) {
  if (dice.below(400) == 0) return kMaxChunks * kLineBytes + dice.below(4 * kLineBytes) - 2 * kLineBytes;
  return dice.one_of({0, dice.between(1, 64), dice.between(0, eager_bytes), eager_bytes + dice.below(2),
                      chunk_bytes * dice.between(1, 3), eager_bytes + dice.between(1, 6 * chunk_bytes)});
}

Plan::Message with_room(Dice& dice, int tag, size_t size) {
  return {tag, size, dice.chance(50) ? size : size + dice.between(1, 600)};
}

/// Sends the messages from `first` on in a random order that keeps each tag's own.
void mix_sends(Plan& plan, size_t first, Dice& dice) {
  const std::span order = std::span(plan.send_order).subspan(first);
  dice.shuffle(order);
  for (size_t i = 0; i < order.size(); ++i)
    for (size_t j = i + 1; j < order.size(); ++j)
      if (order[j] < order[i] && plan.messages[order[i]].tag == plan.messages[order[j]].tag)
        std::swap(order[i], order[j]);
}

}  // namespace

Plan& Plan::add(const std::vector<Message>& group) {
  for (const Message& message : group) {
    send_order.push_back(messages.size());
    messages.push_back(message);
  }
  starts.push_back(messages.size());
  return *this;
}

Plan Plan::uniform(size_t count, size_t size) {
  Plan plan;
  for (size_t i = 0; i < count; ++i) plan.add({{0, size, size}});
  return plan;
}

Plan Plan::random(Dice& dice, size_t eager_bytes, size_t chunk_bytes) {
  // One above a limit, so that posts are refused too.
  Plan plan{.send_window = dice.one_of({1, 8, 32, kMaxSends + 1}),
            .receive_window = dice.one_of({1, 4, kMaxReceives, kMaxReceives + 1})};
  const size_t tags = dice.one_of({1, 2, kMaxGroup});
  const size_t widest = dice.one_of({1, 3, kMaxGroup});
  for (size_t bursts = dice.one_of({1, 4, 12, 40}); bursts > 0; --bursts) {
    if (dice.chance(6)) {
      // Long enough to turn grants off.
      const int tag = static_cast<int>(dice.below(tags));
      for (size_t left = dice.between(30, 45); left > 0; --left)
        plan.add({with_room(dice, tag, dice.between(0, std::min<size_t>(eager_bytes, 64)))});
      continue;
    }
    const size_t first = plan.messages.size();
    for (size_t receives = std::min(dice.between(1, 2), plan.receive_window); receives > 0; --receives) {
      std::vector<Message> group(dice.between(1, widest));
      for (Message& message : group) {
        const int tag = static_cast<int>(dice.below(tags));
        message = with_room(dice, tag, random_size(dice, eager_bytes, chunk_bytes));
      }
      plan.add(group);
    }
    mix_sends(plan, first, dice);
  }
  return plan;
}

}  // namespace braid::sim
