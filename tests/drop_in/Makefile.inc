if HAVE_CHECK
check_PROGRAMS += tests/drop_in/parts.test
TESTS += tests/drop_in/parts.test
endif
tests_drop_in_parts_test_SOURCES = \
  tests/drop_in/environment.cpp
tests_drop_in_parts_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_drop_in_parts_test_LDADD = tests/libsuite.la src/base/libbase.la
