# Drives any net plugin as NCCL does. The functional tests link it too.
noinst_LTLIBRARIES += src/cli/libdriver.la
src_cli_libdriver_la_SOURCES = \
  src/cli/call.h \
  src/cli/channel.cpp src/cli/channel.h \
  src/cli/children.cpp src/cli/children.h \
  src/cli/comm.cpp src/cli/comm.h \
  src/cli/gin.cpp src/cli/gin.h \
  src/cli/gin_rank.cpp src/cli/gin_rank.h \
  src/cli/guarded.h \
  src/cli/memory.cpp src/cli/memory.h \
  src/cli/net.cpp src/cli/net.h \
  src/cli/outcome.cpp src/cli/outcome.h \
  src/cli/plugin.cpp src/cli/plugin.h \
  src/cli/plugin_log.cpp src/cli/plugin_log.h \
  src/cli/trail.h
src_cli_libdriver_la_LIBADD = -ldl

# Reads the output of nccl-tests, and judges measurements. The tests link it too.
noinst_LTLIBRARIES += src/cli/libtune.la
src_cli_libtune_la_SOURCES = \
  src/cli/median.h \
  src/cli/tune/judge.cpp src/cli/tune/judge.h \
  src/cli/tune/measurement.cpp src/cli/tune/measurement.h \
  src/cli/tune/pieces.cpp src/cli/tune/pieces.h \
  src/cli/tune/printed.cpp \
  src/cli/tune/records.cpp src/cli/tune/records.h \
  src/cli/tune/run.cpp src/cli/tune/run.h \
  src/cli/tune/saved.cpp
src_cli_libtune_la_CPPFLAGS = $(AM_CPPFLAGS) $(JSON_CFLAGS)

bin_PROGRAMS += braid
braid_SOURCES = \
  src/cli/bench.cpp src/cli/bench.h \
  src/cli/bench/json.cpp \
  src/cli/bench/measure.cpp src/cli/bench/measure.h \
  src/cli/bench/options.h \
  src/cli/bench/rendezvous.cpp src/cli/bench/rendezvous.h \
  src/cli/bench/results.cpp src/cli/bench/results.h \
  src/cli/bench/ring.cpp src/cli/bench/ring.h \
  src/cli/check.cpp src/cli/check.h \
  src/cli/check/cases.cpp src/cli/check/cases.h \
  src/cli/check/census.cpp src/cli/check/census.h \
  src/cli/check/closing.cpp \
  src/cli/check/connecting.cpp \
  src/cli/check/describing.cpp \
  src/cli/check/json.cpp \
  src/cli/check/messaging.cpp \
  src/cli/check/one_sided.cpp \
  src/cli/check/options.h \
  src/cli/check/requesting.cpp \
  src/cli/check/subject.cpp src/cli/check/subject.h \
  src/cli/check/traffic.cpp src/cli/check/traffic.h \
  src/cli/info.cpp src/cli/info.h \
  src/cli/info/json.cpp \
  src/cli/info/options.h \
  src/cli/info/text.cpp \
  src/cli/json_text.h \
  src/cli/main.cpp \
  src/cli/options.h \
  src/cli/output.cpp src/cli/output.h \
  src/cli/say.h \
  src/cli/target.cpp src/cli/target.h \
  src/cli/tune.h \
  src/cli/tune/json.cpp \
  src/cli/tune/launch.cpp src/cli/tune/launch.h \
  src/cli/tune/learn.cpp src/cli/tune/learn.h \
  src/cli/tune/options.h \
  src/cli/tune/plot.cpp \
  src/cli/tune/rules.cpp src/cli/tune/rules.h \
  src/cli/tune/show.cpp src/cli/tune/show.h \
  src/cli/tune/sweep.cpp \
  src/cli/tune/sweep_state.cpp src/cli/tune/sweep_state.h \
  src/cli/who.h
braid_CPPFLAGS = $(AM_CPPFLAGS) $(CLI11_CFLAGS) $(JSON_CFLAGS) -DBRAID_BINDIR='"$(bindir)"' -DBRAID_LIBDIR='"$(libdir)"'
braid_LDADD = src/cli/libdriver.la src/cli/libtune.la src/host/libconf.la src/host/libhost.la src/tuner/librules.la \
  src/stats/libreaders.la src/base/libbase.la

check_PROGRAMS += src/cli/settings-page
src_cli_settings_page_SOURCES = src/cli/settings_page.cpp
src_cli_settings_page_LDADD = src/base/libbase.la

.PHONY: settings-page
settings-page: src/cli/settings-page$(EXEEXT)
	$(AM_V_GEN)src/cli/settings-page$(EXEEXT) >'$(srcdir)/doc/settings.md'
