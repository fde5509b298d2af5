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
    std::unique_lock lock(mutex_);
    if (const auto found = live_.find(key); found != live_.end())
      if (auto known = found->second.lock()) return known;
    lock.unlock();
    auto owned = make();
    std::shared_ptr<Registration> made(owned.release(), [this, key, end = owned.get_deleter()](Registration* last) {
      end(last);
      const std::lock_guard again(mutex_);
      if (const auto found = live_.find(key); found != live_.end() && found->second.expired()) live_.erase(found);
    });
    lock.lock();
    live_[key] = made;
    lock.unlock();
    return made;
  }

 private:
  std::mutex mutex_;
  std::map<Key, std::weak_ptr<Registration>> live_;
};

}  // namespace braid
