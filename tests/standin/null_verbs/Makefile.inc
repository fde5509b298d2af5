# What one message costs on verbs. bench/instructions.py uses the same library and driver.
if HAVE_VERBS
check_LTLIBRARIES += tests/standin/null_verbs/libibverbs.la
check_PROGRAMS += tests/standin/null_verbs/messages
TESTS += tests/standin/null_verbs/posts.sh
endif
EXTRA_DIST += tests/standin/null_verbs/posts.sh tests/standin/null_verbs/sysfs/ports/1/gid_attrs/types/0 \
  tests/standin/null_verbs/versions.map

tests_standin_null_verbs_libibverbs_la_SOURCES = \
  tests/standin/null_verbs/counts.h tests/standin/null_verbs/library.cpp
tests_standin_null_verbs_libibverbs_la_CPPFLAGS = $(TEST_CPPFLAGS) $(VERBS_CFLAGS)
tests_standin_null_verbs_libibverbs_la_LDFLAGS = $(TEST_MODULE_LINK) \
  -Wl,--version-script=$(srcdir)/tests/standin/null_verbs/versions.map

tests_standin_null_verbs_messages_SOURCES = tests/standin/null_verbs/driver.cpp
tests_standin_null_verbs_messages_CPPFLAGS = $(TEST_CPPFLAGS)
tests_standin_null_verbs_messages_LDADD = src/cli/libdriver.la src/base/libbase.la
