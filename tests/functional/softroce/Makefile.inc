# The installed plugin on the kernel's Soft-RoCE, in an emulated guest. That takes minutes, and far longer under a
# sanitizer, so boot.sh is not among TESTS: `scripts/test softroce` names it.
#
#   CK_RUN_CASE=name     runs one test of rails.cpp, and leaves out commands.sh
EXTRA_DIST += tests/functional/softroce/boot.sh tests/functional/softroce/commands.sh tests/functional/softroce/vm

if HAVE_VERBS
if HAVE_CHECK
check_PROGRAMS += tests/functional/softroce/rails.test
endif
endif

tests_functional_softroce_rails_test_SOURCES = tests/functional/softroce/rails.cpp
tests_functional_softroce_rails_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_softroce_rails_test_LDADD = $(PLUGIN_TEST_LIBS)
