src_cli_libcommand_la_SOURCES += \
  src/cli/stats/json.cpp \
  src/cli/stats/metrics.cpp \
  src/cli/stats/options.h \
  src/cli/stats/report.cpp src/cli/stats/report.h \
  src/cli/stats/stats.cpp src/cli/stats/stats.h \
  src/cli/stats/text.cpp
