NODE_LIBS = src/host/libnode.la src/base/libbase.la

if HAVE_HWLOC
check_PROGRAMS += tests/machine/describe-gpu
TESTS += tests/machine/search.sh
if HAVE_CHECK
check_PROGRAMS += tests/machine/machine.test tests/machine/real-hip
TESTS += tests/machine/machine.test
endif
endif
EXTRA_DIST += tests/machine/search.sh

tests_machine_machine_test_SOURCES = tests/machine/board.h tests/machine/gpu.cpp tests/machine/topology.cpp
tests_machine_machine_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_machine_machine_test_LDFLAGS = -export-dynamic
tests_machine_machine_test_LDADD = tests/libsuite.la $(NODE_LIBS)
EXTRA_tests_machine_machine_test_DEPENDENCIES = $(STANDIN_GPUS)

tests_machine_describe_gpu_SOURCES = tests/machine/describe_gpu.cpp
tests_machine_describe_gpu_LDADD = $(NODE_LIBS)
EXTRA_tests_machine_describe_gpu_DEPENDENCIES = $(STANDIN_GPUS)

tests_machine_real_hip_SOURCES = tests/machine/real_hip.cpp
tests_machine_real_hip_CPPFLAGS = $(TEST_CPPFLAGS)
tests_machine_real_hip_LDADD = tests/libsuite.la $(NODE_LIBS)
