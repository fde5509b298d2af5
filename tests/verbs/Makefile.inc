# The installed plugin on the stand-in NIC. The variables of tests/failover apply.
EXTRA_DIST += tests/verbs/devices.sh tests/verbs/mrc_conformance.sh

if HAVE_VERBS
TESTS += tests/verbs/devices.sh tests/verbs/mrc_conformance.sh
if HAVE_CHECK
TESTS += tests/verbs/rc.test tests/verbs/mrc_failover.test
check_PROGRAMS += tests/verbs/rc.test tests/verbs/mrc_failover.test
endif
endif

tests_verbs_rc_test_SOURCES = tests/verbs/flush.cpp tests/verbs/gpu_memory.cpp tests/verbs/host.h tests/verbs/paths.cpp \
  tests/verbs/surroundings.cpp
tests_verbs_rc_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_verbs_rc_test_LDFLAGS = -no-install
tests_verbs_rc_test_LDADD = $(PLUGIN_TEST_LIBS) $(STANDIN_NIC)
EXTRA_tests_verbs_rc_test_DEPENDENCIES = $(STANDIN_FACES) $(STANDIN_GPUS) tests/standin/libcaller.la

tests_verbs_mrc_failover_test_SOURCES = tests/verbs/mrc_failover.cpp
tests_verbs_mrc_failover_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_verbs_mrc_failover_test_LDFLAGS = -no-install
tests_verbs_mrc_failover_test_LDADD = $(FAILOVER_TEST_LIBS) $(STANDIN_NIC)
EXTRA_tests_verbs_mrc_failover_test_DEPENDENCIES = $(STANDIN_FACES)
