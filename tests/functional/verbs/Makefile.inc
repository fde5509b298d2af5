# The installed plugin on the stand-in NIC. The variables of tests/functional/failover apply.
EXTRA_DIST += tests/functional/verbs/devices.sh tests/functional/verbs/mrc_conformance.sh

if HAVE_VERBS
TESTS += tests/functional/verbs/devices.sh tests/functional/verbs/mrc_conformance.sh
if HAVE_CHECK
TESTS += tests/functional/verbs/rc.test tests/functional/verbs/mrc_failover.test
check_PROGRAMS += tests/functional/verbs/rc.test tests/functional/verbs/mrc_failover.test
endif
endif

tests_functional_verbs_rc_test_SOURCES = tests/functional/verbs/flush.cpp tests/functional/verbs/gpu_memory.cpp tests/functional/verbs/host.h tests/functional/verbs/paths.cpp \
  tests/functional/verbs/surroundings.cpp
tests_functional_verbs_rc_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_verbs_rc_test_LDFLAGS = -no-install
tests_functional_verbs_rc_test_LDADD = $(PLUGIN_TEST_LIBS) $(STANDIN_NIC)
EXTRA_tests_functional_verbs_rc_test_DEPENDENCIES = $(STANDIN_FACES) $(STANDIN_GPUS) tests/standin/libcaller.la

tests_functional_verbs_mrc_failover_test_SOURCES = tests/functional/verbs/mrc_failover.cpp
tests_functional_verbs_mrc_failover_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_verbs_mrc_failover_test_LDFLAGS = -no-install
tests_functional_verbs_mrc_failover_test_LDADD = $(FAILOVER_TEST_LIBS) $(STANDIN_NIC)
EXTRA_tests_functional_verbs_mrc_failover_test_DEPENDENCIES = $(STANDIN_FACES)
