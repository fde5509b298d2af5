# Drives any net plugin as NCCL does. The functional tests link it too.
noinst_LTLIBRARIES += src/cli/libdriver.la
src_cli_libdriver_la_SOURCES = \
  src/cli/driver/call.h \
  src/cli/driver/channel.cpp src/cli/driver/channel.h \
  src/cli/driver/children.cpp src/cli/driver/children.h \
  src/cli/driver/comm.cpp src/cli/driver/comm.h \
  src/cli/driver/gin.cpp src/cli/driver/gin.h \
  src/cli/driver/gin_rank.cpp src/cli/driver/gin_rank.h \
  src/cli/driver/guarded.h \
  src/cli/driver/memory.cpp src/cli/driver/memory.h \
  src/cli/driver/net.cpp src/cli/driver/net.h \
  src/cli/driver/outcome.cpp src/cli/driver/outcome.h \
  src/cli/driver/plugin.cpp src/cli/driver/plugin.h \
  src/cli/driver/plugin_log.cpp src/cli/driver/plugin_log.h \
  src/cli/driver/trail.h
src_cli_libdriver_la_LIBADD = -ldl

# Reads the output of nccl-tests, and judges measurements. The tests link it too.
COMMAND_LIBS = src/cli/libtune.la
src_cli_libtune_la_SOURCES = \
  src/cli/median.h \
  src/cli/tune/judge.cpp src/cli/tune/judge.h \
  src/cli/tune/landmark.cpp src/cli/tune/landmark.h \
  src/cli/tune/measurement.cpp src/cli/tune/measurement.h \
  src/cli/tune/pieces.cpp src/cli/tune/pieces.h \
  src/cli/tune/printed.cpp \
  src/cli/tune/records.cpp src/cli/tune/records.h \
  src/cli/tune/run.cpp src/cli/tune/run.h \
  src/cli/tune/saved.cpp \
  src/cli/tune/shape.cpp src/cli/tune/shape.h \
  src/cli/tune/writers.cpp src/cli/tune/writers.h
src_cli_libtune_la_CPPFLAGS = $(AM_CPPFLAGS) $(JSON_CFLAGS)

# The subcommands. A build with a sanitizer saves most of its time by borrowing them.
COMMAND_LIBS += src/cli/libcommand.la
src_cli_libcommand_la_SOURCES = \
  src/cli/bench/bench.cpp src/cli/bench/bench.h \
  src/cli/bench/failovers.cpp src/cli/bench/failovers.h \
  src/cli/bench/json.cpp \
  src/cli/bench/measure.cpp src/cli/bench/measure.h \
  src/cli/bench/options.h \
  src/cli/bench/rendezvous.cpp src/cli/bench/rendezvous.h \
  src/cli/bench/results.cpp src/cli/bench/results.h \
  src/cli/bench/ring.cpp src/cli/bench/ring.h \
  src/cli/check/check.cpp src/cli/check/check.h \
  src/cli/check/cases.cpp src/cli/check/cases.h \
  src/cli/check/census.cpp src/cli/check/census.h \
  src/cli/check/closing.cpp \
  src/cli/check/connecting.cpp \
  src/cli/check/describing.cpp \
  src/cli/check/gpu_memory.cpp \
  src/cli/check/json.cpp \
  src/cli/check/messaging.cpp \
  src/cli/check/one_sided.cpp \
  src/cli/check/onlooker.cpp src/cli/check/onlooker.h \
  src/cli/check/options.h \
  src/cli/check/requesting.cpp \
  src/cli/check/subject.cpp src/cli/check/subject.h \
  src/cli/check/traffic.cpp src/cli/check/traffic.h \
  src/cli/driver/memory_choice.h \
  src/cli/driver/placement.cpp src/cli/driver/placement.h \
  src/cli/fixed_text.h \
  src/cli/info/info.cpp src/cli/info/info.h \
  src/cli/info/json.cpp \
  src/cli/info/options.h \
  src/cli/info/text.cpp \
  src/cli/json_text.h \
  src/cli/main.cpp \
  src/cli/options.h \
  src/cli/output.cpp src/cli/output.h \
  src/cli/say.h \
  src/cli/target.cpp src/cli/target.h \
  src/cli/tune/tune.h \
  src/cli/tune/json.cpp \
  src/cli/tune/launch.cpp src/cli/tune/launch.h \
  src/cli/tune/learn.cpp src/cli/tune/learn.h \
  src/cli/tune/options.h \
  src/cli/tune/plot.cpp \
  src/cli/tune/rules.cpp src/cli/tune/rules.h \
  src/cli/tune/show.cpp src/cli/tune/show.h \
  src/cli/tune/sweep.cpp \
  src/cli/tune/sweep_state.cpp src/cli/tune/sweep_state.h \
  src/cli/units.h \
  src/cli/who.h \
  src/host/gpu_memory.cpp src/host/gpu_memory.h
src_cli_libcommand_la_CPPFLAGS = $(AM_CPPFLAGS) $(CLI11_CFLAGS) $(JSON_CFLAGS) -DBRAID_BINDIR='"$(bindir)"' -DBRAID_LIBDIR='"$(libdir)"'

bin_PROGRAMS += braid
braid_SOURCES =
# This file is never looked for. It makes Automake link as for C++.
nodist_EXTRA_braid_SOURCES = unused.cpp
BRAID_LIBS = src/cli/libdriver.la src/host/libconf.la src/host/libhost.la src/host/libgpu.la src/tuner/librules.la \
  src/stats/libreaders.la src/base/libbase.la
if BORROWS_COMMAND
EXTRA_LTLIBRARIES = $(COMMAND_LIBS)
braid_LDADD = $(COMMAND_FROM)/src/cli/libcommand.la $(COMMAND_FROM)/src/cli/libtune.la \
  $(COMMAND_FROM)/src/cli/libsurvey.la $(BRAID_LIBS)
else
noinst_LTLIBRARIES += $(COMMAND_LIBS)
braid_LDADD = src/cli/libcommand.la src/cli/libtune.la src/cli/libsurvey.la $(BRAID_LIBS)
endif

check_PROGRAMS += src/cli/settings-page
src_cli_settings_page_SOURCES = src/cli/settings_page.cpp
src_cli_settings_page_LDADD = src/base/libbase.la

.PHONY: settings-page
settings-page: src/cli/settings-page$(EXEEXT)
	$(AM_V_GEN)src/cli/settings-page$(EXEEXT) >'$(srcdir)/doc/settings.md'
