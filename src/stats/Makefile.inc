# The core uses only the headers.
noinst_LTLIBRARIES += src/stats/libstats.la
src_stats_libstats_la_SOURCES = \
  src/stats/board.cpp src/stats/board.h \
  src/stats/chunk_profile.h \
  src/stats/history.h \
  src/stats/origin.h \
  src/stats/snapshot.h \
  src/stats/trace.h \
  src/stats/trace_writer.cpp src/stats/trace_writer.h
src_stats_libstats_la_LIBADD = -ldl

noinst_LTLIBRARIES += src/stats/libreaders.la
src_stats_libreaders_la_SOURCES = \
  src/stats/board_reader.cpp src/stats/board_reader.h \
  src/stats/trace_reader.cpp src/stats/trace_reader.h
