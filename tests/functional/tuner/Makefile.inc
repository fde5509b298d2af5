TUNER_SH_TESTS = tests/functional/tuner/command.sh tests/functional/tuner/sweep.sh
TESTS += $(TUNER_SH_TESTS)
EXTRA_DIST += $(TUNER_SH_TESTS) tests/standin/nccl_tests

if HAVE_CHECK
check_PROGRAMS += tests/functional/tuner/tuner.test
TESTS += tests/functional/tuner/tuner.test
endif
tests_functional_tuner_tuner_test_SOURCES = \
  tests/functional/tuner/builtin.cpp \
  tests/functional/tuner/communicator.h \
  tests/functional/tuner/judge.cpp \
  tests/functional/tuner/log_text.h \
  tests/functional/tuner/logs.cpp \
  tests/functional/tuner/plugin.cpp \
  tests/functional/tuner/prefixes.cpp \
  tests/functional/tuner/properties.cpp \
  tests/functional/tuner/rule_file.cpp \
  tests/functional/tuner/shape.cpp
tests_functional_tuner_tuner_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_tuner_tuner_test_LDADD = tests/libsuite.la src/cli/libtune.la src/tuner/librules.la src/base/libbase.la -ldl
EXTRA_tests_functional_tuner_tuner_test_DEPENDENCIES = tests/standin/libcaller.la
