# The installed plugin, on TCP.
PLUGIN_SH_TESTS = \
  tests/functional/plugin/bad_settings.sh \
  tests/functional/plugin/conformance.sh \
  tests/functional/plugin/library.sh
PLUGIN_CHECK_TESTS = \
  tests/functional/plugin/aborts.test \
  tests/functional/plugin/allocations.test \
  tests/functional/plugin/bad_peers.test \
  tests/functional/plugin/exhaustion.test \
  tests/functional/plugin/footprint.test \
  tests/functional/plugin/joined.test
EXTRA_DIST += $(PLUGIN_SH_TESTS)

TESTS += $(PLUGIN_SH_TESTS)
if HAVE_CHECK
TESTS += $(PLUGIN_CHECK_TESTS)
check_PROGRAMS += $(PLUGIN_CHECK_TESTS)
check_LTLIBRARIES += tests/functional/harness/libharness.la
endif

tests_functional_harness_libharness_la_SOURCES = \
  tests/functional/harness/abort_in_turn.h \
  tests/functional/harness/bystanders.cpp tests/functional/harness/bystanders.h \
  tests/functional/harness/link.h \
  tests/functional/harness/rank.cpp tests/functional/harness/rank.h \
  tests/functional/harness/stream.cpp tests/functional/harness/stream.h
tests_functional_harness_libharness_la_CPPFLAGS = $(TEST_CPPFLAGS)
PLUGIN_TEST_LIBS = tests/functional/harness/libharness.la tests/libsuite.la src/cli/libdriver.la src/base/libbase.la

tests_functional_plugin_aborts_test_SOURCES = tests/functional/plugin/aborts.cpp tests/functional/plugin/finalizing.cpp
EXTRA_tests_functional_plugin_aborts_test_DEPENDENCIES = tests/standin/libcaller.la
tests_functional_plugin_aborts_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_plugin_aborts_test_LDADD = $(PLUGIN_TEST_LIBS)

tests_functional_plugin_allocations_test_SOURCES = tests/functional/plugin/allocations.cpp
tests_functional_plugin_allocations_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_plugin_allocations_test_LDADD = $(PLUGIN_TEST_LIBS)

tests_functional_plugin_bad_peers_test_SOURCES = tests/functional/plugin/bad_peers.cpp tests/functional/plugin/other_rules.cpp
tests_functional_plugin_bad_peers_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_plugin_bad_peers_test_LDADD = src/core/libcore.la $(PLUGIN_TEST_LIBS)

tests_functional_plugin_exhaustion_test_SOURCES = tests/functional/plugin/exhaustion.cpp tests/functional/plugin/scarcity.cpp \
  tests/functional/plugin/scarcity.h
tests_functional_plugin_exhaustion_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_plugin_exhaustion_test_LDADD = $(PLUGIN_TEST_LIBS)

tests_functional_plugin_footprint_test_SOURCES = tests/functional/plugin/footprint.cpp
tests_functional_plugin_footprint_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_plugin_footprint_test_LDADD = $(PLUGIN_TEST_LIBS)

tests_functional_plugin_joined_test_SOURCES = tests/functional/plugin/joined.cpp
tests_functional_plugin_joined_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_plugin_joined_test_LDADD = $(PLUGIN_TEST_LIBS)
