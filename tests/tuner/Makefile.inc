TUNER_SH_TESTS = tests/tuner/command.sh tests/tuner/sweep.sh
TESTS += $(TUNER_SH_TESTS)
EXTRA_DIST += $(TUNER_SH_TESTS) tests/standin/nccl_tests

if HAVE_CHECK
check_PROGRAMS += tests/tuner/tuner.test
TESTS += tests/tuner/tuner.test
endif
tests_tuner_tuner_test_SOURCES = \
  tests/tuner/communicator.h \
  tests/tuner/judge.cpp \
  tests/tuner/logs.cpp \
  tests/tuner/plugin.cpp \
  tests/tuner/properties.cpp \
  tests/tuner/rule_file.cpp
tests_tuner_tuner_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_tuner_tuner_test_LDADD = tests/libsuite.la src/cli/libtune.la src/tuner/librules.la src/base/libbase.la -ldl
