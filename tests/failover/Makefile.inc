# The installed plugin between two network namespaces, with rails that are shaped and cut.
#
#   CK_RUN_CASE=name     runs one test
#   TEST_TRIAL=text      runs only the trials with this text in their names, and shows their logs
#   TEST_SEED=number     chooses other random cuts, and other traffic for the soak
#   TEST_BRIEF=1         runs one trial with each mover, and shorter outages
#   TEST_LONG_OUTAGE=1   adds an outage of 200 s
#   SOAK_SECONDS=number  sets the length of the soak
FAILOVER_TESTS = \
  tests/failover/cuts.test \
  tests/failover/deadlines.test \
  tests/failover/soak.test \
  tests/failover/surroundings.test

if HAVE_OFI
if HAVE_CHECK
TESTS += $(FAILOVER_TESTS)
check_PROGRAMS += $(FAILOVER_TESTS)
check_LTLIBRARIES += tests/failover/libtestbed.la
endif
endif

tests_failover_libtestbed_la_SOURCES = \
  tests/failover/harness/host.cpp tests/failover/harness/host.h \
  tests/failover/harness/job.cpp tests/failover/harness/job.h \
  tests/failover/harness/testbed.cpp tests/failover/harness/testbed.h \
  tests/failover/harness/trials.cpp tests/failover/harness/trials.h \
  tests/failover/harness/wiring.cpp tests/failover/harness/wiring.h
tests_failover_libtestbed_la_CPPFLAGS = $(TEST_CPPFLAGS)
FAILOVER_TEST_LIBS = tests/failover/libtestbed.la $(PLUGIN_TEST_LIBS)

tests_failover_cuts_test_SOURCES = tests/failover/cuts.cpp
tests_failover_cuts_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_failover_cuts_test_LDADD = $(FAILOVER_TEST_LIBS)

tests_failover_deadlines_test_SOURCES = tests/failover/deadlines.cpp
tests_failover_deadlines_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_failover_deadlines_test_LDADD = $(FAILOVER_TEST_LIBS)

tests_failover_soak_test_SOURCES = \
  tests/failover/soak/churn.cpp tests/failover/soak/churn.h \
  tests/failover/soak/heap.cpp tests/failover/soak/heap.h \
  tests/failover/soak/soak.cpp \
  tests/failover/soak/talk.cpp tests/failover/soak/talk.h
tests_failover_soak_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_failover_soak_test_LDADD = $(FAILOVER_TEST_LIBS)

tests_failover_surroundings_test_SOURCES = tests/failover/last_messages.cpp tests/failover/surroundings.cpp \
  tests/failover/watching.cpp
tests_failover_surroundings_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_failover_surroundings_test_LDADD = src/stats/libreaders.la $(FAILOVER_TEST_LIBS)
