#include "gin/signals.h"

#include <utility>

namespace braid::gin {

bool Signals::add(Window& window, uint64_t offset, uint64_t amount) {
  if (queue_.full()) return false;
  ++window.users;
  queue_.push({&window, reinterpret_cast<uint64_t*>(&window.memory[offset]), amount});
  return true;
}

bool Signals::step() {
  if (queue_.empty()) return false;
  const Signal& first = queue_.front();
  Bridge* bridge = first.window->bridge;
  if (bridge == nullptr) {
    std::atomic_ref(*first.word).fetch_add(first.amount, std::memory_order_release);
    pop();
    return true;
  }
  if (holding_ == nullptr) return read(*bridge);
  if (!bridge->signals_copied.over()) return false;
  if (!writing_) {
    write(*bridge);
    return true;
  }
  for (size_t i = 0; i < batch_; ++i) pop();
  end_turn();
  return true;
}

std::optional<size_t> Signals::earlier(size_t index) {
  for (size_t other = index; other-- > 0;)
    if (queue_[other].word == queue_[index].word) return other;
  return {};
}

// Another context of this process may add to the same word.
bool Signals::read(Bridge& bridge) {
  if (bridge.copier->turn().test_and_set(std::memory_order_acquire)) return false;
  holding_ = &bridge;
  for (; batch_ < std::min(queue_.size(), Bridge::kSignalBatch) && queue_[batch_].window->bridge == &bridge; ++batch_)
    if (!earlier(batch_))
      bridge.copier->copy(Copier::Queue::signals, &bridge.signal_values[batch_], queue_[batch_].word, sizeof(uint64_t));
  bridge.signals_copied.begin();
  return true;
}

void Signals::write(Bridge& bridge) {
  for (size_t i = 0; i < batch_; ++i) {
    uint64_t& value = bridge.signal_values[i];
    value = bridge.signal_values[earlier(i).value_or(i)] + queue_[i].amount;
    if (i + 1 == batch_ || queue_[i + 1].word != queue_[i].word)
      bridge.copier->copy(Copier::Queue::signals, queue_[i].word, &value, sizeof value);
  }
  bridge.signals_copied.begin();
  writing_ = true;
}

void Signals::end_turn() {
  if (holding_ != nullptr) std::exchange(holding_, nullptr)->copier->turn().clear(std::memory_order_release);
  batch_ = 0;
  writing_ = false;
}

void Signals::abandon() {
  queue_.clear();
  end_turn();
}

}  // namespace braid::gin
