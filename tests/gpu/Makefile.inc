TESTS += tests/gpu/run
EXTRA_DIST += tests/gpu/run tests/gpu/cases.py tests/gpu/checks.py tests/gpu/fabrics.py tests/gpu/failover.py \
  tests/gpu/memory.py tests/gpu/networks.py tests/gpu/train.py tests/gpu/tuning.py tests/gpu/watching.py

if HAVE_NCCL
noinst_PROGRAMS += tests/gpu/verify-collectives
tests_gpu_verify_collectives_SOURCES = \
  tests/gpu/lifetimes.cpp tests/gpu/main.cpp tests/gpu/scenarios.h tests/gpu/traffic.cpp
tests_gpu_verify_collectives_CPPFLAGS = $(HARNESS_CPPFLAGS)
tests_gpu_verify_collectives_LDFLAGS = $(NCCL_RPATH)
tests_gpu_verify_collectives_LDADD = $(HARNESS_LIBS)

if HAVE_HWLOC
noinst_PROGRAMS += tests/gpu/verify-runtime
endif
tests_gpu_verify_runtime_SOURCES = tests/gpu/runtime.cpp
tests_gpu_verify_runtime_CPPFLAGS = $(AM_CPPFLAGS) $(NCCL_CPPFLAGS)
tests_gpu_verify_runtime_LDFLAGS = $(NCCL_RPATH)
tests_gpu_verify_runtime_LDADD = $(NODE_LIBS) $(NCCL_LIBS)

ONE_TABLE_VERSIONS = 6 7 8 9 10 11 12
ONE_TABLE_MODULES = $(ONE_TABLE_VERSIONS:%=tests/gpu/one-table-v%.so)
noinst_DATA = $(ONE_TABLE_MODULES) tests/gpu/profiler.so
CLEANFILES += $(noinst_DATA)
tests/gpu/profiler.so: tests/gpu/profiler.cpp include/braid/profiler.h
	$(AM_V_CXXLD)$(MKDIR_P) $(@D) && $(CXXCOMPILE) -fPIC -shared $(LDFLAGS) -o $@ $<
tests/gpu/one-table-v%.so: tests/gpu/one_table.cpp include/braid/nccl_net.h
	$(AM_V_CXXLD)$(MKDIR_P) $(@D) && $(CXXCOMPILE) -DTABLE_VERSION=$* -fPIC -shared $(LDFLAGS) -o $@ $< -ldl
endif
EXTRA_DIST += tests/gpu/one_table.cpp tests/gpu/profiler.cpp
