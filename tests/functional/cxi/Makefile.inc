# The installed plugin on libfabric's real cxi provider, over the emulated NIC of tests/standin/cxi.
EXTRA_DIST += tests/functional/cxi/common.bash tests/functional/cxi/conformance.sh tests/functional/cxi/cray_libfabric.sh tests/functional/cxi/failures.sh

if HAVE_OFI
TESTS += tests/functional/cxi/conformance.sh tests/functional/cxi/cray_libfabric.sh
if HAVE_CHECK
TESTS += tests/functional/cxi/failures.sh
if HAVE_CASSINI
check_PROGRAMS += tests/functional/cxi/provider
endif
endif
endif

tests_functional_cxi_provider_SOURCES = tests/functional/cxi/provider.cpp
tests_functional_cxi_provider_CPPFLAGS = $(TEST_CPPFLAGS) $(FABRIC_CFLAGS)
tests_functional_cxi_provider_LDFLAGS = -no-install
tests_functional_cxi_provider_LDADD = $(PLUGIN_TEST_LIBS) $(FABRIC_LIBS)
