# The installed plugin on the stand-ins for Slingshot and EFA.
RDM_SCRIPT_TESTS = tests/ofi/conformance.sh tests/ofi/devices.sh
EXTRA_DIST += $(RDM_SCRIPT_TESTS)

if HAVE_OFI
if HAVE_HWLOC
TESTS += $(RDM_SCRIPT_TESTS)
if HAVE_CHECK
TESTS += tests/ofi/rdm.test
check_PROGRAMS += tests/ofi/rdm.test
endif
endif
endif

tests_ofi_rdm_test_SOURCES = tests/ofi/failures.cpp tests/ofi/gpu_memory.cpp tests/ofi/host.h \
  tests/ofi/one_sided.cpp tests/ofi/setup.cpp tests/ofi/slingshot.cpp tests/ofi/slingshot.h
tests_ofi_rdm_test_CPPFLAGS = $(TEST_CPPFLAGS) $(FABRIC_CFLAGS)
tests_ofi_rdm_test_LDFLAGS = -no-install
tests_ofi_rdm_test_LDADD = $(PLUGIN_TEST_LIBS) $(STANDIN_PROVIDER) $(FABRIC_LIBS)
EXTRA_tests_ofi_rdm_test_DEPENDENCIES = $(STANDIN_PROVIDERS) $(STANDIN_GPUS) tests/standin/libcaller.la
