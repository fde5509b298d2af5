# The installed plugin between two network namespaces, with rails that are shaped and cut.
#
#   CK_RUN_CASE=name     runs one test
#   TEST_TRIAL=text      runs only the trials with this text in their names, and shows their logs
#   TEST_SEED=number     chooses other random cuts, and other traffic for the soak
#   TEST_BRIEF=1         runs one trial with each mover, and shorter outages
#   TEST_LONG_OUTAGE=1   adds an outage of 200 s
#   SOAK_SECONDS=number  sets the length of the soak
FAILOVER_TESTS = \
  tests/functional/failover/cuts.test \
  tests/functional/failover/deadlines.test \
  tests/functional/failover/soak.test \
  tests/functional/failover/surroundings.test

if HAVE_CHECK
TESTS += $(FAILOVER_TESTS)
check_PROGRAMS += $(FAILOVER_TESTS)
check_LTLIBRARIES += tests/functional/failover/libtestbed.la
endif

tests_functional_failover_libtestbed_la_SOURCES = \
  tests/functional/failover/harness/host.cpp tests/functional/failover/harness/host.h \
  tests/functional/failover/harness/job.cpp tests/functional/failover/harness/job.h \
  tests/functional/failover/harness/testbed.cpp tests/functional/failover/harness/testbed.h \
  tests/functional/failover/harness/trials.cpp tests/functional/failover/harness/trials.h \
  tests/functional/failover/harness/wiring.cpp tests/functional/failover/harness/wiring.h
tests_functional_failover_libtestbed_la_CPPFLAGS = $(TEST_CPPFLAGS)
FAILOVER_TEST_LIBS = tests/functional/failover/libtestbed.la $(PLUGIN_TEST_LIBS)

tests_functional_failover_cuts_test_SOURCES = tests/functional/failover/cuts.cpp
tests_functional_failover_cuts_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_failover_cuts_test_LDADD = $(FAILOVER_TEST_LIBS)

tests_functional_failover_deadlines_test_SOURCES = tests/functional/failover/deadlines.cpp
tests_functional_failover_deadlines_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_failover_deadlines_test_LDADD = $(FAILOVER_TEST_LIBS)

tests_functional_failover_soak_test_SOURCES = \
  tests/functional/failover/soak/churn.cpp tests/functional/failover/soak/churn.h \
  tests/functional/failover/soak/soak.cpp \
  tests/functional/failover/soak/talk.cpp tests/functional/failover/soak/talk.h
tests_functional_failover_soak_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_failover_soak_test_LDADD = $(FAILOVER_TEST_LIBS)

tests_functional_failover_surroundings_test_SOURCES = tests/functional/failover/last_messages.cpp tests/functional/failover/surroundings.cpp \
  tests/functional/failover/watching.cpp
tests_functional_failover_surroundings_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_failover_surroundings_test_LDADD = src/stats/libreaders.la $(FAILOVER_TEST_LIBS)
