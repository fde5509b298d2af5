#include "suite.h"

#include <cstdlib>

namespace braid::test {
namespace {

constexpr double kTimeoutSeconds = 300;  // Only a hang takes this long, even under a sanitizer.

Suite* suite() {
  static Suite* const all = suite_create("braid");
  return all;
}

}  // namespace

// One Check case for each test, so that CK_RUN_CASE=name runs just that one.
bool add(const TTest* test, int runs) noexcept {
  TCase* one = tcase_create(test->name);
  tcase_set_timeout(one, kTimeoutSeconds);
  tcase_add_loop_test(one, test, 0, runs);
  suite_add_tcase(suite(), one);
  return true;
}

}  // namespace braid::test

int main() {
  SRunner* runner = srunner_create(braid::test::suite());
  srunner_run_all(runner, CK_ENV);
  const bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
  srunner_free(runner);
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
