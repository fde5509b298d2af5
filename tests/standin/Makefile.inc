check_LTLIBRARIES += tests/standin/libnccl-net-standin.la
tests_standin_libnccl_net_standin_la_SOURCES = \
  tests/standin/net/defect.h \
  tests/standin/net/setup.cpp tests/standin/net/setup.h \
  tests/standin/net/stream.cpp tests/standin/net/stream.h \
  tests/standin/net/tables.cpp
tests_standin_libnccl_net_standin_la_LDFLAGS = $(TEST_MODULE_LINK)
