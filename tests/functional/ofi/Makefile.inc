# The installed plugin on the stand-ins for Slingshot and EFA.
RDM_SCRIPT_TESTS = tests/functional/ofi/conformance.sh tests/functional/ofi/devices.sh
EXTRA_DIST += $(RDM_SCRIPT_TESTS)

if HAVE_OFI_STANDINS
TESTS += $(RDM_SCRIPT_TESTS)
if HAVE_CHECK
TESTS += tests/functional/ofi/rdm.test
check_PROGRAMS += tests/functional/ofi/rdm.test
endif
endif

tests_functional_ofi_rdm_test_SOURCES = tests/functional/ofi/failures.cpp tests/functional/ofi/gpu_memory.cpp tests/functional/ofi/host.h \
  tests/functional/ofi/one_sided.cpp tests/functional/ofi/setup.cpp tests/functional/ofi/slingshot.cpp tests/functional/ofi/slingshot.h
tests_functional_ofi_rdm_test_CPPFLAGS = $(TEST_CPPFLAGS) $(FABRIC_CFLAGS)
tests_functional_ofi_rdm_test_LDFLAGS = -no-install
tests_functional_ofi_rdm_test_LDADD = $(PLUGIN_TEST_LIBS) $(STANDIN_PROVIDER) $(FABRIC_LIBS)
EXTRA_tests_functional_ofi_rdm_test_DEPENDENCIES = $(STANDIN_PROVIDERS) $(STANDIN_GPUS) tests/standin/libcaller.la
