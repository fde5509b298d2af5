if HAVE_CHECK
TESTS += tests/functional/tcp/routes.test tests/functional/tcp/streams.test
check_PROGRAMS += tests/functional/tcp/routes.test tests/functional/tcp/streams.test
endif

tests_functional_tcp_routes_test_SOURCES = tests/functional/tcp/networks.cpp tests/functional/tcp/recipes.cpp \
  tests/functional/tcp/routes.cpp
tests_functional_tcp_routes_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_tcp_routes_test_LDADD = $(FAILOVER_TEST_LIBS)

tests_functional_tcp_streams_test_SOURCES = tests/functional/tcp/streams.cpp
tests_functional_tcp_streams_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_tcp_streams_test_LDADD = src/tcp/libtcp.la src/control/libcontrol.la $(CORE_TEST_LIBS)
