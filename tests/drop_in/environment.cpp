#include "base/environment.h"

#include <unistd.h>

#include <atomic>
#include <thread>
#include <vector>

#include "host/helpers.h"

namespace braid::test {
namespace {

constexpr int kVariables = 200;

std::string numbered(int number) { return formatted("EXPORTED_{}", number); }

TEST(export_leaves_a_set_variable_alone) {
  setenv("EXPORTED_EMPTY", "", 1);
  ck_assert(!export_default("EXPORTED_EMPTY", "ours"));
  ck_assert(export_default("EXPORTED", "a=b"));
  ck_assert(!export_default("EXPORTED", "second"));
  ck_assert_str_eq(std::getenv("EXPORTED_EMPTY"), "");
  ck_assert_str_eq(std::getenv("EXPORTED"), "a=b");
}

TEST(libc_can_still_change_the_environment) {
  clearenv();
  ck_assert(export_default("FIRST", "1") && export_default("SECOND", "2"));
  unsetenv("FIRST");
  setenv("THIRD", "3", 1);
  ck_assert((read_environment() == Environment{{"SECOND", "2"}, {"THIRD", "3"}}));
}

TEST(reader_that_is_held_up_finds_its_array_unchanged) {
  setenv("OWNED_BY_LIBC", "1", 1);  // Moves the array to the heap, where setenv would free it.
  char** const held = environ;
  std::vector<char*> before{*held};
  while (before.back() != nullptr) before.push_back(held[before.size()]);
  for (int i = 0; i < kVariables; ++i) ck_assert(export_default(numbered(i).c_str(), "1"));
  ck_assert(std::equal(before.begin(), before.end(), held));
}

TEST(racing_exports_set_each_variable_once_under_readers) {
  setenv("STEADY", "1", 1);
  std::atomic<bool> over = false;
  std::atomic<int> misses = 0;
  std::atomic<int> wins = 0;
  const auto read = [&](auto finds) {
    while (!over) misses += finds() ? 0 : 1;
  };
  const auto write = [&] {
    for (int i = 0; i < kVariables; ++i) wins += export_default(numbered(i).c_str(), "1") ? 1 : 0;
  };
  std::thread getter(read, [] { return std::getenv("STEADY") != nullptr; });
  std::thread walker(read, [] { return read_environment().contains("STEADY"); });
  std::thread rival(write);
  write();
  rival.join();
  over = true;
  getter.join();
  walker.join();
  ck_assert_int_eq(misses, 0);
  ck_assert_int_eq(wins, kVariables);
  for (int i = 0; i < kVariables; ++i) ck_assert_ptr_nonnull(std::getenv(numbered(i).c_str()));
}

}  // namespace
}  // namespace braid::test
