# braid doctor on system trees that stand in for /sys, with the stand-in plugin, NICs and GPU runtimes.
DOCTOR_TESTS = tests/doctor/hardware.sh tests/doctor/loading.sh tests/doctor/settings.sh
TESTS += $(DOCTOR_TESTS)
EXTRA_DIST += $(DOCTOR_TESTS) tests/doctor/common.bash tests/doctor/slingshot.sh tests/doctor/verbs.sh

if HAVE_OFI
if HAVE_VERBS
TESTS += tests/doctor/verbs.sh
endif
if HAVE_HWLOC
TESTS += tests/doctor/slingshot.sh
endif
endif

check_LTLIBRARIES += tests/doctor/libodd.la
tests_doctor_libodd_la_SOURCES = tests/doctor/odd_plugin.cpp
tests_doctor_libodd_la_LDFLAGS = $(TEST_MODULE_LINK)
