EXTRA_DIST += tests/drop_in/job_script.sh tests/drop_in/unsafe_backend.sh

if HAVE_OFI
TESTS += tests/drop_in/job_script.sh
endif
if HAVE_VERBS
TESTS += tests/drop_in/unsafe_backend.sh
endif
if HAVE_CHECK
check_PROGRAMS += tests/drop_in/parts.test
TESTS += tests/drop_in/parts.test
endif

tests_drop_in_parts_test_SOURCES = \
  tests/drop_in/aliases.cpp \
  tests/drop_in/environment.cpp \
  tests/drop_in/protocols.cpp
tests_drop_in_parts_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_drop_in_parts_test_LDADD = tests/libsuite.la src/base/libbase.la
