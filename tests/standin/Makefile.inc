EXTRA_DIST += tests/standin/dma.h tests/standin/environment.h

check_LTLIBRARIES += tests/standin/libnccl-net-standin.la
tests_standin_libnccl_net_standin_la_SOURCES = \
  tests/standin/net/defect.h \
  tests/standin/net/setup.cpp tests/standin/net/setup.h \
  tests/standin/net/stream.cpp tests/standin/net/stream.h \
  tests/standin/net/tables.cpp
tests_standin_libnccl_net_standin_la_LDFLAGS = $(TEST_MODULE_LINK)

CLI_TESTS = \
  tests/functional/cli/bench.sh \
  tests/functional/cli/bench_hosts.sh \
  tests/functional/cli/check.sh \
  tests/functional/cli/check_defects.sh \
  tests/functional/cli/gpu_memory.sh \
  tests/functional/cli/usage.sh
TESTS += $(CLI_TESTS)
EXTRA_DIST += $(CLI_TESTS) tests/functional/harness/common.bash

check_LTLIBRARIES += tests/standin/libcaller.la
tests_standin_libcaller_la_SOURCES = tests/standin/caller.cpp
tests_standin_libcaller_la_LDFLAGS = $(TEST_MODULE_LINK)
