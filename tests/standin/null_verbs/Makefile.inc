# What one small message costs on verbs. bench/instructions.py uses the same library and driver.
if HAVE_VERBS
check_LTLIBRARIES += tests/standin/null_verbs/libnull-verbs.la
check_PROGRAMS += tests/standin/null_verbs/small-messages
TESTS += tests/standin/null_verbs/posts.sh
endif
EXTRA_DIST += tests/standin/null_verbs/posts.sh

tests_standin_null_verbs_libnull_verbs_la_SOURCES = \
  tests/standin/null_verbs/counts.h tests/standin/null_verbs/library.cpp
tests_standin_null_verbs_libnull_verbs_la_CPPFLAGS = $(TEST_CPPFLAGS) $(VERBS_CFLAGS)
tests_standin_null_verbs_libnull_verbs_la_LDFLAGS = $(TEST_MODULE_LINK)

tests_standin_null_verbs_small_messages_SOURCES = tests/standin/null_verbs/driver.cpp
tests_standin_null_verbs_small_messages_CPPFLAGS = $(TEST_CPPFLAGS)
tests_standin_null_verbs_small_messages_LDADD = src/cli/libdriver.la src/base/libbase.la
