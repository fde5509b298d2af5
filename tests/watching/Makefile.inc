# Counters, traces and the profiler's events.
WATCHING_SH_TESTS = tests/watching/stats.sh tests/watching/trace.sh
EXTRA_DIST += $(WATCHING_SH_TESTS) tests/watching/job.bash tests/watching/format1

if HAVE_OFI
if HAVE_CHECK
TESTS += $(WATCHING_SH_TESTS) tests/watching/watching.test
check_PROGRAMS += tests/watching/stalling-job tests/watching/watching.test
endif
endif

tests_watching_stalling_job_SOURCES = tests/watching/stalling_job.cpp
tests_watching_stalling_job_CPPFLAGS = $(TEST_CPPFLAGS)
tests_watching_stalling_job_LDADD = tests/functional/libharness.la src/cli/libdriver.la src/base/libbase.la $(CHECK_LIBS)

tests_watching_watching_test_SOURCES = tests/watching/formats.cpp tests/watching/profiler.cpp
tests_watching_watching_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_watching_watching_test_LDADD = src/stats/libstats.la src/stats/libreaders.la $(PLUGIN_TEST_LIBS)
