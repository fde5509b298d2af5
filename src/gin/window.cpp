#include "gin/window.h"

#include <algorithm>

namespace braid::gin {

Window& Windows::add(std::unique_ptr<Window> window) {
  window->id = last_ + 1;
  Window& added = *(open_[last_ + 1] = std::move(window));
  ++last_;
  return added;
}

std::unique_ptr<Window> Windows::remove(const Window* window) { return std::move(open_.extract(window->id).mapped()); }

bool Windows::has(const Window* window) const {
  return std::ranges::any_of(open_, [&](const auto& entry) { return entry.second.get() == window; });
}

bool Windows::used() const {
  return std::ranges::any_of(open_, [](const auto& entry) { return entry.second->users > 0; });
}

Window* Windows::find(Place place, uint64_t size, const Connection& asking) const {
  if (place.window > last_) return nullptr;
  const auto found = open_.find(place.window);
  if (found == open_.end())
    throw Error(Fault::usage,
                "{}: a transfer names window {}, which is deregistered; have all ranks finish before any deregisters",
                asking.name(), place.window);
  Window& window = *found->second;
  if (!window.holds(place.offset, size))
    throw Error(Fault::usage,
                "{}: {} bytes at offset {} lie outside window {}, of {} bytes; check the kernel's offsets",
                asking.name(), size, place.offset, place.window, window.memory.size());
  return &window;
}

}  // namespace braid::gin
