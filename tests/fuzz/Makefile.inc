# Only Clang can link it; `scripts/test fuzz` does.
EXTRA_PROGRAMS = tests/fuzz/peer
tests_fuzz_peer_SOURCES = tests/fuzz/peer.cpp
tests_fuzz_peer_LDFLAGS = -Xcompiler -fsanitize=fuzzer
tests_fuzz_peer_LDADD = src/control/libcontrol.la src/core/libcore.la src/base/libbase.la
EXTRA_DIST += tests/fuzz/seeds
