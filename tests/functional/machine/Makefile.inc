NODE_LIBS = src/host/libnode.la src/base/libbase.la

if HAVE_HWLOC
check_PROGRAMS += tests/functional/machine/describe-gpu
TESTS += tests/functional/machine/search.sh
if HAVE_CHECK
check_PROGRAMS += tests/functional/machine/machine.test tests/functional/machine/real-hip
TESTS += tests/functional/machine/machine.test
endif
endif
EXTRA_DIST += tests/functional/machine/search.sh

tests_functional_machine_machine_test_SOURCES = tests/functional/machine/board.h tests/functional/machine/gpu.cpp tests/functional/machine/topology.cpp
tests_functional_machine_machine_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_machine_machine_test_LDFLAGS = -export-dynamic
tests_functional_machine_machine_test_LDADD = tests/libsuite.la $(NODE_LIBS)
EXTRA_tests_functional_machine_machine_test_DEPENDENCIES = $(STANDIN_GPUS)

tests_functional_machine_describe_gpu_SOURCES = tests/functional/machine/describe_gpu.cpp
tests_functional_machine_describe_gpu_LDADD = $(NODE_LIBS)
EXTRA_tests_functional_machine_describe_gpu_DEPENDENCIES = $(STANDIN_GPUS)

tests_functional_machine_real_hip_SOURCES = tests/functional/machine/real_hip.cpp
tests_functional_machine_real_hip_CPPFLAGS = $(TEST_CPPFLAGS)
tests_functional_machine_real_hip_LDADD = tests/libsuite.la $(NODE_LIBS)
