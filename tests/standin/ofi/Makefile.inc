# Providers for the real libfabric; see standin.h. A test that uses their controls adds $(STANDIN_PROVIDER) to its LDADD
# and -no-install to its LDFLAGS.
STANDIN_PROVIDER = tests/standin/ofi/libprovider.la
STANDIN_PROVIDERS = tests/standin/ofi/libcxi-fi.la tests/standin/ofi/libefa-fi.la

if HAVE_OFI_STANDINS
check_LTLIBRARIES += $(STANDIN_PROVIDER) $(STANDIN_PROVIDERS)
if HAVE_CHECK
TESTS += tests/standin/ofi/rules.test
check_PROGRAMS += tests/standin/ofi/rules.test
endif
endif

tests_standin_ofi_libprovider_la_SOURCES = \
  tests/standin/gpu/pages.h \
  tests/standin/ofi/breaches.cpp \
  tests/standin/ofi/calls.cpp \
  tests/standin/ofi/domain.cpp \
  tests/standin/ofi/endpoint.cpp tests/standin/ofi/endpoint.h \
  tests/standin/ofi/info.cpp \
  tests/standin/ofi/memory.cpp \
  tests/standin/ofi/nics.cpp \
  tests/standin/ofi/provider.h \
  tests/standin/ofi/standin.h \
  tests/standin/ofi/transfers.cpp \
  tests/standin/ofi/wire.cpp
tests_standin_ofi_libprovider_la_CPPFLAGS = $(STANDIN_CPPFLAGS) $(FABRIC_CFLAGS)
tests_standin_ofi_libprovider_la_CXXFLAGS = $(AM_CXXFLAGS) -fvisibility=default
tests_standin_ofi_libprovider_la_LDFLAGS = $(STANDIN_LINK) -avoid-version
tests_standin_ofi_libprovider_la_LIBADD = $(FABRIC_LIBS)

tests_standin_ofi_libcxi_fi_la_SOURCES = tests/standin/ofi/face.cpp
tests_standin_ofi_libcxi_fi_la_CPPFLAGS = $(STANDIN_CPPFLAGS) $(FABRIC_CFLAGS) -DSTANDIN_IS_CXI
tests_standin_ofi_libcxi_fi_la_LDFLAGS = $(STANDIN_LINK) -module -avoid-version
tests_standin_ofi_libcxi_fi_la_LIBADD = $(STANDIN_PROVIDER)

tests_standin_ofi_libefa_fi_la_SOURCES = tests/standin/ofi/face.cpp
tests_standin_ofi_libefa_fi_la_CPPFLAGS = $(STANDIN_CPPFLAGS) $(FABRIC_CFLAGS)
tests_standin_ofi_libefa_fi_la_LDFLAGS = $(STANDIN_LINK) -module -avoid-version
tests_standin_ofi_libefa_fi_la_LIBADD = $(STANDIN_PROVIDER)

tests_standin_ofi_rules_test_SOURCES = \
  tests/standin/ofi/cxi_rules.cpp \
  tests/standin/ofi/efa_rules.cpp \
  tests/standin/ofi/user.h
tests_standin_ofi_rules_test_CPPFLAGS = $(TEST_CPPFLAGS) $(FABRIC_CFLAGS)
tests_standin_ofi_rules_test_LDFLAGS = -no-install
tests_standin_ofi_rules_test_LDADD = tests/libsuite.la $(STANDIN_PROVIDER) $(FABRIC_LIBS)
EXTRA_tests_standin_ofi_rules_test_DEPENDENCIES = $(STANDIN_PROVIDERS)
