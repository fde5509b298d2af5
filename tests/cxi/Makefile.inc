# The installed plugin on libfabric's real cxi provider, over the emulated NIC of tests/standin/cxi.
EXTRA_DIST += tests/cxi/common.bash tests/cxi/conformance.sh tests/cxi/cray_libfabric.sh tests/cxi/failures.sh

if HAVE_RDM
TESTS += tests/cxi/conformance.sh tests/cxi/cray_libfabric.sh
if HAVE_CHECK
TESTS += tests/cxi/failures.sh
if HAVE_CASSINI
check_PROGRAMS += tests/cxi/provider
endif
endif
endif

tests_cxi_provider_SOURCES = tests/cxi/provider.cpp
tests_cxi_provider_CPPFLAGS = $(TEST_CPPFLAGS) $(FABRIC_CFLAGS)
tests_cxi_provider_LDFLAGS = -no-install
tests_cxi_provider_LDADD = $(PLUGIN_TEST_LIBS) $(FABRIC_LIBS)
