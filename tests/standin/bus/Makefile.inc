# Real GPU memory for the emulated NICs; see bus.h.
STANDIN_BUS = tests/standin/bus/libbus.la
check_LTLIBRARIES += $(STANDIN_BUS)
EXTRA_DIST += tests/standin/bus/kernel.cu

tests_standin_bus_libbus_la_SOURCES = \
  tests/standin/bus/bus.cpp tests/standin/bus/bus.h \
  tests/standin/bus/lane.h \
  tests/standin/bus/shared.h \
  tests/standin/shared_memory.h
tests_standin_bus_libbus_la_CPPFLAGS = $(STANDIN_CPPFLAGS)
tests_standin_bus_libbus_la_LIBADD = -ldl

if HAVE_KERNELS
check_LTLIBRARIES += tests/standin/bus/libgdrapi.la
check_PROGRAMS += tests/standin/bus/gpu-bus
CLEANFILES += tests/standin/bus/kernel.o
endif

tests_standin_bus_libgdrapi_la_SOURCES = tests/standin/bus/gdrcopy.cpp
tests_standin_bus_libgdrapi_la_CPPFLAGS = $(STANDIN_CPPFLAGS)
tests_standin_bus_libgdrapi_la_LDFLAGS = $(STANDIN_LINK) -module -avoid-version
tests_standin_bus_libgdrapi_la_LIBADD = $(STANDIN_BUS)

tests_standin_bus_gpu_bus_SOURCES = tests/standin/bus/server.cpp
tests_standin_bus_gpu_bus_CPPFLAGS = $(STANDIN_CPPFLAGS) $(NCCL_CPPFLAGS)
tests_standin_bus_gpu_bus_LDFLAGS = $(NCCL_RPATH)
tests_standin_bus_gpu_bus_LDADD = tests/standin/bus/kernel.o $(NCCL_LIBS)

tests/standin/bus/kernel.o: tests/standin/bus/kernel.cu tests/standin/bus/lane.h
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) -std=c++20 -O2 -Xcompiler -fPIC $(NVCC_FLAGS) -I$(srcdir)/tests -c -o $@ $<
