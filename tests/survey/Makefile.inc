SURVEY_SH_TESTS = tests/survey/faults.sh tests/survey/layouts.sh tests/survey/usage.sh
TESTS += $(SURVEY_SH_TESTS)
EXTRA_DIST += $(SURVEY_SH_TESTS) tests/survey/cluster.bash tests/survey/login

if HAVE_CHECK
check_PROGRAMS += tests/survey/analysis.test
TESTS += tests/survey/analysis.test
endif
tests_survey_analysis_test_SOURCES = tests/survey/blame.cpp tests/survey/model.h tests/survey/reports.cpp
tests_survey_analysis_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_survey_analysis_test_LDADD = tests/libsuite.la src/cli/libsurvey.la src/base/libbase.la
