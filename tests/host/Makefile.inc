HOST_TESTS = tests/host/info.sh tests/host/settings_page.sh
TESTS += $(HOST_TESTS)
EXTRA_DIST += $(HOST_TESTS)

if HAVE_CHECK
check_PROGRAMS += tests/host/host.test
TESTS += tests/host/host.test
tests_host_host_test_SOURCES = \
  src/abi/caller.cpp \
  tests/host/caller.cpp \
  tests/host/helpers.h \
  tests/host/machine.cpp \
  tests/host/nccl_conf.cpp \
  tests/host/nic_choice.cpp \
  tests/host/settings.cpp
tests_host_host_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_host_host_test_LDADD = tests/libsuite.la src/host/libconf.la src/host/libhost.la src/base/libbase.la -ldl
endif
