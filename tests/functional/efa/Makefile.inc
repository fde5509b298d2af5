# The installed plugin on libfabric's real efa provider, over the emulated device. `scripts/test efa` fetches that.
EFA_TESTS = tests/functional/efa/conformance.sh tests/functional/efa/surroundings.sh
EXTRA_DIST += $(EFA_TESTS) tests/functional/efa/common.bash tests/functional/efa/failures.sh tests/functional/efa/traffic.h

if HAVE_OFI
if HAVE_VERBS
TESTS += $(EFA_TESTS)
if HAVE_CHECK
TESTS += tests/functional/efa/failures.sh
check_PROGRAMS += tests/functional/efa/failures
endif
endif
endif

tests_functional_efa_failures_SOURCES = tests/functional/efa/aborts.cpp tests/functional/efa/device.h \
  tests/functional/efa/nic_faults.cpp tests/functional/efa/write_fence.cpp
tests_functional_efa_failures_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_efa_failures_LDFLAGS = -no-install
tests_functional_efa_failures_LDADD = $(PLUGIN_TEST_LIBS)
