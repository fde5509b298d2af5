// A program of its own, because it replaces operator new.
#include <cstdlib>
#include <new>

#include "suite.h"
#include "unit/sim/pair.h"
#include "unit/sim/team.h"

namespace {
size_t core_allocations = 0;
}

// Out of line, or the compiler pairs malloc with delete and warns.
[[gnu::noinline]] void* operator new(size_t size) {
  core_allocations += braid::sim::Node::in_core();
  if (void* memory = std::malloc(size == 0 ? 1 : size)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

// A sanitizer's own version of this would not match the delete above.
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  core_allocations += braid::sim::Node::in_core();
  return std::malloc(size == 0 ? 1 : size);
}

namespace braid::sim {
namespace {

TEST_EACH(messages_cost_the_core_no_allocation, 2) {
  Pair pair({.mover = _i == 0 ? Mover::write : Mover::tagged, .nics = 2});
  Plan plan;
  for (int round = 0; round < 30; ++round) {
    plan.add({{0, 5000, 5000}, {1, 0, 10}, {2, 3000, 4000}, {3, 100, 100}});
    for (int i = 0; i < 50; ++i) plan.add({{0, 8, 8}});
  }
  const Stream& stream = pair.connect(std::move(plan));
  pair.run_until([&] { return stream.receiver().done() > 0; });
  ck_assert_msg(core_allocations > 0, "setting up allocates, so the count does not work");

  core_allocations = 0;
  pair.hazards.refuse_post = 20;
  ck_assert(pair.finish(stream));
  ck_assert_uint_eq(core_allocations, 0);
}

TEST_EACH(one_sided_transfers_cost_no_allocation, 2) {
  World world;
  for (int i = 0; i < 2; ++i) world.add_node({.nics = 2});
  Team team(world);
  const auto memory = team.add_window(8192, _i == 1);
  const auto round = [&] {
    for (int i = 0; i < 100; ++i) {
      team[0].put(1, memory[0]->at(8), memory[0]->at(8), 3000, memory[0]->at(0), 1);
      team[1].get(0, memory[1]->at(4096), memory[1]->at(4096), 3000);
    }
    team.finish();
  };
  round();
  core_allocations = 0;
  round();
  ck_assert_uint_eq(core_allocations, 0);
}

}  // namespace
}  // namespace braid::sim
