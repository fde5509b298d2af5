// Exporting a variable while other threads read the environment.
#include "base/environment.h"

#include <atomic>
#include <cstdlib>
#include <thread>
#include <vector>

#include "suite.h"

namespace braid {
namespace {

TEST(export_never_replaces_a_value_even_an_empty_one) {
  setenv("TEST_EMPTY", "", 1);
  ck_assert(!export_default("TEST_EMPTY", "1") && export_default("TEST_EMP", "2") && !export_default("TEST_EMP", "3"));
  ck_assert_str_eq(std::getenv("TEST_EMPTY"), "");
  ck_assert_str_eq(std::getenv("TEST_EMP"), "2");
}

TEST(export_over_replaces_the_value_and_nothing_else) {
  setenv("TEST_ONE", "1", 1);
  setenv("TEST_ONE_MORE", "2", 1);
  Environment wanted = read_environment();
  wanted["TEST_ONE"] = "3";
  export_over("TEST_ONE", "3");
  ck_assert(read_environment() == wanted && variable("TEST_ONE") == "3");
}

// A reader that is stopped in the middle of getenv holds just this.
TEST(export_leaves_the_array_that_a_reader_is_in) {
  setenv("TEST_FIRST", "1", 1);
  char** const held = environ;
  std::vector<char*> before;
  for (char** entry = held; *entry != nullptr; ++entry) before.push_back(*entry);
  for (int i = 0; i < 200; ++i) export_default(("TEST_" + std::to_string(i)).c_str(), "1");
  ck_assert(std::equal(before.begin(), before.end(), held) && held[before.size()] == nullptr);
}

TEST(exports_from_several_threads_all_arrive) {
  const size_t before = read_environment().size();
  std::atomic<int> set = 0;
  const auto export_all = [&] {
    for (int i = 0; i < 300; ++i) set += export_default(("TEST_" + std::to_string(i)).c_str(), "1") ? 1 : 0;
  };
  std::thread other(export_all);
  export_all();
  other.join();
  ck_assert(set == 300 && read_environment().size() == before + 300);
}

}  // namespace
}  // namespace braid
