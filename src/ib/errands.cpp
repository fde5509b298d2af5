#include "ib/errands.h"

#include <utility>

#include "base/thread.h"

namespace braid::ib {

Errands::Errands(const Settings& settings)
    : provider_locks_((settings.ionic_lock_free.empty() || settings.ionic_lock_free == "0") &&
                      *settings.mlx5_single_threaded == 0) {}

void Errands::run(std::function<void()> body, std::shared_ptr<void> kept) {
  Errand& errand = errands_.emplace_back();
  errand.kept = std::move(kept);
  errand.body = std::move(body);
  const auto carry_out = [&errand] {
    std::exchange(errand.body, nullptr)();
    errand.done = true;
  };
  try {
    errand.thread = start_thread("braid-errand", carry_out);
  } catch (const Error&) {
    carry_out();
  }
}

void Errands::discard(std::shared_ptr<void> thing) noexcept {
  if (thing) despite_no_memory([&] { discarded_.push_back(std::move(thing)); });
}

void Errands::tend() {
  errands_.remove_if([&](Errand& errand) {
    const bool over = errand.done || !errand.thread.joinable();
    if (over && errand.kept.use_count() == 1) discard(std::move(errand.kept));
    return over;
  });
  if (!provider_locks_) discarded_.clear();
  if (!discarded_.empty()) run([things = std::exchange(discarded_, {})] {});
}

}  // namespace braid::ib
