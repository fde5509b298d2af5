#pragma once

#include <map>

#include "gin/bridge.h"

namespace braid::gin {

/// This rank's part of a symmetric registration.
struct Window {
  /// After a failure this waits for the GPU, so keep it out of the context's lock.
  ~Window() {
    if (bridge != nullptr && users > 0) bridge->copier->settle();
  }

  bool holds(uint64_t offset, uint64_t size) const { return size <= memory.size() && offset <= memory.size() - size; }
  /// For a window whose signals change only through it. Call it before the window is used.
  void remember_signals() {
    if (bridge != nullptr) signals.resize(memory.size() / sizeof(uint64_t));
  }

  WindowId id = 0;
  std::span<std::byte> memory;
  Bridge* bridge = nullptr;  ///< Null for host memory.
  // The NIC's registrations, or else the stages that stand in for them.
  std::unique_ptr<Region> source;
  std::unique_ptr<Region> target;
  Stage* outgoing = nullptr;
  Stage* incoming = nullptr;
  size_t users = 0;  ///< Transfers and signals that may still touch it.
  /// If they are remembered, the value of each word that has been used as a signal.
  std::vector<std::optional<uint64_t>> signals;
};

/// The windows of one group.
class Windows {
 public:
  Window& add(std::unique_ptr<Window> window);
  std::unique_ptr<Window> remove(const Window* window);
  bool has(const Window* window) const;
  bool used() const;
  /// Returns null if this rank has yet to register it. Throws, naming the connection, if the bytes are in no window.
  Window* find(Place place, uint64_t size, const Connection& asking) const;

 private:
  std::map<WindowId, std::unique_ptr<Window>> open_;
  WindowId last_ = 0;
};

}  // namespace braid::gin
