# The installed plugin, on libfabric's TCP provider.
PLUGIN_SH_TESTS = \
  tests/functional/bad_settings.sh \
  tests/functional/conformance.sh \
  tests/functional/library.sh
PLUGIN_CHECK_TESTS = \
  tests/functional/aborts.test \
  tests/functional/allocations.test \
  tests/functional/bad_peers.test \
  tests/functional/exhaustion.test \
  tests/functional/footprint.test \
  tests/functional/joined.test
EXTRA_DIST += $(PLUGIN_SH_TESTS)

if HAVE_OFI
TESTS += $(PLUGIN_SH_TESTS)
if HAVE_CHECK
TESTS += $(PLUGIN_CHECK_TESTS)
check_PROGRAMS += $(PLUGIN_CHECK_TESTS)
check_LTLIBRARIES += tests/functional/libharness.la
endif
endif

tests_functional_libharness_la_SOURCES = \
  tests/functional/harness/bystanders.cpp tests/functional/harness/bystanders.h \
  tests/functional/harness/link.h \
  tests/functional/harness/rank.cpp tests/functional/harness/rank.h \
  tests/functional/harness/stream.cpp tests/functional/harness/stream.h
tests_functional_libharness_la_CPPFLAGS = $(TEST_CPPFLAGS)
PLUGIN_TEST_LIBS = tests/functional/libharness.la tests/libsuite.la src/cli/libdriver.la src/base/libbase.la

tests_functional_aborts_test_SOURCES = tests/functional/aborts.cpp tests/functional/finalizing.cpp
EXTRA_tests_functional_aborts_test_DEPENDENCIES = tests/standin/libcaller.la
tests_functional_aborts_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_aborts_test_LDADD = $(PLUGIN_TEST_LIBS)

tests_functional_allocations_test_SOURCES = tests/functional/allocations.cpp
tests_functional_allocations_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_allocations_test_LDADD = $(PLUGIN_TEST_LIBS)

tests_functional_bad_peers_test_SOURCES = tests/functional/bad_peers.cpp tests/functional/other_rules.cpp
tests_functional_bad_peers_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_bad_peers_test_LDADD = src/core/libcore.la $(PLUGIN_TEST_LIBS)

tests_functional_exhaustion_test_SOURCES = tests/functional/exhaustion.cpp tests/functional/scarcity.cpp \
  tests/functional/scarcity.h
tests_functional_exhaustion_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_exhaustion_test_LDADD = $(PLUGIN_TEST_LIBS)

tests_functional_footprint_test_SOURCES = tests/functional/footprint.cpp
tests_functional_footprint_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_footprint_test_LDADD = $(PLUGIN_TEST_LIBS)

tests_functional_joined_test_SOURCES = tests/functional/joined.cpp
tests_functional_joined_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_joined_test_LDADD = $(PLUGIN_TEST_LIBS)
