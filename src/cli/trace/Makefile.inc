src_cli_libcommand_la_SOURCES += \
  src/cli/trace/options.h \
  src/cli/trace/timeline.cpp src/cli/trace/timeline.h \
  src/cli/trace/trace.cpp src/cli/trace/trace.h
