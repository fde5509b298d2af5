# The counts of bench/many-peers. Times belong to bench/scale.py.
if HAVE_CHECK
TESTS += tests/functional/scale/peers.test
check_PROGRAMS += tests/functional/scale/peers.test
endif

tests_functional_scale_peers_test_SOURCES = tests/functional/scale/peers.cpp
tests_functional_scale_peers_test_CPPFLAGS = $(TEST_CPPFLAGS) -I$(srcdir)/bench
tests_functional_scale_peers_test_LDADD = bench/libscale.la $(PLUGIN_TEST_LIBS)
