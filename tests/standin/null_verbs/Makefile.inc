# What messages cost on verbs. bench/instructions.py and bench/uplinks.py use the same library and drivers.
if HAVE_VERBS
check_LTLIBRARIES += tests/standin/null_verbs/libibverbs.la tests/standin/null_verbs/libnull-mlx5.la
check_PROGRAMS += tests/standin/null_verbs/messages tests/standin/null_verbs/rings tests/standin/null_verbs/wire.test
TESTS += tests/standin/null_verbs/posts.sh tests/standin/null_verbs/wire.test
endif
EXTRA_DIST += tests/standin/null_verbs/posts.sh tests/standin/null_verbs/sysfs/ports/1/gid_attrs/types/0 \
  tests/standin/null_verbs/versions.map

tests_standin_null_verbs_libibverbs_la_SOURCES = \
  tests/standin/null_verbs/counts.h tests/standin/null_verbs/library.cpp \
  tests/standin/null_verbs/wire.cpp tests/standin/null_verbs/wire.h
tests_standin_null_verbs_libibverbs_la_CPPFLAGS = $(TEST_CPPFLAGS) $(VERBS_CFLAGS)
tests_standin_null_verbs_libibverbs_la_LDFLAGS = $(TEST_MODULE_LINK) \
  -Wl,--version-script=$(srcdir)/tests/standin/null_verbs/versions.map

tests_standin_null_verbs_messages_SOURCES = tests/standin/null_verbs/driver.cpp tests/standin/null_verbs/user.h
tests_standin_null_verbs_messages_CPPFLAGS = $(TEST_CPPFLAGS)
tests_standin_null_verbs_messages_LDADD = src/cli/libdriver.la src/base/libbase.la

tests_standin_null_verbs_rings_SOURCES = tests/standin/null_verbs/rings.cpp
tests_standin_null_verbs_rings_CPPFLAGS = $(TEST_CPPFLAGS)
tests_standin_null_verbs_rings_LDADD = src/cli/libdriver.la src/base/libbase.la

tests_standin_null_verbs_libnull_mlx5_la_SOURCES = tests/standin/null_verbs/mlx5.cpp
tests_standin_null_verbs_libnull_mlx5_la_CPPFLAGS = $(TEST_CPPFLAGS) $(VERBS_CFLAGS)
tests_standin_null_verbs_libnull_mlx5_la_LDFLAGS = $(TEST_MODULE_LINK) -Wl,-soname,libmlx5.so.1

tests_standin_null_verbs_wire_test_SOURCES = tests/standin/null_verbs/wire.cpp tests/standin/null_verbs/wire_rules.cpp
tests_standin_null_verbs_wire_test_CPPFLAGS = $(TEST_CPPFLAGS) $(VERBS_CFLAGS)
tests_standin_null_verbs_wire_test_LDADD = tests/libsuite.la
