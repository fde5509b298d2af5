#include "abi/caller.h"

#include "base/log.h"
#include "suite.h"

namespace braid::test {
namespace {

using abi::Caller;

int last_level = 0;

void note_level(int level, unsigned long /*flags*/, const char* /*file*/, int /*line*/, const char* /*format*/, ...) {
  last_level = level;
}

TEST(only_rccl_from_rocm_7_2_shifts_log_levels) {
  ck_assert(!(Caller{false, 22803, "libnccl.so.2.28.3"}.shifts_log_levels()));
  ck_assert(!(Caller{true, 22606, "librccl.so.1.0.70000"}.shifts_log_levels()));
  ck_assert(!(Caller{true, 22707, "librccl.so.1.0.70101"}.shifts_log_levels()));
  ck_assert((Caller{true, 22707, "librccl.so.1.0.70200"}.shifts_log_levels()));
  ck_assert((Caller{true, 0, "librccl.so"}.shifts_log_levels()));
}

TEST(releases_from_2_28_3_until_2_30_3_forget_the_plugin_name) {
  for (const int version : {22803, 22907}) ck_assert((Caller{false, version}.forgets_plugin_name()));
  for (const int version : {0, 22707, 23003}) ck_assert(!(Caller{false, version}.forgets_plugin_name()));
}

TEST(lines_reach_the_logger_at_the_caller_s_levels) {
  const Caller unknown = Caller::owning(note_level);
  ck_assert(!unknown.rccl && unknown.version == 0);
  abi::log_to(note_level, unknown);
  log::warn("a warning");
  ck_assert_int_eq(last_level, BRAID_NCCL_LOG_WARN);
  abi::log_to(note_level, Caller{true, 22803, "librccl.so.1"});
  log::info("a note");
  ck_assert_int_eq(last_level, BRAID_NCCL_LOG_INFO + 1);
}

}  // namespace
}  // namespace braid::test
