# Counters, traces and the profiler's events.
WATCHING_SH_TESTS = tests/functional/watching/stats.sh tests/functional/watching/trace.sh \
  tests/functional/watching/outages.sh tests/functional/watching/why.sh
EXTRA_DIST += $(WATCHING_SH_TESTS) tests/functional/watching/job.bash tests/functional/watching/format1 \
  tests/functional/watching/format2 \
  tests/functional/watching/alerts.py tests/functional/watching/cluster.py tests/functional/watching/launchers.py \
  tests/functional/watching/model.py tests/functional/watching/outages.py tests/functional/watching/simulated.py \
  tests/functional/watching/verdicts.py

if HAVE_CHECK
TESTS += $(WATCHING_SH_TESTS) tests/functional/watching/watching.test
check_PROGRAMS += tests/functional/watching/ring-job tests/functional/watching/stalling-job \
  tests/functional/watching/watching.test
endif

tests_functional_watching_ring_job_SOURCES = tests/functional/watching/ring_job.cpp
tests_functional_watching_ring_job_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_watching_ring_job_LDADD = $(tests_functional_watching_stalling_job_LDADD)

tests_functional_watching_stalling_job_SOURCES = tests/functional/watching/stalling_job.cpp
tests_functional_watching_stalling_job_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_watching_stalling_job_LDADD = tests/functional/harness/libharness.la src/cli/libdriver.la src/base/libbase.la $(CHECK_LIBS)

tests_functional_watching_watching_test_SOURCES = tests/functional/watching/formats.cpp tests/functional/watching/profiler.cpp
tests_functional_watching_watching_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_watching_watching_test_LDADD = src/stats/libstats.la src/stats/libreaders.la $(PLUGIN_TEST_LIBS)
