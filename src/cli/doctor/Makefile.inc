braid_SOURCES += src/cli/doctor/options.h
