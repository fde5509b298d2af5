# Tests run against an installation under stage/, so that they see what a user sees. The tester's own
# ~/.nccl.conf is kept out.
# The sanitizers of GCC 12 and 13 misread a loaded library's thread-local block if it lies 16 bytes into a page, and
# crash (google/sanitizers issue 1322). They need not intercept these blocks, which come from malloc.
SANITIZER_OPTIONS = intercept_tls_get_addr=0
TEST_PREFIX = $(abs_builddir)/stage$(prefix)
AM_TESTS_ENVIRONMENT = export TEST_PREFIX='$(TEST_PREFIX)' TEST_BUILDDIR='$(abs_builddir)' \
  TEST_SRCDIR='$(abs_srcdir)' TEST_SANITIZER='$(SANITIZER_FLAGS)' NCCL_CONF_FILE=/dev/null \
  LSAN_OPTIONS='$(SANITIZER_OPTIONS):suppressions=$(abs_srcdir)/tests/leaks.supp:print_suppressions=0' \
  TSAN_OPTIONS="$(SANITIZER_OPTIONS):$$TSAN_OPTIONS";
EXTRA_DIST += tests/.clang-tidy tests/leaks.supp
TEST_EXTENSIONS = .test .sh
TEST_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests $(CHECK_CFLAGS)
TEST_MODULE_LINK = $(MODULE_LINK) -rpath /nowhere

if HAVE_CHECK
check_LTLIBRARIES += tests/libsuite.la
tests_libsuite_la_SOURCES = tests/suite.cpp tests/suite.h
tests_libsuite_la_CPPFLAGS = $(TEST_CPPFLAGS)
tests_libsuite_la_LIBADD = $(CHECK_LIBS)
endif

check_DATA = stage.stamp
CLEANFILES += stage.stamp
stage.stamp: $(bin_PROGRAMS) $(lib_LTLIBRARIES) $(man_MANS) $(pkgconfig_DATA) $(completion_DATA) $(dist_examples_DATA) \
  $(dist_alerts_DATA)
	$(AM_V_GEN)$(MAKE) -s install DESTDIR='$(abs_builddir)/stage' >/dev/null 2>stage.log && touch $@
clean-local:
	rm -rf stage stage.log

.PHONY: list-tests list-test-programs
list-test-programs:
	@printf '%s\n' $(check_PROGRAMS)
list-tests:
	@printf '%s\n' $(TESTS)

include tests/unit/Makefile.inc
include tests/functional/host/Makefile.inc
include tests/functional/tuner/Makefile.inc
include tests/functional/plugin/Makefile.inc
include tests/fuzz/Makefile.inc
include tests/functional/failover/Makefile.inc
include tests/functional/tcp/Makefile.inc
include tests/functional/scale/Makefile.inc
include tests/functional/softroce/Makefile.inc
include tests/standin/Makefile.inc
include tests/standin/bus/Makefile.inc
include tests/standin/verbs/Makefile.inc
include tests/functional/verbs/Makefile.inc
include tests/standin/null_verbs/Makefile.inc
include tests/standin/track/Makefile.inc
include tests/standin/ofi/Makefile.inc
include tests/standin/efa/Makefile.inc
include tests/standin/cxi/Makefile.inc
include tests/standin/gpu/Makefile.inc
include tests/functional/machine/Makefile.inc
include tests/functional/drop_in/Makefile.inc
include tests/functional/ofi/Makefile.inc
include tests/functional/efa/Makefile.inc
include tests/functional/cxi/Makefile.inc
include tests/functional/doctor/Makefile.inc
include tests/functional/survey/Makefile.inc
include tests/functional/watching/Makefile.inc
include tests/functional/installed/Makefile.inc
include tests/functional/promises/Makefile.inc
include tests/gpu/Makefile.inc
