EXTRA_DIST += bench/compare.py bench/fsdp.py bench/instructions.py bench/isolate.sh bench/launch.py bench/mps.py bench/own_sysfs.sh \
  bench/overhead.py bench/plot.py bench/rails.py bench/report.py bench/scale.py bench/softroce.py bench/transports.py \
  bench/harness/exchange.cu bench/null_verbs.py bench/tuned.py bench/uneven.py bench/uplinks.py
EXTRA_DIST += bench/efa_host.xml bench/emulated.py bench/race.py

check_PROGRAMS += bench/time-decisions
bench_time_decisions_SOURCES = bench/time_decisions.cpp
bench_time_decisions_LDADD = src/base/libbase.la -ldl

# The functional tests link it too.
check_LTLIBRARIES += bench/libscale.la
bench_libscale_la_SOURCES = \
  bench/scale/job.cpp bench/scale/job.h \
  bench/scale/link.h \
  bench/scale/lock_probe.cpp bench/scale/lock_probe.h \
  bench/scale/usage.cpp bench/scale/usage.h
bench_libscale_la_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/bench

if !BORROWS_COMMAND
check_PROGRAMS += bench/many-peers
endif
bench_many_peers_SOURCES = bench/many_peers.cpp
bench_many_peers_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/bench $(CLI11_CFLAGS) $(JSON_CFLAGS)
bench_many_peers_LDADD = bench/libscale.la src/cli/libdriver.la src/base/libbase.la

if HAVE_NCCL
HARNESS_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/bench $(NCCL_CPPFLAGS) $(CLI11_CFLAGS) $(JSON_CFLAGS)

noinst_LTLIBRARIES += bench/libharness.la
bench_libharness_la_SOURCES = \
  bench/harness/communicator.cpp bench/harness/communicator.h \
  bench/harness/exchange.h \
  bench/harness/gpu.cpp bench/harness/gpu.h \
  bench/harness/job.cpp bench/harness/job.h \
  bench/harness/operations.cpp bench/harness/operations.h \
  bench/harness/pattern.cpp bench/harness/pattern.h \
  bench/harness/workbench.cpp bench/harness/workbench.h
bench_libharness_la_CPPFLAGS = $(HARNESS_CPPFLAGS)
bench_libharness_la_LIBADD = src/base/libbase.la $(NCCL_LIBS)
HARNESS_LIBS = bench/libharness.la

if HAVE_KERNELS
HARNESS_LIBS += bench/harness/exchange.o
CLEANFILES += bench/harness/exchange.o
# nvcc puts its own folder, which may hold another NCCL, before those of -isystem.
bench/harness/exchange.o: bench/harness/exchange.cu $(filter %.h,$(bench_libharness_la_SOURCES))
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) -std=c++20 -O2 -Xcompiler -fPIC $(NVCC_FLAGS) -I$(srcdir)/bench \
	  $(NCCL_CPPFLAGS:-isystem=-I) -c -o $@ $<
else
bench_libharness_la_SOURCES += bench/harness/exchange_absent.cpp
endif

noinst_PROGRAMS += bench/time-collectives
bench_time_collectives_SOURCES = bench/time_collectives.cpp
bench_time_collectives_CPPFLAGS = $(HARNESS_CPPFLAGS)
bench_time_collectives_LDFLAGS = $(NCCL_RPATH)
bench_time_collectives_LDADD = $(HARNESS_LIBS)
endif
