src_cli_libcommand_la_SOURCES += \
  src/cli/trace/files.cpp src/cli/trace/files.h \
  src/cli/trace/options.h \
  src/cli/trace/timeline.cpp src/cli/trace/timeline.h \
  src/cli/trace/trace.cpp src/cli/trace/trace.h
