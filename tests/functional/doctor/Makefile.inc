# braid doctor on system trees that stand in for /sys, with the stand-in plugin, NICs and GPU runtimes.
DOCTOR_TESTS = tests/functional/doctor/hardware.sh tests/functional/doctor/loading.sh tests/functional/doctor/settings.sh
TESTS += $(DOCTOR_TESTS)
EXTRA_DIST += $(DOCTOR_TESTS) tests/functional/doctor/common.bash tests/functional/doctor/slingshot.sh tests/functional/doctor/verbs.sh

if HAVE_VERBS
TESTS += tests/functional/doctor/verbs.sh
endif
if HAVE_OFI_STANDINS
TESTS += tests/functional/doctor/slingshot.sh
endif

check_LTLIBRARIES += tests/functional/doctor/libodd.la
tests_functional_doctor_libodd_la_SOURCES = tests/functional/doctor/odd_plugin.cpp
tests_functional_doctor_libodd_la_LDFLAGS = $(TEST_MODULE_LINK)
