#pragma once

#include <map>
#include <memory>
#include <mutex>

namespace braid {

/// Lets connections share the registration of a range. An entry lives only while one of them holds it, and with it the
/// memory, so none can go stale.
template <class Key, class Registration>
class Registrations {
 public:
  /// `make` returns a unique_ptr. It is called without the lock, as registering is slow.
  template <class Make>
  std::shared_ptr<Registration> share(const Key& key, Make make) {
    if (auto known = find(key)) return known;
    auto owned = make();
    std::shared_ptr<Registration> made(owned.release(), [this, key, end = owned.get_deleter()](Registration* last) {
      end(last);
      const std::lock_guard again(mutex_);
      if (const auto found = live_.find(key); found != live_.end() && found->second.expired()) live_.erase(found);
    });
    const std::lock_guard lock(mutex_);
    live_[key] = made;
    return made;
  }

 private:
  std::shared_ptr<Registration> find(const Key& key) {
    const std::lock_guard lock(mutex_);
    const auto found = live_.find(key);
    return found != live_.end() ? found->second.lock() : nullptr;
  }

  std::mutex mutex_;
  std::map<Key, std::weak_ptr<Registration>> live_;
};

}  // namespace braid
