braid_SOURCES += src/cli/survey/options.h
