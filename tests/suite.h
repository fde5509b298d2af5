// Lets a test file declare its cases with TEST(name) { ... }; suite.cpp runs them all under Check.
#pragma once

#include <check.h>

// An obsolete macro, with the name of several of our functions.
#undef fail

namespace braid::test {

/// Adds a case. `runs` above 1 repeats it with `_i` counting from 0.
bool add(const TTest* test, int runs) noexcept;

}  // namespace braid::test

#define TEST_EACH(name, runs)                                                 \
  static void name(int _i);                                                   \
  static const TTest name##_case = {#name, name, __FILE__, __LINE__};         \
  static const bool name##_added = braid::test::add(&name##_case, int{runs}); \
  static void name([[maybe_unused]] int _i)

#define TEST(name) TEST_EACH(name, 1)
