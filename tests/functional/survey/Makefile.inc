SURVEY_SH_TESTS = tests/functional/survey/faults.sh tests/functional/survey/launchers.sh \
  tests/functional/survey/layouts.sh tests/functional/survey/qualify.sh tests/functional/survey/usage.sh
TESTS += $(SURVEY_SH_TESTS)
EXTRA_DIST += $(SURVEY_SH_TESTS) tests/functional/survey/cluster.bash tests/functional/survey/login

if HAVE_CHECK
check_PROGRAMS += tests/functional/survey/analysis.test
TESTS += tests/functional/survey/analysis.test
endif
tests_functional_survey_analysis_test_SOURCES = tests/functional/survey/blame.cpp tests/functional/survey/model.h tests/functional/survey/reports.cpp
tests_functional_survey_analysis_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_survey_analysis_test_LDADD = tests/libsuite.la src/cli/libsurvey.la src/base/libbase.la
