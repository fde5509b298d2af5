// The lock, and what becomes of a call that breaks a rule.
#include <cstdio>
#include <cstdlib>

#include "standin/environment.h"
#include "standin/ofi/provider.h"

namespace braid::standin::ofi {
namespace {

struct Refusal {
  int error;
};

/// Null unless they are tolerated.
std::vector<std::string>* breaches = nullptr;

}  // namespace

std::mutex& big_lock() {
  static auto* const only = new std::mutex;
  return *only;
}

int attempt(const std::function<void()>& call) {
  const std::lock_guard lock(big_lock());
  try {
    call();
    return 0;
  } catch (const Refusal& refusal) {
    return -refusal.error;
  }
}

void refuse(int error) { throw Refusal{error}; }

void breach(const char* what) {
  if (breaches != nullptr) {
    breaches->emplace_back(what);
    return;
  }
  std::fprintf(stderr, "stand-in NIC: BREACH: %s\n", what);
  std::abort();
}

sim::Dice& dice() {
  static sim::Dice only(chosen_seed());
  return only;
}

void tolerate_breaches() {
  attempt([] { breaches = breaches != nullptr ? breaches : new std::vector<std::string>; });
}

std::vector<std::string> take_breaches() {
  std::vector<std::string> taken;
  attempt([&] { taken.swap(*breaches); });
  return taken;
}

}  // namespace braid::standin::ofi
