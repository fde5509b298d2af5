HOST_TESTS = tests/functional/host/info.sh tests/functional/host/settings_page.sh
TESTS += $(HOST_TESTS)
EXTRA_DIST += $(HOST_TESTS)

if HAVE_CHECK
check_PROGRAMS += tests/functional/host/host.test
TESTS += tests/functional/host/host.test
tests_functional_host_host_test_SOURCES = \
  src/abi/caller.cpp \
  tests/functional/host/caller.cpp \
  tests/functional/host/helpers.h \
  tests/functional/host/machine.cpp \
  tests/functional/host/nccl_conf.cpp \
  tests/functional/host/nic_choice.cpp \
  tests/functional/host/settings.cpp
tests_functional_host_host_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_host_host_test_LDADD = tests/libsuite.la src/host/libconf.la src/host/libhost.la src/base/libbase.la -ldl
endif
