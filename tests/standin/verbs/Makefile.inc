# A software NIC with a verbs, an MRC and a shim face; see standin.h. A test that uses its controls adds
# $(STANDIN_NIC) to its LDADD and -no-install to its LDFLAGS.
STANDIN_NIC = tests/standin/verbs/libnic.la
STANDIN_FACES = \
  tests/standin/verbs/libmlx5.la \
  tests/standin/verbs/libmrc.la \
  tests/standin/verbs/libshim.la \
  tests/standin/verbs/libverbs.la

if HAVE_VERBS
check_LTLIBRARIES += $(STANDIN_NIC) $(STANDIN_FACES)
if HAVE_CHECK
TESTS += tests/standin/verbs/rules.test
check_PROGRAMS += tests/standin/verbs/rules.test
endif
endif

# They stay loaded, as a NIC outlives the programs that use it.
STANDIN_LINK = -shared -rpath /nowhere -Wl,-z,nodelete -Wl,-Bsymbolic-functions
STANDIN_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests

tests_standin_verbs_libnic_la_SOURCES = \
  tests/standin/gpu/pages.h \
  tests/standin/verbs/devices.cpp \
  tests/standin/verbs/memory.cpp \
  tests/standin/verbs/nic.cpp tests/standin/verbs/nic.h \
  tests/standin/verbs/queues.cpp \
  tests/standin/verbs/standin.h \
  tests/standin/verbs/transport.cpp
tests_standin_verbs_libnic_la_CPPFLAGS = $(STANDIN_CPPFLAGS)
tests_standin_verbs_libnic_la_CXXFLAGS = $(AM_CXXFLAGS) -fvisibility=default
tests_standin_verbs_libnic_la_LDFLAGS = $(STANDIN_LINK) -avoid-version
tests_standin_verbs_libnic_la_LIBADD = $(STANDIN_BUS) src/base/libbase.la -ldl

tests_standin_verbs_libverbs_la_SOURCES = tests/standin/verbs/verbs.cpp
tests_standin_verbs_libverbs_la_CPPFLAGS = $(STANDIN_CPPFLAGS)
tests_standin_verbs_libverbs_la_LDFLAGS = $(STANDIN_LINK) -module -avoid-version
tests_standin_verbs_libverbs_la_LIBADD = $(STANDIN_NIC) -ldl

tests_standin_verbs_libmlx5_la_SOURCES = tests/standin/verbs/mlx5.cpp
tests_standin_verbs_libmlx5_la_CPPFLAGS = $(STANDIN_CPPFLAGS)
tests_standin_verbs_libmlx5_la_LDFLAGS = $(STANDIN_LINK) -module -version-info 1
tests_standin_verbs_libmlx5_la_LIBADD = $(STANDIN_NIC)

tests_standin_verbs_libmrc_la_SOURCES = tests/standin/verbs/mrc.cpp
tests_standin_verbs_libmrc_la_CPPFLAGS = $(STANDIN_CPPFLAGS)
tests_standin_verbs_libmrc_la_LDFLAGS = $(STANDIN_LINK) -module -avoid-version
tests_standin_verbs_libmrc_la_LIBADD = $(STANDIN_NIC)

tests_standin_verbs_libshim_la_SOURCES = tests/standin/verbs/shim.cpp
tests_standin_verbs_libshim_la_LDFLAGS = $(STANDIN_LINK) -module -avoid-version
tests_standin_verbs_libshim_la_LIBADD = -ldl

tests_standin_verbs_rules_test_SOURCES = tests/standin/verbs/rules.cpp
tests_standin_verbs_rules_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_standin_verbs_rules_test_LDFLAGS = -no-install
tests_standin_verbs_rules_test_LDADD = tests/libsuite.la $(STANDIN_NIC) -ldl
EXTRA_tests_standin_verbs_rules_test_DEPENDENCIES = $(STANDIN_FACES)
