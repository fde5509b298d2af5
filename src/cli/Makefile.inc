# Drives any net plugin as NCCL does. The functional tests link it too.
noinst_LTLIBRARIES += src/cli/libdriver.la
src_cli_libdriver_la_SOURCES = \
  src/cli/channel.cpp src/cli/channel.h \
  src/cli/children.cpp src/cli/children.h \
  src/cli/comm.cpp src/cli/comm.h \
  src/cli/guarded.h \
  src/cli/memory.cpp src/cli/memory.h \
  src/cli/net.cpp src/cli/net.h \
  src/cli/outcome.cpp src/cli/outcome.h \
  src/cli/plugin.cpp src/cli/plugin.h \
  src/cli/plugin_log.cpp src/cli/plugin_log.h \
  src/cli/trail.h
src_cli_libdriver_la_LIBADD = -ldl

bin_PROGRAMS += braid
braid_SOURCES = \
  src/cli/bench.cpp src/cli/bench.h \
  src/cli/bench/measure.cpp src/cli/bench/measure.h \
  src/cli/bench/rendezvous.cpp src/cli/bench/rendezvous.h \
  src/cli/bench/results.cpp src/cli/bench/results.h \
  src/cli/bench/ring.cpp src/cli/bench/ring.h \
  src/cli/check.cpp src/cli/check.h \
  src/cli/check/cases.cpp src/cli/check/cases.h \
  src/cli/check/census.cpp src/cli/check/census.h \
  src/cli/check/closing.cpp \
  src/cli/check/connecting.cpp \
  src/cli/check/describing.cpp \
  src/cli/check/messaging.cpp \
  src/cli/check/requesting.cpp \
  src/cli/check/subject.cpp src/cli/check/subject.h \
  src/cli/check/traffic.cpp src/cli/check/traffic.h \
  src/cli/info.cpp src/cli/info.h \
  src/cli/json.cpp src/cli/json.h \
  src/cli/main.cpp \
  src/cli/target.cpp src/cli/target.h
braid_CPPFLAGS = $(AM_CPPFLAGS) $(CLI11_CFLAGS) $(JSON_CFLAGS) -DBRAID_BINDIR='"$(bindir)"' -DBRAID_LIBDIR='"$(libdir)"'
braid_LDADD = src/cli/libdriver.la src/host/libconf.la src/host/libhost.la src/base/libbase.la

check_PROGRAMS += src/cli/settings-page
src_cli_settings_page_SOURCES = src/cli/settings_page.cpp
src_cli_settings_page_LDADD = src/base/libbase.la

.PHONY: settings-page
settings-page: src/cli/settings-page$(EXEEXT)
	$(AM_V_GEN)src/cli/settings-page$(EXEEXT) >'$(srcdir)/doc/settings.md'
