# Fast NICs between processes, on the model of the wire; see main.cpp. bench/race.py races on them.
TRACK_CLIENT = tests/standin/track/libclient.la
if HAVE_VERBS
check_LTLIBRARIES += $(TRACK_CLIENT) tests/standin/track/libibverbs.la
check_PROGRAMS += tests/standin/track/track
TESTS += tests/standin/track/runs.sh
endif
EXTRA_DIST += tests/standin/track/runs.sh

tests_standin_track_libclient_la_SOURCES = \
  tests/standin/track/client.cpp tests/standin/track/client.h \
  tests/standin/track/shared.h
tests_standin_track_libclient_la_CPPFLAGS = $(STANDIN_CPPFLAGS) $(VERBS_CFLAGS)

tests_standin_track_libibverbs_la_SOURCES = tests/standin/track/verbs.cpp
tests_standin_track_libibverbs_la_CPPFLAGS = $(STANDIN_CPPFLAGS) $(VERBS_CFLAGS)
tests_standin_track_libibverbs_la_LDFLAGS = $(STANDIN_LINK) -version-number 1 \
  -Wl,--version-script=$(srcdir)/tests/standin/null_verbs/versions.map
tests_standin_track_libibverbs_la_LIBADD = $(STANDIN_BUS) $(TRACK_CLIENT)

tests_standin_track_track_SOURCES = \
  tests/standin/null_verbs/wire.cpp \
  tests/standin/track/main.cpp \
  tests/standin/track/nics.cpp tests/standin/track/nics.h
tests_standin_track_track_CPPFLAGS = $(STANDIN_CPPFLAGS) $(VERBS_CFLAGS)
tests_standin_track_track_LDADD = $(STANDIN_BUS)
