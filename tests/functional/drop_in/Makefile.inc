EXTRA_DIST += tests/functional/drop_in/job_script.sh tests/functional/drop_in/unsafe_backend.sh

TESTS += tests/functional/drop_in/job_script.sh
if HAVE_VERBS
TESTS += tests/functional/drop_in/unsafe_backend.sh
endif
if HAVE_CHECK
check_PROGRAMS += tests/functional/drop_in/parts.test
TESTS += tests/functional/drop_in/parts.test
endif

tests_functional_drop_in_parts_test_SOURCES = \
  tests/functional/drop_in/aliases.cpp \
  tests/functional/drop_in/environment.cpp \
  tests/functional/drop_in/protocols.cpp
tests_functional_drop_in_parts_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_drop_in_parts_test_LDADD = tests/libsuite.la src/base/libbase.la
