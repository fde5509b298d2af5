EXTRA_DIST += tests/efa/traffic.h
