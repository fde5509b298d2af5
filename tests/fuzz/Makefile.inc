# Only Clang can link them; `scripts/test fuzz` does.
EXTRA_PROGRAMS = tests/fuzz/logs tests/fuzz/peer tests/fuzz/rules
EXTRA_DIST += tests/fuzz/logs_seeds tests/fuzz/peer_seeds tests/fuzz/rules_seeds
FUZZER_LINK = -Xcompiler -fsanitize=fuzzer

tests_fuzz_logs_SOURCES = tests/fuzz/logs.cpp
tests_fuzz_logs_LDFLAGS = $(FUZZER_LINK)
tests_fuzz_logs_LDADD = src/cli/libtune.la src/tuner/librules.la src/base/libbase.la

tests_fuzz_peer_SOURCES = tests/fuzz/peer.cpp
tests_fuzz_peer_LDFLAGS = $(FUZZER_LINK)
tests_fuzz_peer_LDADD = src/control/libcontrol.la src/core/libcore.la src/base/libbase.la

tests_fuzz_rules_SOURCES = tests/fuzz/rules.cpp
tests_fuzz_rules_LDFLAGS = $(FUZZER_LINK)
tests_fuzz_rules_LDADD = src/tuner/librules.la src/base/libbase.la
