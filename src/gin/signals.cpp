#include "gin/signals.h"

#include <utility>

namespace braid::gin {

bool Signals::add(Window& window, uint64_t offset, uint64_t amount) {
  if (queue_.full()) return false;
  ++window.users;
  queue_.push({&window, reinterpret_cast<uint64_t*>(&window.memory[offset]), amount,
               window.signals.empty() ? nullptr : &window.signals[offset / sizeof(uint64_t)]});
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
  if (batch_ == 0) return begin_batch(*bridge);
  if (!bridge->signals_copied.over()) return false;
  if (!writing_) {
    write(*bridge);
    return true;
  }
  for (size_t i = 0; i < batch_; ++i) pop();
  end_batch();
  return true;
}

std::optional<size_t> Signals::earlier(size_t index) {
  for (size_t other = index; other-- > 0;)
    if (queue_[other].word == queue_[index].word) return other;
  return {};
}

bool Signals::begin_batch(Bridge& bridge) {
  // Another context of this process may add to the same word, unless that is remembered.
  const bool shared = queue_.front().remembered == nullptr;
  if (shared && bridge.copier->turn().test_and_set(std::memory_order_acquire)) return false;
  if (shared) holding_ = &bridge;
  bool reading = false;
  for (; batch_ < std::min(queue_.size(), Bridge::kSignalBatch); ++batch_) {
    const Signal& signal = queue_[batch_];
    if (signal.window->bridge != &bridge || (!shared && signal.remembered == nullptr)) break;
    if (earlier(batch_)) continue;
    uint64_t& value = bridge.signal_values[batch_];
    if (const auto known = signal.remembered != nullptr ? *signal.remembered : std::nullopt) {
      value = *known;
    } else {
      bridge.copier->copy(Copier::Queue::signals, &value, signal.word, sizeof value);
      reading = true;
    }
  }
  if (reading)
    bridge.signals_copied.begin();
  else
    write(bridge);
  return true;
}

void Signals::write(Bridge& bridge) {
  for (size_t i = 0; i < batch_; ++i) {
    uint64_t& value = bridge.signal_values[i];
    value = bridge.signal_values[earlier(i).value_or(i)] + queue_[i].amount;
    if (queue_[i].remembered != nullptr) *queue_[i].remembered = value;
    if (i + 1 == batch_ || queue_[i + 1].word != queue_[i].word)
      bridge.copier->copy(Copier::Queue::signals, queue_[i].word, &value, sizeof value);
  }
  bridge.signals_copied.begin();
  writing_ = true;
}

void Signals::end_batch() {
  if (holding_ != nullptr) std::exchange(holding_, nullptr)->copier->turn().clear(std::memory_order_release);
  batch_ = 0;
  writing_ = false;
}

void Signals::abandon() {
  queue_.clear();
  end_batch();
}

}  // namespace braid::gin
