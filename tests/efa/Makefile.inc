# The installed plugin on libfabric's real efa provider, over the emulated device. `scripts/test efa` fetches that.
EFA_TESTS = tests/efa/conformance.sh tests/efa/surroundings.sh
EXTRA_DIST += $(EFA_TESTS) tests/efa/common.bash tests/efa/failures.sh tests/efa/traffic.h

if HAVE_RDM
if HAVE_VERBS
TESTS += $(EFA_TESTS)
if HAVE_CHECK
TESTS += tests/efa/failures.sh
check_PROGRAMS += tests/efa/failures
endif
endif
endif

tests_efa_failures_SOURCES = tests/efa/aborts.cpp tests/efa/device.h tests/efa/nic_faults.cpp
tests_efa_failures_CPPFLAGS = $(TEST_CPPFLAGS)
tests_efa_failures_LDFLAGS = -no-install
tests_efa_failures_LDADD = $(PLUGIN_TEST_LIBS)
